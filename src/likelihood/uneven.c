/* Weights from the measured counts would favour those that fell low, and lose light. With weights from the
 * predicted counts, least squares has the Poisson likelihood's own fixed point. */
#include "likelihood/uneven.h"

#include "operators/operators.h"

/* weights = sigma / sqrt(variance + gain (predicted - y)), with at least the variance of one photon. */
static void reweigh(const pel_likelihood *l, pel_vec predicted)
{
    const pel_photons *p = &l->plan.photons;
    PEL_MAP(l->weights, SUM3, .a = l->plan.variance, .b = predicted, .c = l->y, .p = 1, .q = p->gain,
            .r = -p->gain);
    PEL_MAP(l->weights, CLAMP, .a = l->weights, .p = p->gain * p->gain + p->read_noise * p->read_noise,
            .q = INFINITY);
    PEL_MAP(l->weights, INVERSE_ROOT, .a = l->weights);
    pel_vec_scale(l->weights, l->plan.sigma, l->weights);
}

static void linearise(pel_likelihood *l, pel_solver *solver, pel_vec x)
{
    pel_linop_forward(l->optics, solver->y, pel_vec_item(x, 0));
    reweigh(l, pel_vec_item(solver->y, 0));
    pel_vec_multiply(solver->y, l->y, l->weights);
}

void pel_weigh_by_variance(pel_likelihood *l, pel_run *run)
{
    const pel_vec ones = pel_vec_new(run, l->optics->domain);
    pel_vec_fill(ones, 1);
    l->plan.weights = l->weights = pel_vec_like(l->y);
    reweigh(l, l->y);
    l->a = pel_rescaled(run, l->weights, l->optics, ones);
    l->one_estimate = l->plan.photons.gain > 0;
    l->linearise = l->one_estimate ? linearise : NULL;
}
