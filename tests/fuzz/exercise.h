/* What the fuzzers of weights and of models both do with a file's tensors. */
#ifndef PEL_TESTS_EXERCISE_H
#define PEL_TESTS_EXERCISE_H

#include "priors/network.h"

/* One small call and its gradient, unless padding would make it a slow one. */
static inline void exercise(const pel_prior *prior)
{
    const pel_model *model = &((const pel_network_prior *)prior)->model;
    pel_run run = pel_run_begin(1);
    if (model->training_h * model->training_w <= 256) {
        const pel_vec z = pel_vec_new(&run, (pel_shape){1, 3, 1, 2}), x = pel_vec_like(z);
        pel_vec_noise(z, 1);
        prior->ops->denoise(prior, x, z, 0.5, (pel_request){.keep = PEL_KEEP_GRADIENT | PEL_KEEP_VARIANCE});
        prior->ops->gradient(prior, x, z);
    }
    pel_run_end(&run, NULL);
}

/* Takes the weights over. If they make a prior, its calls are planned, and with `call` one is made. */
static inline void build_and_exercise(pel_weights *w, const char *config, bool call)
{
    pel_model model;
    pel_prior *prior;
    pel_error error;
    if (pel_model_build(&model, w, config, &error) != PEL_OK) {
        pel_model_free(&model);
        return;
    }
    if (pel_network_prior_create(&prior, &model, &(pel_prior_options){.device = PEL_DEVICE_CPU}, &error))
        return;
    if (call)
        exercise(prior);
    else
        prior->memory(prior, (pel_shape){1, 3, 1, 2}, false, 1);
    pel_prior_free(prior);
}

#endif
