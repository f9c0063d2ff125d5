/* Different plausible images: draws from the posterior, where a restoration aims at its mean. */
#ifndef PEL_UNCERTAINTY_SAMPLES_H
#define PEL_UNCERTAINTY_SAMPLES_H

#include "job/job.h"
#include "samplers/posterior.h"

/* One draw for each image of the batch `samples`, and of the solver's measurement. `estimate` is one image
 * near the posterior's mean. */
void pel_draw_samples(pel_vec samples, pel_posterior *p, pel_vec estimate);

/* Gives the result as many samples as the options ask for. x is the restoration. */
void pel_samples_make(pel_job *job, pel_posterior *p, pel_vec x);

/* How many samples of this size are drawn at once. */
size_t pel_sample_batch(pel_shape scene);

#endif
