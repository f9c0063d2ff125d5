#include "operators/local_gain.h"

#include "base/memory.h"
#include "operators/operators.h"

/* A window is wide enough to resolve a kernel's zeros, and no wider than the blur stays alike. */
enum { LEAST_SIDE = 32, MOST_SIDE = 256, SAMPLES = 16 };
static const double SIDE_IN_KERNELS = 3, SMOOTH_SIDE_IN_KERNELS = 6;

/* A window blunts the zeros, and a gain that is too low there does more harm than one that is too high. */
static const double LEAST_GAIN = 5e-3;

static size_t window_side(const pel_blur_field *field)
{
    const double kernel = (double)pel_max(field->kernels.shape.h, field->kernels.shape.w);
    const bool smooth = !field->cover.data && !field->level.data;
    const double alike =
        smooth ? fmax(fmin(field->rows.side, field->columns.side), SMOOTH_SIDE_IN_KERNELS * kernel)
               : SIDE_IN_KERNELS * kernel;
    size_t side = LEAST_SIDE;
    while (side < MOST_SIDE && (double)side * M_SQRT2 < alike)
        side *= 2;
    return side;
}

/* Columns of windows start half a side apart. Each comes twice, the second time half a side lower. */
static pel_shape gains_shape(size_t side, pel_shape domain)
{
    return pel_spectrum_shape((pel_shape){2 * (pel_ceil_div(domain.w, side / 2) + 1),
                                          pel_ceil_div(domain.h + side / 2, side), side, side});
}

static ptrdiff_t top_of(size_t column, size_t side)
{
    return column % 2 ? 0 : -(ptrdiff_t)side / 2;
}

static ptrdiff_t left_of(size_t column, size_t side)
{
    return ((ptrdiff_t)(column / 2) - 1) * (ptrdiff_t)side / 2;
}

static float sine(size_t i, size_t side)
{
    return sinf((float)M_PI * ((float)i + 0.5F) / (float)side);
}

/* |H|^2 of each kernel, in the mean over its planes. */
static pel_vec gains_of_kernels(pel_vec kernels, size_t side)
{
    const pel_vec gains =
        pel_vec_shaped(kernels, pel_spectrum_shape((pel_shape){1, kernels.shape.n, side, side}));
    pel_vec_fill(gains, 0);
    const pel_mark mark = pel_run_mark(kernels.run);
    for (size_t i = 0; i < pel_vec_planes(kernels); i++) {
        const pel_vec own = pel_transfer_function(pel_vec_plane(kernels, i), side, side),
                      mean = pel_vec_plane(gains, i / kernels.shape.c);
        pel_squared_magnitude(own, own);
        pel_vec_combine(mean, 1, mean, 1 / (double)kernels.shape.c, own);
        pel_run_release(kernels.run, mark);
    }
    return gains;
}

typedef struct survey {
    const pel_blur_field *field;
    pel_shape frame;
    pel_vec of_kernels;
    float *shares;
} survey;

static size_t within(ptrdiff_t i, size_t side)
{
    return i < 0 ? 0 : pel_min((size_t)i, side - 1);
}

/* The kernels' gains, each by its share of the window that starts at (top, left) of the frame. */
static void mean_gain(pel_vec gain, const survey *s, ptrdiff_t top, ptrdiff_t left)
{
    const size_t count = s->field->kernels.shape.n, step = gain.shape.h / SAMPLES;
    memset(s->shares, 0, count * sizeof *s->shares);
    float sharp = 0, squares[SAMPLES];
    for (size_t i = 0; i < SAMPLES; i++)
        squares[i] = 2 * powf(sine(i, SAMPLES), 2) / SAMPLES;
    for (size_t y = 0; y < SAMPLES; y++) {
        for (size_t x = 0; x < SAMPLES; x++) {
            const pel_mix mix =
                pel_field_mix(s->field, within(top + (ptrdiff_t)(y * step + step / 2), s->frame.h),
                              within(left + (ptrdiff_t)(x * step + step / 2), s->frame.w));
            for (size_t i = 0; i < PEL_MIXED; i++)
                s->shares[mix.kernel[i]] += squares[y] * squares[x] * mix.weight[i];
            sharp += squares[y] * squares[x] * (1 - mix.cover) * (1 - mix.cover);
        }
    }
    /* A sharp speck has the full gain, however little of the window it fills. */
    pel_vec_fill(gain, LEAST_GAIN + sqrtf(sharp));
    for (size_t k = 0; k < count; k++)
        if (s->shares[k] > 0)
            pel_vec_combine(gain, 1, gain, s->shares[k], pel_vec_plane(s->of_kernels, k));
}

pel_local_gain pel_local_gain_of(pel_run *run, const pel_blur_field *field, pel_shape domain, pel_shape frame,
                                 size_t top, size_t left)
{
    const size_t side = window_side(field);
    const pel_vec gains = pel_vec_host(run, gains_shape(side, domain));
    const pel_vec window = pel_vec_host(run, (pel_shape){1, 1, side, side});
    for (size_t i = 0; i < side * side && window.data; i++)
        window.data[i] = sine(i / side, side) * sine(i % side, side);

    const pel_mark mark = pel_run_mark(run);
    const survey s = {field, frame, gains_of_kernels(field->kernels, side),
                      pel_run_alloc(run, field->kernels.shape.n, sizeof(float))};
    for (size_t i = 0; i < pel_vec_planes(gains) && pel_run_poll(run); i++) {
        const size_t column = i / gains.shape.c, row = i % gains.shape.c;
        mean_gain(pel_vec_plane(gains, i), &s,
                  top_of(column, side) + (ptrdiff_t)(row * side) - (ptrdiff_t)top,
                  left_of(column, side) - (ptrdiff_t)left);
    }
    pel_run_release(run, mark);
    return (pel_local_gain){pel_vec_on_device(gains), pel_vec_on_device(window), 1,
                            field->cover.data != NULL};
}

/* A strip of the picture, one window wide, lies in memory as a batch of windows does. */
void pel_local_gain_invert(const pel_local_gain *local, pel_vec out, pel_vec in, double lambda)
{
    const size_t side = local->window.shape.h, rows = local->gains.shape.c, columns = local->gains.shape.n;
    const pel_mark mark = pel_run_mark(out.run);
    const pel_vec windows = pel_vec_shaped(out, (pel_shape){1, rows, side, side});
    const pel_vec spectra = pel_vec_shaped(out, pel_spectrum_shape(windows.shape));
    pel_vec strip = windows;
    strip.shape = (pel_shape){1, 1, rows * side, side};
    pel_vec_fill(out, 0);
    for (size_t i = 0; i < pel_vec_planes(out) * columns && pel_run_poll(out.run); i++) {
        const size_t column = i % columns;
        const ptrdiff_t top = top_of(column, side), left = left_of(column, side);
        pel_vec_window(strip, pel_vec_plane(in, i / columns), top, left, PEL_EDGE_ZERO);
        pel_vec_multiply(windows, windows, local->window);
        pel_vec_fft(spectra, windows);
        PEL_MAP(spectra, QUOTIENT, .a = spectra, .b = pel_vec_item(local->gains, column), .p = local->factor,
                .q = lambda);
        pel_vec_ifft(windows, spectra);
        pel_vec_multiply(windows, windows, local->window);
        pel_vec_fold(pel_vec_plane(out, i / columns), strip, top, left, PEL_EDGE_ZERO);
    }
    pel_run_release(out.run, mark);
}

double pel_local_gain_floats(const pel_blur_field *field, pel_shape domain)
{
    const size_t side = window_side(field);
    return (double)(pel_shape_size(gains_shape(side, domain)) + field->kernels.shape.n * side * side);
}
