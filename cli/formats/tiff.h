/* TIFF, through libtiff. For instruments' files libvips is not enough: it reads no 64-bit values, takes every
 * second or fourth channel for opacity, and writes pages only if they are of one size and all in memory. It
 * still decodes the rest: palettes, inks, turned pages and so on. */
#ifndef CLI_FORMATS_TIFF_H
#define CLI_FORMATS_TIFF_H

#include "formats/metadata.h"

typedef struct tiff cli_tiff;

bool cli_tiff_recognise(const void *bytes, size_t size);

/* `file` holds the bytes at `path`. */
pel_status cli_tiff_decode(pel_image *image, cli_metadata *metadata, const char *path, GBytes *file,
                           size_t page, pel_error *err);

/* Appends a page to the file at `fd`. *tiff is NULL before the first; release it with cli_tiff_free. */
pel_status cli_tiff_add(cli_tiff **tiff, int fd, const cli_raster *raster, const cli_metadata *metadata,
                        const char *record, pel_error *err);

/* Leaves the descriptor open. */
void cli_tiff_free(cli_tiff *tiff);

#endif
