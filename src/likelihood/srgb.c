/* y = encode(A decode(x)) + white noise: optics that acted on light, for a solve that is linear in the stored
 * values. */
#include "base/filter.h"
#include "likelihood/likelihood.h"

static void find_residual(const pel_likelihood *l, pel_vec out, pel_vec x)
{
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec light = pel_vec_like(x);
    PEL_MAP(light, DECODE, .a = x);
    pel_linop_forward(l->optics, out, light);
    PEL_MAP(out, ENCODE, .a = out);
    pel_vec_combine(out, 1, l->y, -1, out);
    pel_run_release(x.run, mark);
}

/* How much of each value's residual to pass on, for a blur that reaches so far.
 *
 * The curve is 30 times as steep at white as at black. In a dark patch among bright ones it magnifies their
 * errors, and passing that residual on in full would overshoot:
 *     damping = min(1, slope / (0.6 (the slope's local mean))) */
static pel_vec damping_of(pel_vec y, size_t reach)
{
    const pel_vec damping = pel_vec_like(y);
    const pel_mark mark = pel_run_mark(y.run);
    const pel_vec around = pel_vec_like(pel_vec_plane(y, 0));
    PEL_MAP(damping, DECODE_SLOPE, .a = y);
    for (size_t i = 0; i < pel_vec_planes(y); i++) {
        const pel_vec slope = pel_vec_plane(damping, i);
        pel_vec_box_mean(around, slope, reach);
        PEL_MAP(slope, QUOTIENT, .a = slope, .b = around, .p = 0.6);
    }
    PEL_MAP(damping, CLAMP, .a = damping, .p = 0, .q = 1);
    pel_run_release(y.run, mark);
    return damping;
}

/* The measurement that a blur of the stored values would have made, were x right:
 *     y' = optics x + damping (y - encode(optics decode(x))) */
static void linearise(pel_likelihood *l, pel_solver *solver, pel_vec x)
{
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec residual = pel_vec_like(solver->y);
    find_residual(l, residual, x);
    pel_linop_forward(l->optics, solver->y, x);
    PEL_MAP(solver->y, ADD_PRODUCT, .a = solver->y, .b = residual, .c = l->damping);
    if (l->weights.data)
        pel_vec_multiply(solver->y, solver->y, l->weights);
    pel_run_release(x.run, mark);
    pel_solver_reload(solver);
}

static void pose(pel_likelihood *l, pel_run *run)
{
    const pel_shape kernel = l->plan.kernel.shape;
    l->damping = damping_of(l->y, (kernel.h + kernel.w) / (4 * l->plan.scale) + 1);
    pel_gaussian_likelihood.pose(l, run);
    l->residual = find_residual;
    l->linearise = linearise;
}

static pel_vec simulate(const pel_plan *plan, pel_vec x)
{
    PEL_MAP(x, DECODE, .a = x);
    const pel_vec y = pel_gaussian_likelihood.simulate(plan, x);
    PEL_MAP(y, ENCODE, .a = y);
    return y;
}

const pel_likelihood_model pel_srgb_likelihood = {pose, simulate, .planes = 0};
