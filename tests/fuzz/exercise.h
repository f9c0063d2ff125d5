/* What the fuzzers of weights and of models both do with a prior that has loaded. */
#ifndef PEL_TESTS_EXERCISE_H
#define PEL_TESTS_EXERCISE_H

#include "priors/network.h"

/* One small call and its gradient, unless padding would make it a slow one. Frees the prior. */
static inline void exercise(pel_prior *prior)
{
    const pel_model *model = &((const pel_network_prior *)prior)->model;
    pel_run run = pel_run_begin(1);
    if (model->training_h * model->training_w <= 256) {
        const pel_vec z = pel_vec_new(&run, (pel_shape){1, 3, 1, 2}), x = pel_vec_like(z);
        pel_vec_noise(z, 1);
        prior->ops->denoise(prior, x, z, 0.5, PEL_KEEP_GRADIENT | PEL_KEEP_VARIANCE);
        prior->ops->gradient(prior, x, z);
    }
    pel_run_end(&run, NULL);
    pel_prior_free(prior);
}

#endif
