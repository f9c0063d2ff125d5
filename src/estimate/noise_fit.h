/* From what the noise network reads in each block to one model for the picture. */
#ifndef PEL_ESTIMATE_NOISE_FIT_H
#define PEL_ESTIMATE_NOISE_FIT_H

#include "estimate/noise.h"

/* Each estimate has its likely error beside it. */
typedef struct pel_noise_reading {
    float value[3];                 /* The block's mean, in each channel. */
    float deviation;                /* Of its values from those means. */
    float level[3], level_error[3]; /* ln of the standard deviation. */
    float spectrum[2][PEL_FREQUENCIES], spectrum_error[2];
    float jpeg[2], subsampled, jpeg_error; /* Strengths, and a probability. */
} pel_noise_reading;

/* There must be at least one reading. A grey picture has its own in the first channel. */
pel_noise pel_fit_noise(pel_run *run, const pel_noise_reading *readings, size_t count, size_t channels);

/* Whether the picture is to be read again at every second pixel; and the surer of the two readings, in the
 * terms of the finer. */
bool pel_is_worth_a_coarser_look(const pel_noise *fine);
pel_noise pel_surer_noise(const pel_noise *fine, const pel_noise *coarse);

#endif
