/* What a sampler works on: a prior and a likelihood. It knows no concrete one of either. */
#ifndef PEL_SAMPLERS_POSTERIOR_H
#define PEL_SAMPLERS_POSTERIOR_H

#include "likelihood/likelihood.h"
#include "priors/adapters/exposure.h"
#include "samplers/tuning.h"

typedef struct pel_posterior pel_posterior;

struct pel_posterior {
    pel_run *run;
    const pel_prior *prior;
    pel_solver solver; /* A, y and sigma. */
    const pel_tuning *tuning;
    pel_likelihood *likelihood; /* It may be NULL for a linear problem that needs no guess. */
    double log_contrast; /* Below 0 if the prior was adapted to a faint picture. Schedules shrink to match. */
    pel_hint hint;       /* What the prior can be told of the noise. */

    /* Optional. It sees the result of each call of the prior, to show progress. */
    void (*observe)(pel_posterior *p, pel_vec x);
    void *context;

    size_t calls;         /* Made so far. */
    size_t planned_calls; /* A sampler adds its own before it starts. */
};

/* Poses a plan, for the fast preset or for a method as it was published, and moves the run to the prior's
 * back end. It has no likelihood if the run fails. */
pel_posterior pel_posterior_of(pel_run *run, const pel_prior *prior, const pel_plan *plan, bool fast);

/* The same in two steps, since the parts of a picture must share its exposure. */
pel_exposure pel_posterior_exposure(const pel_prior *prior, const pel_plan *plan, bool fast);
pel_posterior pel_exposed_posterior(pel_run *run, const pel_prior *prior, const pel_plan *plan, bool fast,
                                    pel_exposure exposure);

/* A rough batch of scenes that takes no call of the prior. */
void pel_guess(pel_posterior *p, pel_vec x);

/* Writes the result to x, a batch in the operator's domain. Failures are the run's. */
typedef void pel_sampler(pel_vec x, pel_posterior *p, const pel_sampling *settings);

/* x = D(z, tau), counted and observed. The solver is linearised about x for the calls to come. */
void pel_denoise_with(pel_posterior *p, pel_vec x, pel_vec z, double tau, pel_request request);
void pel_denoise(pel_posterior *p, pel_vec x, pel_vec z, double tau);

/* `setting`, unless it was left at PEL_AUTO. */
static inline double pel_or(double setting, double otherwise)
{
    return isnan(setting) ? otherwise : setting;
}

#endif
