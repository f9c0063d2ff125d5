#include "priors/roughness.h"

#include "base/filter.h"

/* Keeps J invertible in floats. */
static const double LEAST_ROUNDNESS = 1e-3;
/* The trace of J that noise alone leaves. */
static const double PLAIN_BELOW = 0.3;
/* The largest eigenvalue of the Laplacian. */
static const double STEEPEST = 12;

pel_roughness pel_roughness_for(pel_vec u)
{
    pel_shape matrices = u.shape;
    matrices.c = PEL_TENSOR_CHANNELS;
    return (pel_roughness){pel_vec_shaped(u, matrices), pel_vec_like(u), pel_vec_like(u)};
}

static void find_trace(pel_vec out, pel_vec matrices)
{
    pel_vec_combine3(out, 1, pel_vec_channel(matrices, 0), 1, pel_vec_channel(matrices, 1), 1,
                     pel_vec_channel(matrices, 2));
}

void pel_roughness_renew(const pel_roughness *r, pel_vec u, double noise, pel_roughness_weights weights)
{
    const double variance = noise * noise;
    const pel_vec j = r->diffusivity, scratch = r->bound, relief = r->stiffness;
    pel_vec_stencil(j, PEL_STENCIL_STRUCTURE, u, u, 0, 0);
    pel_vec_stencil(relief, PEL_STENCIL_LAPLACIAN, u, u, 0, 1);
    pel_vec_multiply(relief, relief, relief);
    pel_vec_soften(j);
    pel_vec_soften(relief);
    const pel_mark mark = pel_run_mark(u.run);
    const pel_vec trace = pel_vec_like(u);
    find_trace(trace, j);
    PEL_MAP(relief, CUBIC_RELIEF, .a = relief, .b = trace, .p = weights.points, .q = variance,
            .r = weights.plain, .s = PLAIN_BELOW * variance);
    PEL_MAP(scratch, TIMES_ROOT, .a = trace, .b = relief, .p = weights.flat * variance,
            .q = weights.edges / noise);
    PEL_MAP(r->stiffness, TIMES_INVERSE_ROOT, .a = trace, .b = relief, .p = weights.gentle * variance,
            .q = weights.curvature / noise);
    pel_run_release(u.run, mark);
    pel_vec_stencil(j, PEL_STENCIL_INVERSE, j, scratch, weights.flat * variance, LEAST_ROUNDNESS);
    find_trace(r->bound, j);
    pel_vec_combine(r->bound, STEEPEST / 3, r->bound, STEEPEST * STEEPEST, r->stiffness);
}

void pel_roughness_pull(const pel_roughness *r, pel_vec out, pel_vec u)
{
    const pel_mark mark = pel_run_mark(u.run);
    const pel_vec bend = pel_vec_like(u);
    pel_vec_stencil(bend, PEL_STENCIL_WEIGHTED_LAPLACIAN, u, r->stiffness, 0, 0);
    pel_vec_stencil(out, PEL_STENCIL_LAPLACIAN, bend, bend, 0, -1);
    pel_vec_stencil(out, PEL_STENCIL_DIFFUSION, u, r->diffusivity, 0, 0);
    pel_run_release(u.run, mark);
}
