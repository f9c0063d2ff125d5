/* What a sampler works on: a prior and a measurement. It knows no concrete prior or operator. */
#ifndef PEL_SAMPLERS_POSTERIOR_H
#define PEL_SAMPLERS_POSTERIOR_H

#include "operators/solver.h"
#include "pellucid/options.h"
#include "priors/prior.h"

/* The kind of measurement, by which methods choose their published or fitted settings. */
typedef enum pel_task_kind {
    PEL_TASK_DENOISE,
    PEL_TASK_BLUR,  /* By a kernel with the symmetry of a Gaussian or a disk. */
    PEL_TASK_SHAKE, /* By any other kernel. */
    PEL_TASK_ENLARGE,
    PEL_TASK_INPAINT, /* A mask and nothing else. */
    PEL_TASK_OTHER,
} pel_task_kind;

typedef struct pel_posterior pel_posterior;

struct pel_posterior {
    pel_run *run;
    const pel_prior *prior;
    pel_solver solver; /* A, y and sigma. */
    pel_task_kind task;
    double log_contrast; /* Below 0 if the prior was adapted to a faint picture. Schedules shrink to match. */

    /* A rough image that took no call of the prior: y carried over to the scene for blur, its bicubic
     * enlargement, a smooth fill of the holes. */
    void (*guess)(pel_posterior *p, pel_vec x);

    /* Optional. It sees the result of each call of the prior, to show progress or to refresh the solver. */
    void (*observe)(pel_posterior *p, pel_vec x);
    void *context;

    size_t calls;         /* Made so far. */
    size_t planned_calls; /* A sampler adds its own before it starts. */
};

/* Writes the result to x, a batch in the operator's domain. Failures are the run's. */
typedef void pel_sampler(pel_vec x, pel_posterior *p, const pel_sampling *settings);

/* x = D(z, tau), counted and observed. `keep` is a sum of pel_keep. */
void pel_denoise_keeping(pel_posterior *p, pel_vec x, pel_vec z, double tau, unsigned keep);
void pel_denoise(pel_posterior *p, pel_vec x, pel_vec z, double tau);

/* `setting`, unless it was left at PEL_AUTO. */
static inline double pel_or(double setting, double otherwise)
{
    return isnan(setting) ? otherwise : setting;
}

#endif
