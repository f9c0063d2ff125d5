#include "operators/richardson_lucy.h"

/* A part of the margin that sends less of its light than this into the frame changes more slowly, instead of
 * taking on all the noise there. */
static const double LEAST_COVERAGE = 0.01;

/* The least share of itself that a value keeps in one accelerated step. */
static const double LEAST_KEPT = 0.1;

/* A^T weights */
static pel_vec coverage_of(const pel_lucy *lucy, pel_vec x, pel_vec scratch)
{
    const pel_vec coverage = pel_vec_like(x);
    pel_vec_fill(scratch, 1);
    if (lucy->weights.data)
        pel_vec_multiply(scratch, scratch, lucy->weights);
    pel_linop_adjoint(lucy->a, coverage, scratch);
    PEL_MAP(coverage, CLAMP, .a = coverage, .p = LEAST_COVERAGE, .q = INFINITY);
    return coverage;
}

void pel_lucy_iterate(pel_vec x, const pel_lucy *lucy)
{
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec misfit = pel_vec_like(lucy->light), next = pel_vec_like(x), none = {0};
    const pel_vec last = lucy->accelerated ? pel_vec_clone(x) : none;
    const pel_vec coverage = lucy->accelerated ? none : coverage_of(lucy, x, misfit);
    for (size_t i = 0; i < lucy->iterations && pel_run_poll(x.run); i++) {
        pel_linop_forward(lucy->a, misfit, x);
        PEL_MAP(misfit, CLIPPED_MISFIT, .a = lucy->light, .b = misfit, .c = lucy->stored,
                .p = lucy->stored.data ? lucy->clipped_from : INFINITY); /* y / A x - 1 */
        if (lucy->weights.data)
            pel_vec_multiply(misfit, misfit, lucy->weights);
        pel_linop_adjoint(lucy->a, next, misfit);
        if (lucy->accelerated) {
            PEL_MAP(next, GROW, .a = x, .b = next, .p = LEAST_KEPT);
            PEL_MAP(x, EXTRAPOLATE, .a = next, .b = last, .p = (double)i / ((double)i + 3));
            pel_vec_copy(last, next);
        } else {
            PEL_MAP(next, QUOTIENT, .a = next, .b = coverage, .p = 1);
            PEL_MAP(x, GROW, .a = x, .b = next, .p = 0);
        }
    }
    pel_run_release(x.run, mark);
}
