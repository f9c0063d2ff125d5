/* y = A x + noise, for an operator of the caller's. Its measurement is no picture. */
#include "likelihood/uneven.h"

/* The mean under a white prior of about a picture's variance. */
static void guess(__attribute__((unused)) const pel_likelihood *l, pel_solver *solver, pel_vec x)
{
    pel_vec_fill(x, 0);
    pel_solve(solver, x, x, 0.3);
}

/* Nothing preconditions these. */
static size_t iterations(__attribute__((unused)) const pel_likelihood *l, double stiffness)
{
    return (size_t)lround(50 * fmin(pow(stiffness, 0.65), 10));
}

static void pose(pel_likelihood *l, pel_run *run)
{
    l->a = l->optics = l->plan.custom;
    l->residual = pel_linear_residual;
    l->guess = guess;
    l->iterations = iterations;
    if (l->plan.variance.data)
        pel_weigh_by_variance(l, run);
}

static pel_vec simulate(const pel_plan *plan, pel_vec x)
{
    const pel_vec y = pel_vec_shaped(x, plan->custom->range);
    pel_linop_forward(plan->custom, y, x);
    if (plan->photons.gain > 0) {
        PEL_MAP(y, AFFINE, .a = y, .p = 1, .q = plan->photons.offset);
        pel_draw_photons(y, &plan->photons);
    }
    return y;
}

const pel_likelihood_model pel_custom_likelihood = {pose, simulate, .planes = 0};
