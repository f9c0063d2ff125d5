/* TIFF, through libtiff. For instruments' files libvips is not enough: it reads no 64-bit values, takes every
 * second or fourth channel for opacity, and writes pages only if they are of one size and all in memory. It
 * still decodes the rest: palettes, inks, turned pages and so on. */
#ifndef CLI_FORMATS_TIFF_H
#define CLI_FORMATS_TIFF_H

#include "formats/picture.h"

bool cli_tiff_recognise(const void *bytes, size_t size);

/* A file that is open for reading. If *pages has been set, it is to be closed, even after a failure. */
typedef struct cli_tiff_pages cli_tiff_pages;

pel_status cli_tiff_open(cli_tiff_pages **pages, const char *path, pel_error *err);
void cli_tiff_close(cli_tiff_pages *pages);

/* Chooses the page for the next two. Previews and masks are not counted. */
pel_status cli_tiff_turn_to(cli_tiff_pages *pages, size_t page, pel_error *err);

/* Whether libvips has to decode the page. */
bool cli_tiff_needs_codec(const cli_tiff_pages *pages);
pel_status cli_tiff_decode(cli_picture *picture, const cli_tiff_pages *pages, cli_extent extent,
                           pel_error *err);

/* A file that is being written. Set `fd` and `ome`, and leave the rest zero. */
typedef struct cli_tiff_writer {
    int fd;
    bool ome; /* Describe the pages in OME-XML, whatever their origin. */
    struct tiff *tiff;
    cli_raster first; /* The first page, without its bytes. */
} cli_tiff_writer;

/* Appends a page. What cannot be kept of the origin's metadata is noted in `notes`. */
pel_status cli_tiff_add(cli_tiff_writer *writer, const cli_raster *raster, const cli_metadata *origin,
                        const char *record, cli_notes *notes, pel_error *err);

/* Leaves the descriptor open. */
void cli_tiff_finish(cli_tiff_writer *writer);

#endif
