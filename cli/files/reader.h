/* Reading images. A file is known by its content, never by its name, and every message names the file. */
#ifndef CLI_FILES_READER_H
#define CLI_FILES_READER_H

#include "formats/picture.h"

/* A file whose pages are being read. */
typedef struct cli_reader {
    const char *path;
    GBytes *head;                /* Its first bytes. */
    struct cli_tiff_pages *tiff; /* NULL for other formats. */
    struct cli_fits_file *fits;  /* Likewise. */
    struct cli_stack *array;     /* NULL unless it is an array that is read as pages. */
    bool tables;                 /* Set it to accept a table of numbers. */
} cli_reader;

/* `path` is borrowed. cli_reader_close is needed even after a failure. */
pel_status cli_reader_open(cli_reader *reader, const char *path, pel_error *err);
void cli_reader_close(cli_reader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cli_reader, cli_reader_close)

/* If it is an array, its axes before the last two, or with `samples` three, are from now on those of pages.
 */
pel_status cli_reader_take_as_pages(cli_reader *reader, bool samples, pel_error *err);

/* Pages count from 0, up to metadata.pages. On failure there is nothing to free. */
pel_status cli_reader_get(cli_picture *picture, const cli_reader *reader, size_t page, cli_extent extent,
                          pel_error *err);

/* The sizes and the type of a file of one page. There is nothing to free. */
pel_status cli_header_read(cli_picture *header, const char *path, pel_error *err);

/* Its values alone. Release them with pel_image_free. */
pel_status cli_image_read(pel_image *image, const char *path, pel_error *err);

/* The same, but a text table is accepted too. */
pel_status cli_mask_read(pel_image *image, const char *path, pel_error *err);

/* Likewise, and the grey pages of a file become channels. */
pel_status cli_kernel_read(pel_image *image, bool *from_pages, const char *path, pel_error *err);

/* A regular file's bytes, mapped rather than copied. The message does not name the file. */
pel_status cli_map_file(GBytes **bytes, const char *path, pel_error *err);

#endif
