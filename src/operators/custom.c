/* Operators that run on the host, on one image at a time with its channels interleaved: the caller's
 * functions, and dense matrices. */
#include "base/memory.h"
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
            pel_run_fail(run, PEL_ERR_CALLBACK, "the operator's function failed");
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

static pel_vec row_of(const pel_vec *matrix, size_t i)
{
    return pel_vec_wrap(matrix->run, matrix->data + i * matrix->shape.w,
                        (pel_shape){1, 1, 1, matrix->shape.w});
}

static int multiply(void *context, float *y, const float *x)
{
    const pel_vec *matrix = context;
    for (size_t i = 0; i < matrix->shape.h; i++) {
        double sum = 0;
        for (size_t j = 0; j < matrix->shape.w; j++)
            sum += (double)matrix->data[i * matrix->shape.w + j] * x[j];
        y[i] = (float)sum;
    }
    return 0;
}

static int multiply_transposed(void *context, float *x, const float *y)
{
    const pel_vec *matrix = context;
    memset(x, 0, matrix->shape.w * sizeof *x);
    for (size_t i = 0; i < matrix->shape.h; i++)
        for (size_t j = 0; j < matrix->shape.w; j++)
            x[j] += matrix->data[i * matrix->shape.w + j] * y[i];
    return 0;
}

static pel_operator matrix_functions(pel_vec matrix)
{
    pel_vec *kept = pel_run_alloc(matrix.run, 1, sizeof *kept);
    if (kept)
        *kept = matrix;
    return (pel_operator){.forward = multiply, .adjoint = multiply_transposed, .context = kept};
}

/* Turns two rows in their plane until they are orthogonal. Returns whether that was needed. */
static bool rotate(pel_vec a, pel_vec b, pel_vec spare, double negligible)
{
    const double aa = pel_vec_dot(a, a), bb = pel_vec_dot(b, b), ab = pel_vec_dot(a, b);
    if (fmin(aa, bb) <= negligible || fabs(ab) <= 2e-7 * sqrt(aa * bb))
        return false;
    const double angle = atan2(2 * ab, aa - bb) / 2;
    pel_vec_combine(spare, cos(angle), a, sin(angle), b);
    pel_vec_combine(b, -sin(angle), a, cos(angle), b);
    pel_vec_copy(a, spare);
    return true;
}

/* One-sided Jacobi (Hestenes 1958) leaves the rows as singular value times right singular vector. These few
 * lines spare every user of the library a copy of LAPACK. */
static void find_modes(custom *op, pel_vec matrix)
{
    enum { MAX_SWEEPS = 30 };
    const size_t count = matrix.shape.h;
    const pel_vec rows = pel_vec_clone(matrix), gain = pel_vec_resized(matrix, 1, count);
    const pel_vec spare = pel_vec_resized(matrix, 1, matrix.shape.w);
    const double negligible = 1e-12 * pel_vec_dot(rows, rows);
    bool turned = true;
    for (int sweep = 0; sweep < MAX_SWEEPS && turned && pel_run_ok(rows.run); sweep++) {
        turned = false;
        for (size_t i = 0; i < count; i++)
            for (size_t j = i + 1; j < count; j++)
                turned |= rotate(row_of(&rows, i), row_of(&rows, j), spare, negligible);
    }
    for (size_t i = 0; i < count && pel_run_ok(rows.run); i++) {
        const pel_vec row = row_of(&rows, i);
        const double squared = pel_vec_dot(row, row);
        gain.data[i] = squared > negligible ? (float)squared : 0;
        pel_vec_scale(row, squared > negligible ? 1 / sqrt(squared) : 0, row);
    }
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
        pel_run_fail(run, PEL_ERR_ARGUMENT,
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
