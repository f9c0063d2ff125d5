#include "likelihood/srgb.h"

#include "base/filter.h"

void pel_light_residual(pel_vec out, const pel_linop *optics, pel_vec y, pel_vec x)
{
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec light = pel_vec_like(x);
    PEL_MAP(light, DECODE, .a = x);
    pel_linop_forward(optics, out, light);
    PEL_MAP(out, ENCODE, .a = out);
    pel_vec_combine(out, 1, y, -1, out);
    pel_run_release(x.run, mark);
}

/* The curve is 30 times as steep at white as at black. In a dark patch among bright ones it magnifies their
 * errors, and passing that residual on in full would overshoot:
 *     damping = min(1, slope / (0.6 (the slope's local mean))) */
pel_vec pel_light_damping(pel_vec y, size_t reach)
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

/* y' = optics x + damping (y - encode(optics decode(x))) */
void pel_light_linearise(pel_solver *solver, const pel_linop *optics, pel_vec y, pel_vec x, pel_vec damping,
                         pel_vec weights)
{
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec residual = pel_vec_like(solver->y);
    pel_light_residual(residual, optics, y, x);
    pel_linop_forward(optics, solver->y, x);
    PEL_MAP(solver->y, ADD_PRODUCT, .a = solver->y, .b = residual, .c = damping);
    if (weights.data)
        pel_vec_multiply(solver->y, solver->y, weights);
    pel_run_release(x.run, mark);
    pel_solver_reload(solver);
}
