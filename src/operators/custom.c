/* Operators that run on the host, on one image at a time with its channels interleaved: the caller's
 * functions, and dense matrices. */
#include "operators/dense.h"
#include "operators/operators.h"

typedef struct custom {
    pel_linop base;
    pel_operator direct; /* A and A^T. */
    pel_operator modal;  /* V^T and V. */
    double scale;        /* A is this times the caller's. */
} custom;

static void call(int (*function)(void *, float *, const float *), void *context, pel_vec out, pel_vec in)
{
    pel_run *run = out.run;
    const pel_mark mark = pel_run_mark(run);
    const pel_vec from = pel_vec_host(run, pel_vec_item(in, 0).shape), from_pixels = pel_vec_like(from);
    const pel_vec to = pel_vec_host(run, pel_vec_item(out, 0).shape), to_pixels = pel_vec_like(to);
    for (size_t i = 0; i < out.shape.n; i++) {
        pel_vec_copy(from, pel_vec_item(in, i));
        pel_vec_to_pixels(from_pixels.data, from.shape.c, from);
        if (pel_run_ok(run) && function(context, to_pixels.data, from_pixels.data))
            pel_run_blame(run, "operator", PEL_ERR_CALLBACK, "the operator's function failed");
        pel_vec_from_pixels(to, to_pixels.data, to.shape.c);
        pel_vec_copy(pel_vec_item(out, i), to);
    }
    pel_run_release(run, mark);
}

static void custom_forward(const pel_linop *a, pel_vec y, pel_vec x)
{
    const pel_operator *f = &((const custom *)a)->direct;
    call(f->forward, f->context, y, x);
    pel_vec_scale(y, ((const custom *)a)->scale, y);
}

static void custom_adjoint(const pel_linop *a, pel_vec x, pel_vec y)
{
    const pel_operator *f = &((const custom *)a)->direct;
    call(f->adjoint, f->context, x, y);
    pel_vec_scale(x, ((const custom *)a)->scale, x);
}

static void custom_analyse(const pel_linop *a, pel_vec m, pel_vec x)
{
    const pel_operator *f = &((const custom *)a)->modal;
    call(f->forward, f->context, m, x);
}

static void custom_synthesise(const pel_linop *a, pel_vec x, pel_vec m)
{
    const pel_operator *f = &((const custom *)a)->modal;
    call(f->adjoint, f->context, x, m);
}

static const pel_linop_ops plain_ops = {.forward = custom_forward, .adjoint = custom_adjoint};
static const pel_linop_ops modal_ops = {.forward = custom_forward,
                                        .adjoint = custom_adjoint,
                                        .analyse = custom_analyse,
                                        .synthesise = custom_synthesise};

static custom *new_custom(pel_run *run, pel_operator functions, pel_shape image, size_t count)
{
    custom *op = pel_run_alloc(run, 1, sizeof *op);
    if (op)
        *op =
            (custom){{&plain_ops, image, {1, 1, 1, count}, .modes = image}, .direct = functions, .scale = 1};
    return op;
}

static pel_operator matrix_functions(pel_vec matrix)
{
    pel_vec *kept = pel_run_alloc(matrix.run, 1, sizeof *kept);
    if (kept)
        *kept = matrix;
    return (pel_operator){
        .forward = pel_dense_multiply, .adjoint = pel_dense_multiply_transposed, .context = kept};
}

static void find_modes(custom *op, pel_vec matrix)
{
    const pel_vec rows = pel_vec_clone(matrix), gain = pel_vec_resized(matrix, 1, matrix.shape.h);
    pel_dense_factor(rows, gain);
    op->modal = matrix_functions(rows);
    op->base.ops = &modal_ops;
    op->base.modes = gain.shape;
    op->base.gain = pel_vec_on_device(gain);
    op->base.diagonal = true;
}

const pel_linop *pel_matrix(pel_run *run, pel_shape image, pel_vec matrix)
{
    const double largest_factored = 3e8; /* In rows^2 columns. Past it, conjugate gradients finish sooner. */
    custom *op = new_custom(run, matrix_functions(matrix), image, matrix.shape.h);
    if (op && (double)matrix.shape.h * (double)pel_vec_size(matrix) <= largest_factored)
        find_modes(op, matrix);
    return pel_run_ok(run) ? &op->base : NULL;
}

/* <A x, y> = <x, A^T y>, for random x and with y = A x + noise. Both sides are then far from 0, so that a
 * wrong scale shows as clearly as a wrong pattern. */
static void check_adjoint(const pel_linop *a, pel_run *run)
{
    const pel_mark mark = pel_run_mark(run);
    const uint64_t draws = run->draws;
    const pel_vec x = pel_vec_host(run, a->domain), back = pel_vec_like(x);
    const pel_vec ax = pel_vec_host(run, a->range), y = pel_vec_like(ax);
    pel_vec_noise(x, 1);
    pel_linop_forward(a, ax, x);
    pel_vec_copy(y, ax);
    pel_vec_add_noise(y, pel_vec_norm(ax) / sqrt((double)pel_vec_size(ax)));
    pel_linop_adjoint(a, back, y);
    const double left = pel_vec_dot(ax, y), right = pel_vec_dot(x, back);
    if (!(fabs(left - right) < 1e-3 * pel_vec_dot(ax, ax)))
        pel_run_blame(run, "operator", PEL_ERR_ARGUMENT,
                      "the operator's adjoint does not match it: <A x, y> = %.6g but <x, A^T y> = %.6g", left,
                      right);
    run->draws = draws;
    pel_run_release(run, mark);
}

const pel_linop *pel_custom_operator(pel_run *run, const pel_operator *functions, size_t count)
{
    const pel_shape image = {1, functions->channels, functions->height, functions->width};
    if (functions->matrix)
        return pel_matrix(
            run, image,
            pel_vec_wrap(run, functions->matrix, (pel_shape){1, 1, count, pel_shape_size(image)}));
    custom *op = new_custom(run, *functions, image, count);
    if (op)
        check_adjoint(&op->base, run);
    return pel_run_ok(run) ? &op->base : NULL;
}

const pel_linop *pel_custom_scaled(pel_run *run, const pel_linop *a, double scale)
{
    custom *op = pel_run_alloc(run, 1, sizeof *op);
    if (!op)
        return NULL;
    *op = *(const custom *)a;
    op->scale *= scale;
    if (a->gain.data) {
        op->base.gain = pel_vec_like(a->gain);
        pel_vec_scale(op->base.gain, scale * scale, a->gain);
    }
    return pel_run_ok(run) ? &op->base : NULL;
}
