/* Cropping and padding. */
#include "operators/convolution.h"

typedef struct framing {
    pel_linop base;
    pel_corner corner;
    pel_edge edge;
} framing;

static void framing_forward(const pel_linop *a, pel_vec y, pel_vec x)
{
    const framing *op = (const framing *)a;
    pel_vec_box(y, x, op->corner, op->edge);
}

static void framing_adjoint(const pel_linop *a, pel_vec x, pel_vec y)
{
    const framing *op = (const framing *)a;
    if (op->edge == PEL_EDGE_ZERO) { /* No two values meet, so one pass does. */
        pel_vec_box(x, y, (pel_corner){-op->corner.front, -op->corner.top, -op->corner.left}, PEL_EDGE_ZERO);
        return;
    }
    pel_vec_fill(x, 0);
    pel_vec_fold_box(x, y, op->corner, op->edge);
}

static const pel_linop_ops framing_ops = {.forward = framing_forward, .adjoint = framing_adjoint};

const pel_linop *pel_framing_at(pel_run *run, pel_shape domain, pel_shape range, pel_corner corner,
                                pel_edge edge)
{
    framing *op = pel_run_alloc(run, 1, sizeof *op);
    if (!op)
        return NULL;
    *op = (framing){{&framing_ops, domain, range, domain, .planewise = domain.slices <= 1}, corner, edge};
    return &op->base;
}

const pel_linop *pel_framing(pel_run *run, pel_shape domain, pel_shape range, ptrdiff_t top, ptrdiff_t left,
                             pel_edge edge)
{
    return pel_framing_at(run, domain, range, (pel_corner){0, top, left}, edge);
}
