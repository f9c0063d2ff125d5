/* Power spectra of pictures. */
#ifndef PEL_RESTORE_PERIODOGRAM_H
#define PEL_RESTORE_PERIODOGRAM_H

#include "base/vec.h"

typedef struct pel_periodogram {
    pel_vec
        power;    /* One full plane on the host, frequency 0 at index 0. White noise of variance v gives v. */
    double count; /* How many independent values each entry is the mean of. */
} pel_periodogram;

/* The mean over the planes of `image` and over at most `across`^2 evenly spread tiles of side at most `side`,
 * each with its mean removed and with the share `taper` of its width faded out (Welch 1967). */
pel_periodogram pel_periodogram_of(pel_vec image, size_t side, size_t across, double taper);

#endif
