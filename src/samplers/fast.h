/* The fast preset: the paper's predictor with its coefficients set free, started from the measurement. It
 * aims at the posterior mean, and is no sample. */
#ifndef PEL_SAMPLERS_FAST_H
#define PEL_SAMPLERS_FAST_H

#include "samplers/posterior.h"

/* Follows a schedule in p->prior->schedule, or a general one of 20 calls if there is none. It makes exactly
 * settings->calls calls, if that is not 0: what one schedule leaves over goes to further passes, which see
 * the image mirrored and shifted, and whose results are averaged. */
void pel_fast_sample(pel_vec x, pel_posterior *p, const pel_sampling *settings);

/* For a plan that is denoising. */
pel_sampler pel_denoise_once;

#endif
