/* Measuring a point spread function from the stars or beads in a picture. */
#ifndef PELLUCID_PSF_H
#define PELLUCID_PSF_H

#include "pellucid/types.h"

enum { PEL_MAX_PSF_SIDE = 255 };

/* What became of one channel's stars. */
typedef struct pel_psf_report {
    size_t used;
    size_t saturated, crowded, misshapen; /* The last are doubles, galaxies, clumps and hot pixels. */
    size_t cut_off;                       /* By the frame, or by values that are NaN. */
    double width;                         /* The result's full width at half its height, in pixels. */
} pel_psf_report;

/* Averages each channel's isolated stars, centred to a fraction of a pixel, into a square of floats that sum
 * to 1. `side` is odd, or 0 to suit the stars. `reports` has room for each channel, or is NULL. A volume of
 * beads gives a PSF with slices. The caller frees *psf, which is empty on failure. */
PEL_API pel_status pel_measure_psf(pel_image *psf, pel_psf_report *reports, const pel_image *picture,
                                   size_t side, pel_error *err);

/* The same for each cell of a grid, as the mosaic that a problem with that `blur_grid` takes. The reports
 * count the stars of all cells, and give the widest one's width. */
PEL_API pel_status pel_measure_psf_grid(pel_image *mosaic, pel_psf_report *reports, const pel_image *picture,
                                        size_t side, pel_grid grid, pel_error *err);

#endif
