/* TIFF, through libtiff. For instruments' files libvips is not enough: it reads no 64-bit values, takes every
 * second or fourth channel for opacity, and writes pages only if they are of one size and all in memory. It
 * still decodes the rest: palettes, inks, turned pages and so on. */
#ifndef CLI_FORMATS_TIFF_H
#define CLI_FORMATS_TIFF_H

#include "formats/metadata.h"

typedef struct tiff cli_tiff;

bool cli_tiff_recognise(const void *bytes, size_t size);

/* A file that is open for reading. If *pages has been set, it is to be closed, even after a failure. */
typedef struct cli_tiff_pages cli_tiff_pages;

pel_status cli_tiff_open(cli_tiff_pages **pages, const char *path, pel_error *err);
void cli_tiff_close(cli_tiff_pages *pages);

/* Chooses the page for the next two. Previews and masks are not counted. */
pel_status cli_tiff_turn_to(cli_tiff_pages *pages, size_t page, pel_error *err);

/* Whether decoding the page needs `file`, the bytes of the whole. */
bool cli_tiff_needs_codec(const cli_tiff_pages *pages);
pel_status cli_tiff_decode(pel_image *image, cli_metadata *metadata, const cli_tiff_pages *pages,
                           GBytes *file, cli_extent extent, pel_error *err);

/* Appends a page to the file at `fd`. *tiff is NULL before the first; release it with cli_tiff_free. */
pel_status cli_tiff_add(cli_tiff **tiff, int fd, const cli_raster *raster, const cli_metadata *metadata,
                        const char *record, pel_error *err);

/* Leaves the descriptor open. */
void cli_tiff_free(cli_tiff *tiff);

#endif
