/* What a picture shows of its own noise. */
#ifndef PEL_ESTIMATE_NOISE_H
#define PEL_ESTIMATE_NOISE_H

#include "job/job.h"

/* Values and standard deviations are on [-1, 1]. */
typedef struct pel_noise {
    pel_noise_model model;
    double white;    /* The level of the white noise that is equivalent to it. */
    double doubt;    /* The likely error of that level's logarithm. */
    double plainest; /* The deviation in the plainest blocks over the noise's. Far above 1, none shows the
                        noise alone. */

    /* The variance as a line in the value, which is what photons give. */
    double dark_value, dark_variance; /* In the darkest parts. The value is NaN if none was seen. */
    double slope;                     /* 0 unless the line fits and clearly rises. */
} pel_noise;

/* From a sample of tiles. `image` and `known` (which may have no data) are on the host. Planes that are not
 * three are taken to share one sensor. */
pel_noise pel_estimate_noise(pel_vec image, pel_vec known);

/* Without a second look for smoothed grain. Under a blur that is left to the misfit, whose network must be
 * told of the noise at high frequencies, or it sees no error in any kernel. */
pel_noise pel_estimate_fine_noise(pel_vec image, pel_vec known);

/* A rougher estimate from fewer tiles, for a picture without holes. */
pel_noise pel_estimate_noise_quickly(pel_vec image);

#endif
