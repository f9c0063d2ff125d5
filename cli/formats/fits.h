/* FITS, through CFITSIO: libvips would lose negative 16-bit values and read file names as expressions. A
 * file's pages are its science images, and a cube's planes are the channels. FITS stores the bottom row
 * first. */
#ifndef CLI_FORMATS_FITS_H
#define CLI_FORMATS_FITS_H

#include "formats/picture.h"

bool cli_fits_recognise(const void *bytes, size_t size);

/* If *file has been set, it is to be closed, even after a failure. */
typedef struct cli_fits_file cli_fits_file;

pel_status cli_fits_open(cli_fits_file **file, const char *path, pel_error *err);
void cli_fits_close(cli_fits_file *file);

/* Whether it has tables, or images other than its pages. */
bool cli_fits_has_companions(const cli_fits_file *file);

/* The page that the picture's metadata names, in physical units. Blank values become NaN. */
pel_status cli_fits_decode(cli_picture *picture, cli_fits_file *file, cli_extent extent, pel_error *err);

/* The variance of each of a decoded page's values, if the file has a plane of their noise; NaN where it flags
 * them. *relative is set if it is right only up to a factor. The caller frees it, even after a failure. */
pel_status cli_fits_read_variance(pel_image *variance, bool *relative, cli_picture *page, pel_error *err);

/* The bytes that a page adds to a file. If it came from FITS, they include the units before it that are not
 * pages, and for the last page those after it. Compression is by tiles, and loses nothing. */
pel_status cli_fits_encode(GBytes **bytes, const cli_raster *raster, const cli_metadata *origin,
                           const char *record, bool compress, pel_error *err);

#endif
