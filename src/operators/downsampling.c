/* Bicubic reduction, with the edge pixel repeated at the boundary.
 *
 * The filter is symmetric, so A A^T is a convolution of the small image continued by its reflections, and is
 * diagonal in the Fourier transform U^T of that doubled image. The modes are V = A^T U / sqrt(gain). */
#include "base/filter.h"
#include "operators/operators.h"

typedef struct downsampling {
    pel_linop base;
    size_t factor;
    pel_vec taps;
    pel_vec singular; /* sqrt(gain) */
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

static void downsampling_forward(const pel_linop *a, pel_vec y, pel_vec x)
{
    const downsampling *op = (const downsampling *)a;
    pel_vec_filter(y, x, op->taps, op->factor);
}

static void downsampling_adjoint(const pel_linop *a, pel_vec x, pel_vec y)
{
    const downsampling *op = (const downsampling *)a;
    pel_vec_enlarge(x, y, op->taps, op->factor);
    pel_vec_scale(x, 1 / (double)(op->factor * op->factor), x);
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

static const pel_linop_ops downsampling_ops = {.forward = downsampling_forward,
                                               .adjoint = downsampling_adjoint,
                                               .analyse = downsampling_analyse,
                                               .synthesise = downsampling_synthesise};

/* The kernel of A A^T: the autocorrelation of the filter, at multiples of the factor. */
static pel_vec gram_kernel(pel_vec taps, size_t factor)
{
    enum { RADIUS = 3, SIDE = 2 * RADIUS + 1 };
    const pel_vec kernel = pel_vec_resized(taps, SIDE, SIDE);
    if (!kernel.data)
        return kernel;
    double row[SIDE] = {0};
    for (size_t k = 0; k <= RADIUS; k++)
        for (size_t j = k * factor; j < taps.shape.w; j++)
            row[RADIUS - k] = row[RADIUS + k] += (double)taps.data[j] * taps.data[j - k * factor];
    for (size_t y = 0; y < SIDE; y++)
        for (size_t x = 0; x < SIDE; x++)
            kernel.data[y * SIDE + x] = (float)(row[y] * row[x]);
    return kernel;
}

const pel_linop *pel_downsampling(pel_run *run, pel_shape small, size_t factor)
{
    downsampling *op = pel_run_alloc(run, 1, sizeof *op);
    if (!op)
        return NULL;
    const pel_vec taps = pel_bicubic_taps(run, factor);
    const pel_vec gain = pel_transfer_function(gram_kernel(taps, factor), 2 * small.h, 2 * small.w);
    pel_squared_magnitude(gain,
                          gain); /* It is real and positive; this puts it in both halves of each pair. */
    PEL_MAP(gain, ROOT, .a = gain);

    op->base = (pel_linop){&downsampling_ops,
                           {1, small.c, factor * small.h, factor * small.w},
                           small,
                           {1, small.c, gain.shape.h, gain.shape.w},
                           pel_vec_on_device(gain),
                           .diagonal = true,
                           .planewise = true};
    op->factor = factor;
    op->taps = pel_vec_on_device(taps);
    op->singular = pel_vec_like(op->base.gain);
    PEL_MAP(op->singular, ROOT, .a = op->base.gain);
    return pel_run_ok(run) ? &op->base : NULL;
}
