/* Power spectra of pictures. */
#ifndef PEL_ESTIMATE_PERIODOGRAM_H
#define PEL_ESTIMATE_PERIODOGRAM_H

#include "base/vec.h"

typedef struct pel_periodogram {
    pel_vec
        power;    /* One full plane on the host, frequency 0 at index 0. White noise of variance v gives v. */
    double count; /* How many independent values each entry is the mean of. */
} pel_periodogram;

/* The mean over the planes of `image` and over at most `across`^2 evenly spread tiles of side at most `side`,
 * each with its mean removed and with the share `taper` of its width faded out (Welch 1967). */
pel_periodogram pel_periodogram_of(pel_vec image, size_t side, size_t across, double taper);

/* Its parts. The window is on the host and has a mean square of 1. pel_take_tile is false past the
 * last tile. */
pel_vec pel_tapered_window(pel_run *run, size_t h, size_t w, double taper);
bool pel_take_tile(pel_vec tile, pel_vec image, size_t index, size_t across);
void pel_tile_spectrum(pel_vec spectrum, pel_vec tile, pel_vec window);

#endif
