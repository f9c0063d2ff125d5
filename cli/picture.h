/* Reading images. A file is known by its content, never by its name, and every message names the file. */
#ifndef CLI_PICTURE_H
#define CLI_PICTURE_H

#include "formats/metadata.h"

typedef struct cli_picture {
    pel_image image; /* One page, as a viewer would show it. */
    cli_metadata metadata;
} cli_picture;

/* Pages count from 0, up to metadata.pages. On failure there is nothing to free. */
pel_status cli_picture_read(cli_picture *picture, const char *path, size_t page, pel_error *err);
void cli_picture_free(cli_picture *picture);

/* The values alone, of a file of one page. Release them with pel_image_free. */
pel_status cli_image_read(pel_image *image, const char *path, pel_error *err);

/* The same, but a text table is accepted too. */
pel_status cli_mask_read(pel_image *image, const char *path, pel_error *err);

/* Likewise, and the grey pages of a TIFF file become channels. */
pel_status cli_kernel_read(pel_image *image, const char *path, pel_error *err);

/* A regular file's bytes, mapped rather than copied. The message does not name the file. */
pel_status cli_map_file(GBytes **bytes, const char *path, pel_error *err);

#endif
