/* Bicubic reduction, with the edge pixel repeated at the boundary.
 *
 * The filter is symmetric, so A A^T is a convolution of the small image continued by its reflections, and is
 * diagonal in the Fourier transform U^T of that doubled image. The modes are V = A^T U / sqrt(gain). */
#include "base/filter.h"
#include "operators/operators.h"
#include "operators/solver.h"

/* Past this distance, the inverse of A A^T is below the precision of a float. */
enum { REACH = 20 };

typedef struct downsampling {
    pel_linop base;
    size_t factor;
    pel_vec taps;
    pel_vec singular;    /* sqrt(gain) */
    pel_shape padded;    /* The small image with its nearest reflections, */
    pel_vec padded_gain; /* and the gain on that grid. */
} downsampling;

/* The cubic of Keys (1981), with a = -1/2. */
static double cubic(double t)
{
    t = fabs(t);
    return t < 1 ? (1.5 * t - 2.5) * t * t + 1 : ((-0.5 * t + 2.5) * t - 4) * t + 2;
}

pel_vec pel_bicubic_taps(pel_run *run, size_t factor)
{
    const size_t count = 4 * factor - factor % 2;
    const pel_vec taps = pel_vec_host(run, (pel_shape){1, 1, 1, count});
    for (size_t j = 0; j < count && taps.data; j++)
        taps.data[j] =
            (float)(cubic(((double)j - (double)(count - 1) / 2) / (double)factor) / (double)factor);
    return taps;
}

pel_vec pel_enlarged(pel_vec small, size_t factor)
{
    if (factor == 1 || !small.data)
        return small;
    const pel_vec large = pel_vec_resized(small, factor * small.shape.h, factor * small.shape.w);
    const pel_vec taps = pel_bicubic_taps(small.run, factor);
    pel_vec_enlarge(large, small, small.backend == taps.backend ? taps : pel_vec_on_device(taps), factor);
    return large;
}

static void downsampling_forward(const pel_linop *a, pel_vec y, pel_vec x)
{
    const downsampling *op = (const downsampling *)a;
    pel_vec_filter(y, x, op->taps, op->factor);
}

static void downsampling_adjoint(const pel_linop *a, pel_vec x, pel_vec y)
{
    const downsampling *op = (const downsampling *)a;
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec scaled = pel_vec_shaped(x, y.shape);
    pel_vec_scale(scaled, 1 / (double)(op->factor * op->factor), y);
    pel_vec_enlarge(x, scaled, op->taps, op->factor);
    pel_run_release(x.run, mark);
}

/* In both directions the 2 makes up for the four copies in the doubled image. */
static void downsampling_analyse(const pel_linop *a, pel_vec m, pel_vec x)
{
    const pel_mark mark = pel_run_mark(m.run);
    const pel_vec small = pel_linop_vec(a, a->range, m);
    downsampling_forward(a, small, x);
    const pel_vec doubled = pel_vec_resized(m, 2 * a->range.h, 2 * a->range.w);
    pel_vec_window(doubled, small, 0, 0, PEL_EDGE_SYMMETRIC);
    pel_vec_fft(m, doubled);
    PEL_MAP(m, QUOTIENT, .a = m, .b = ((const downsampling *)a)->singular, .p = 2);
    pel_run_release(m.run, mark);
}

static void downsampling_synthesise(const pel_linop *a, pel_vec x, pel_vec m)
{
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec small = pel_linop_vec(a, a->range, x);
    const pel_mark before_transform = pel_run_mark(x.run);
    const pel_vec scaled = pel_vec_shaped(x, m.shape),
                  doubled = pel_vec_resized(x, 2 * a->range.h, 2 * a->range.w);
    PEL_MAP(scaled, QUOTIENT, .a = m, .b = ((const downsampling *)a)->singular, .p = 2);
    pel_vec_ifft(doubled, scaled);
    pel_vec_fill(small, 0);
    pel_vec_fold(small, doubled, 0, 0, PEL_EDGE_SYMMETRIC);
    pel_run_release(x.run, before_transform);
    downsampling_adjoint(a, x, small);
    pel_run_release(x.run, mark);
}

/* A A^T is well conditioned, so its inverse dies out within a few pixels and needs only the nearest
 * reflections. That is a quarter of the doubled image, at a size that transforms quickly. */
static void invert_gram(const pel_linop *a, pel_vec y, double lambda)
{
    const downsampling *op = (const downsampling *)a;
    const pel_mark mark = pel_run_mark(y.run);
    const pel_vec padded = pel_vec_resized(y, op->padded.h, op->padded.w);
    const pel_vec spectrum = pel_vec_shaped(y, pel_spectrum_shape(padded.shape));
    pel_vec_window(padded, y, -REACH, -REACH, PEL_EDGE_SYMMETRIC);
    pel_vec_fft(spectrum, padded);
    PEL_MAP(spectrum, QUOTIENT, .a = spectrum, .b = op->padded_gain, .p = 1, .q = lambda);
    pel_vec_ifft(padded, spectrum);
    pel_vec_window(y, padded, REACH, REACH, PEL_EDGE_ZERO);
    pel_run_release(y.run, mark);
}

/* z = r + A^T (A A^T + lambda I)^-1 (y - A r) */
static void solve_in_range(pel_solver *solver, pel_vec z, pel_vec r, double lambda)
{
    const pel_vec residual = pel_vec_like(solver->y), step = pel_vec_like(z);
    pel_linop_forward(solver->a, residual, r);
    pel_vec_combine(residual, 1, solver->y, -1, residual);
    invert_gram(solver->a, residual, lambda);
    pel_linop_adjoint(solver->a, step, residual);
    pel_vec_combine(z, 1, r, 1, step);
}

static const pel_own_solve downsampling_solve = {.solve = solve_in_range};
static const pel_linop_ops downsampling_ops = {.forward = downsampling_forward,
                                               .adjoint = downsampling_adjoint,
                                               .analyse = downsampling_analyse,
                                               .synthesise = downsampling_synthesise};

/* Along one axis, the kernel of A A^T is the filter's autocorrelation at multiples of the factor. This is its
 * transform at the first `count` frequencies of a grid of `side`, each `copies` times. */
static pel_vec gram_response(pel_vec taps, size_t factor, size_t side, size_t count, size_t copies)
{
    enum { LAGS = 4 };
    const pel_vec response = pel_vec_resized(taps, 1, count * copies);
    double correlation[LAGS] = {0};
    for (size_t k = 0; k < LAGS && response.data; k++)
        for (size_t j = k * factor; j < taps.shape.w; j++)
            correlation[k] += (double)taps.data[j] * taps.data[j - k * factor];
    for (size_t i = 0; i < count * copies && response.data; i++) {
        const size_t frequency = i / copies;
        double sum = correlation[0];
        for (size_t k = 1; k < LAGS; k++)
            sum += 2 * correlation[k] * cos(2 * M_PI * (double)(k * frequency) / (double)side);
        response.data[i] = (float)sum;
    }
    return response;
}

/* On an h x w grid, in both halves of each pair. */
static pel_vec gram_gain(pel_vec taps, size_t factor, size_t h, size_t w)
{
    const pel_vec gain = pel_vec_shaped(taps, pel_spectrum_shape((pel_shape){1, 1, h, w}));
    const pel_vec down = gram_response(taps, factor, h, h, 1),
                  across = gram_response(taps, factor, w, w / 2 + 1, 2);
    for (size_t y = 0; y < h && pel_run_ok(taps.run); y++)
        pel_vec_scale(pel_vec_wrap(taps.run, gain.data + y * gain.shape.w, across.shape), down.data[y],
                      across);
    return pel_vec_on_device(gain);
}

const pel_linop *pel_downsampling(pel_run *run, pel_shape small, size_t factor)
{
    downsampling *op = pel_run_alloc(run, 1, sizeof *op);
    if (!op)
        return NULL;
    const pel_vec taps = pel_bicubic_taps(run, factor),
                  gain = gram_gain(taps, factor, 2 * small.h, 2 * small.w);
    op->base = (pel_linop){&downsampling_ops,
                           {1, small.c, factor * small.h, factor * small.w},
                           small,
                           {1, small.c, gain.shape.h, gain.shape.w},
                           gain,
                           .diagonal = true,
                           .own_solve = &downsampling_solve,
                           .planewise = true};
    op->factor = factor;
    op->taps = pel_vec_on_device(taps);
    op->singular = pel_vec_like(gain);
    PEL_MAP(op->singular, ROOT, .a = gain);
    op->padded =
        (pel_shape){1, 1, pel_fft_good_size(small.h + 2 * REACH), pel_fft_good_size(small.w + 2 * REACH)};
    op->padded_gain = gram_gain(taps, factor, op->padded.h, op->padded.w);
    return pel_run_ok(run) ? &op->base : NULL;
}
