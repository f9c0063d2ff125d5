/* What the input shows of its own noise. */
#ifndef PEL_ESTIMATE_NOISE_H
#define PEL_ESTIMATE_NOISE_H

#include "job/job.h"

/* Standard deviations are on [-1, 1]. */
typedef struct pel_noise {
    double white;  /* Of the part that is equally strong at all frequencies and in all colours. */
    double coarse; /* Of white noise as strong as this noise is at middle frequencies. Fine texture adds to
                      it. */
    double tint;   /* What colour has at middle frequencies beyond the white part: the mark of demosaicing. */
    bool blocky;   /* The picture shows a JPEG's grid. */

    double dark_value, dark_variance; /* In the darkest parts. The value is NaN if none was seen. */
    double slope; /* Of the variance against the value, if it clearly rises along a line. Otherwise 0. */
} pel_noise;

/* `image` and `known` (which may have no data) are on the host. */
pel_noise pel_estimate_noise(pel_vec image, pel_vec known);

#endif
