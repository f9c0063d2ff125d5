/* Cropping and padding. */
#include "operators/operators.h"

typedef struct framing {
    pel_linop base;
    ptrdiff_t top, left;
    pel_edge edge;
} framing;

static void framing_forward(const pel_linop *a, pel_vec y, pel_vec x)
{
    const framing *op = (const framing *)a;
    pel_vec_window(y, x, op->top, op->left, op->edge);
}

static void framing_adjoint(const pel_linop *a, pel_vec x, pel_vec y)
{
    const framing *op = (const framing *)a;
    if (op->edge == PEL_EDGE_ZERO) { /* No two values meet, so one pass does. */
        pel_vec_window(x, y, -op->top, -op->left, PEL_EDGE_ZERO);
        return;
    }
    pel_vec_fill(x, 0);
    pel_vec_fold(x, y, op->top, op->left, op->edge);
}

static const pel_linop_ops framing_ops = {.forward = framing_forward, .adjoint = framing_adjoint};

const pel_linop *pel_framing(pel_run *run, pel_shape domain, pel_shape range, ptrdiff_t top, ptrdiff_t left,
                             pel_edge edge)
{
    framing *op = pel_run_alloc(run, 1, sizeof *op);
    if (!op)
        return NULL;
    *op = (framing){{&framing_ops, domain, range, domain, .planewise = true}, top, left, edge};
    return &op->base;
}
