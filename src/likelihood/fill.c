/* A smooth fill of holes, from coarse to fine: each level starts from the next coarser one's fill and takes a
 * few conjugate-gradient steps towards the least curvature. Near a hole's edge that continues slopes, as a
 * biharmonic fill does; deep inside, where a converged one would overshoot, it stays an average of the
 * surroundings. */
#include "likelihood/fill.h"
#include "base/filter.h"
#include "base/memory.h"
#include "base/regions.h"
#include "operators/solver.h"

enum { STEPS_PER_LEVEL = 8, HALO = 64 /* How far around the holes the picture is consulted. */ };

/* A x = (I - B) (holes x), where B is the 3x3 binomial filter, so that I - B is a symmetric Laplacian. */
typedef struct curvature {
    pel_linop base;
    pel_vec holes, binomial;
} curvature;

static void laplacian(const curvature *op, pel_vec out, pel_vec in)
{
    const pel_mark mark = pel_run_mark(out.run);
    const pel_vec smooth = pel_vec_like(out);
    pel_vec_filter(smooth, in, op->binomial, 1);
    pel_vec_combine(out, 1, in, -1, smooth);
    pel_run_release(out.run, mark);
}

static void curvature_forward(const pel_linop *a, pel_vec y, pel_vec x)
{
    pel_vec_multiply(y, x, ((const curvature *)a)->holes);
    laplacian((const curvature *)a, y, y);
}

static void curvature_adjoint(const pel_linop *a, pel_vec x, pel_vec y)
{
    laplacian((const curvature *)a, x, y);
    pel_vec_multiply(x, x, ((const curvature *)a)->holes);
}

static void relax(pel_vec x, pel_vec known)
{
    static const pel_linop_ops ops = {.forward = curvature_forward, .adjoint = curvature_adjoint};
    const curvature op = {{&ops, x.shape, x.shape, x.shape, .planewise = true},
                          pel_vec_like(known),
                          pel_vec_taps(x, (const float[]){0.25F, 0.5F, 0.25F}, 3)};
    PEL_MAP(op.holes, AFFINE, .a = known, .p = -1, .q = 1);

    /* The fixed pixels' share of the curvature, which the holes are to cancel. */
    const pel_vec target = pel_vec_like(x);
    pel_vec_multiply(target, x, known);
    laplacian(&op, target, target);
    pel_vec_scale(target, -1, target);
    pel_solver solver = pel_solver_begin(&op.base, target, 0);
    solver.max_iterations = STEPS_PER_LEVEL;
    pel_solve(&solver, x, x, 1);
}

/* One plane. A coarse pixel is the mean of the known pixels under it, and is known if those are not unusually
 * few. */
static void fill_plane(pel_vec x, pel_vec known)
{
    const double density = pel_vec_mean(known);
    if (density == 1 || !pel_run_ok(x.run))
        return;
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec tent = pel_vec_taps(x, (const float[]){0.125F, 0.375F, 0.375F, 0.125F}, 4);
    const pel_vec coarse = pel_vec_resized(x, pel_ceil_div(x.shape.h, 2), pel_ceil_div(x.shape.w, 2));
    const pel_vec weight = pel_vec_like(coarse), enlarged = pel_vec_like(x);
    pel_vec_multiply(x, x, known);
    pel_vec_filter(coarse, x, tent, 2);
    pel_vec_filter(weight, known, tent, 2);
    PEL_MAP(coarse, QUOTIENT, .a = coarse, .b = weight, .p = 1, .q = 1e-20);
    PEL_MAP(weight, ABOVE, .a = weight, .p = 0.4 * pel_vec_mean(weight));
    fill_plane(coarse, weight);

    pel_vec_enlarge(enlarged, coarse, tent, 2);
    PEL_MAP(x, SELECT, .a = known, .p = 0, .b = x, .c = enlarged);
    pel_run_release(x.run, mark);
    relax(x, known);
    pel_run_release(x.run, mark);
}

static void fill_planes(pel_vec x, pel_vec known)
{
    for (size_t i = 0; i < pel_vec_planes(x); i++)
        fill_plane(pel_vec_plane(x, i), known);
}

static void fill_regions(pel_vec x, pel_vec known)
{
    const pel_mark start = pel_run_mark(x.run);
    const pel_vec holes = pel_vec_like(known);
    PEL_MAP(holes, AFFINE, .a = known, .p = -1, .q = 1);
    const pel_regions regions = pel_whole_regions_around(holes, HALO);
    const pel_mark mark = pel_run_mark(x.run);
    for (const pel_region *r = regions.at; r < regions.at + regions.count; r++) {
        for (size_t i = 0; i < pel_vec_planes(x); i++) {
            const pel_vec part = pel_vec_part(pel_vec_plane(x, i), r->window);
            fill_plane(part, pel_vec_part(known, r->window));
            pel_region_put(pel_vec_plane(x, i), part, *r);
            pel_run_release(x.run, mark);
        }
    }
    pel_run_release(x.run, start);
}

void pel_fill_holes(pel_vec x, pel_vec known)
{
    const bool few_holes = x.backend == &pel_cpu_backend && pel_vec_mean(known) > 0.9;
    (few_holes ? fill_regions : fill_planes)(x, known);
}

pel_vec pel_without_holes(pel_vec x, pel_vec known)
{
    if (!known.data)
        return x;
    const pel_vec filled = pel_vec_clone(x);
    pel_fill_holes(filled, known);
    return filled;
}
