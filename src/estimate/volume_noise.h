/* What a volume shows of its camera: the noise, the background, and which values are no measurements. */
#ifndef PEL_ESTIMATE_VOLUME_NOISE_H
#define PEL_ESTIMATE_VOLUME_NOISE_H

#include "job/job.h"

/* In the input's units. */
typedef struct pel_volume_noise {
    double darkest, brightest; /* The mean of the darkest part, and the highest value. */
    double background;         /* The most of `darkest` that may be an even background. */
    double variance, slope;    /* The noise's at `darkest`, and its rise with the value. */
    bool measured;             /* There were enough voxels to tell. */
    float no_data[2];          /* The values that mark padding. NaN stands for none. */
    float saturated;           /* The value at which the camera stopped counting, or NaN. */
} pel_volume_noise;

static inline bool pel_is_blank(const pel_volume_noise *n, float value)
{
    return !isfinite(value) || value == n->no_data[0] || value == n->no_data[1];
}

/* Reads the job's input, which has one channel, and completes the problem's photon settings. White noise is
 * that of very many photons over a very high background. */
pel_volume_noise pel_settle_volume_noise(pel_job *job);

#endif
