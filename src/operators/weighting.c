/* Operators that are diagonal in the pixels: masks, weights and the identity. */
#include "operators/operators.h"

typedef struct weighting {
    pel_linop base;
    pel_vec weights;
} weighting;

static void weigh(const pel_linop *a, pel_vec out, pel_vec in)
{
    pel_vec_multiply(out, in, ((const weighting *)a)->weights);
}

static const pel_linop_ops weighting_ops = {.forward = weigh, .adjoint = weigh};

const pel_linop *pel_weighting(pel_run *run, pel_shape image, pel_vec weights)
{
    weighting *op = pel_run_alloc(run, 1, sizeof *op);
    if (!op)
        return NULL;
    op->weights = pel_vec_new(run, weights.shape);
    pel_vec_copy(op->weights, weights);
    op->base = (pel_linop){&weighting_ops,
                           image,
                           image,
                           image,
                           .gain = pel_vec_like(op->weights),
                           .diagonal = true,
                           .planewise = pel_vec_planes(weights) == 1};
    pel_vec_multiply(op->base.gain, op->weights, op->weights);
    return pel_run_ok(run) ? &op->base : NULL;
}

const pel_linop *pel_identity(pel_run *run, pel_shape image)
{
    const pel_vec ones = pel_vec_host(run, (pel_shape){1, 1, image.h, image.w});
    pel_vec_fill(ones, 1);
    return pel_weighting(run, image, ones);
}
