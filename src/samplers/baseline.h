/* What the baselines and ablations share. Their sources work on the variance-preserving state alpha z, with
 * alpha = 1 / sqrt(1 + tau^2). Most steps are shorter in z itself, and are written so. */
#ifndef PEL_SAMPLERS_BASELINE_H
#define PEL_SAMPLERS_BASELINE_H

#include "samplers/posterior.h"

/* methods.c has set and checked settings->calls, and takes back the scratch memory. */
pel_sampler pel_dps, pel_diffpir, pel_ddrm, pel_red_diff, pel_mgps, pel_daps;
pel_sampler pel_time_stepped, pel_predictor_only;

enum { PEL_TIMES = 1000 };

/* The noise level at each time of DDPM's linear schedule (Ho, Jain and Abbeel 2020). Where a prior covers
 * less, the levels are drawn together, evenly in log tau. */
typedef struct pel_times {
    double tau[PEL_TIMES];
} pel_times;

pel_times pel_ddpm_times(const pel_prior *prior);

static inline double pel_alpha(double tau)
{
    return 1 / sqrt(1 + tau * tau);
}

/* Time k of `count` that fall evenly from 999 to 0. */
size_t pel_even_time(size_t k, size_t count);

/* Time k of `count` that fall to 0 in strides of 1000 / count. */
size_t pel_strided_time(size_t k, size_t count);

/* gradient = A^T (A x - y), which may be x. With `unit`, each image's residual is first scaled to length 1,
 * which gives the gradient of |A x - y| in place of half its square. */
void pel_misfit_gradient(pel_posterior *p, pel_vec gradient, pel_vec x, bool unit);

/* Adam (Kingma and Ba 2015), with b1 = 0.9 and epsilon = 1e-8. */
typedef struct pel_adam {
    pel_vec parameters, mean, squares;
    double rate, b2, steps;
} pel_adam;

pel_adam pel_adam_begin(pel_vec parameters, double rate, double b2);
void pel_adam_step(pel_adam *adam, pel_vec gradient);

#endif
