/* FITS images, through CFITSIO: libvips would lose negative 16-bit values and read file names as expressions.
 * A cube's planes are the channels. FITS stores the bottom row first. */
#ifndef CLI_FORMATS_FITS_H
#define CLI_FORMATS_FITS_H

#include "formats/metadata.h"

bool cli_fits_recognise(const void *bytes, size_t size);

/* The first image in the file, in physical units. Blank values become NaN. */
pel_status cli_fits_decode(pel_image *image, cli_metadata *metadata, const char *path, cli_extent extent,
                           pel_error *err);

pel_status cli_fits_encode(GBytes **file, const cli_raster *raster, const cli_metadata *metadata,
                           const char *record, pel_error *err);

/* Drops the cards that tie pixels to the sky, which a crop or an enlargement makes false. */
void cli_fits_forget_coordinates(cli_metadata *metadata);

#endif
