/* Kernels as people have them: pictures of a bead or a streak, tables, arrays laid out for an FFT. */
#include "base/memory.h"
#include "base/quantile.h"
#include "job/kernel.h"

#include <stdlib.h>

static float at(pel_vec plane, size_t y, size_t x)
{
    return plane.data[y * plane.shape.w + x];
}

/* The kernel's colours times its opacity: one plane, unless the image has as many and they differ. */
static pel_vec read_kernel(pel_job *job, const pel_image *given, size_t colours)
{
    pel_run *run = &job->run;
    const size_t own = given->channels - given->alpha;
    const pel_vec all = pel_vec_host(run, (pel_shape){1, given->channels, given->height, given->width});
    pel_vec_from_pixels(all, given->data, given->channels);
    if (!isfinite(pel_vec_norm(all)))
        pel_run_blame(run, "blur", PEL_ERR_ARGUMENT, "the kernel has values that are NaN or infinite");
    pel_vec kernel = all;
    kernel.shape.c = own;
    if (given->alpha && pel_vec_norm(kernel) == 0) /* Black ink on a clear sheet. */
        pel_vec_fill(kernel, 1);
    if (given->alpha)
        pel_vec_multiply(kernel, kernel, pel_vec_plane(all, own));

    const pel_vec first = pel_vec_plane(kernel, 0);
    const size_t bytes = pel_vec_size(first) * sizeof(float);
    if (!pel_run_ok(run) || !memcmp(first.data, first.data + pel_vec_size(first), (own - 1) * bytes))
        return first;
    if (own == colours)
        return kernel;
    if (own != 3)
        pel_run_blame(run, "blur", PEL_ERR_SHAPE, "the kernel has %zu channels but the image has %zu", own,
                      colours);
    else
        pel_vec_combine3(first, 1, first, 1, pel_vec_plane(kernel, 1), 1, pel_vec_plane(kernel, 2));
    pel_note(job, "kernel: added its three colours together");
    return first;
}

static void normalise(pel_job *job, pel_vec plane)
{
    const double sum = pel_vec_mean(plane) * (double)pel_vec_size(plane), norm = pel_vec_norm(plane);
    if (norm == 0)
        pel_run_blame(&job->run, "blur", PEL_ERR_ARGUMENT, "the kernel is all zero");
    if (fabs(sum) < 0.01 * norm)
        pel_run_blame(&job->run, "blur", PEL_ERR_ARGUMENT,
                      "the kernel's values add up to zero, so it is not a blur");
    if (fabs(sum - 1) > 1e-4 &&
        job->problem->blur.kernel.depth == PEL_DEPTH_FLOAT) /* Integers never sum to 1. */
        pel_note(job, "kernel: divided by its sum, %.6g", sum);
    pel_vec_scale(plane, 1 / sum, plane);
}

/* The kernel's magnitude summed onto one axis, and what that shows. Places count from index side / 2. */
typedef struct profile {
    double mean, variance;
    ptrdiff_t core_first, core_last; /* Where it is above 5% of its peak. */
    ptrdiff_t reach;                 /* The farthest place that holds anything. */
} profile;

static profile profile_of(pel_vec kernel, bool of_rows)
{
    const size_t side = of_rows ? kernel.shape.h : kernel.shape.w;
    double *mass = pel_run_alloc(kernel.run, side, sizeof *mass), total = 0, peak = 0;
    profile p = {.core_first = PTRDIFF_MAX};
    if (!mass)
        return p;
    for (size_t row = 0; row < kernel.shape.c * kernel.shape.h; row++)
        for (size_t x = 0; x < kernel.shape.w; x++)
            mass[of_rows ? row % side : x] += fabsf(at(kernel, row, x));
    for (size_t i = 0; i < side; i++) {
        total += mass[i];
        peak = fmax(peak, mass[i]);
    }
    for (size_t i = 0; i < side; i++) {
        const ptrdiff_t place = (ptrdiff_t)i - (ptrdiff_t)(side / 2);
        p.mean += mass[i] / total * (double)place;
        p.variance += mass[i] / total * (double)(place * place);
        if (mass[i] > 1e-7 * peak && labs(place) > p.reach)
            p.reach = labs(place);
        if (mass[i] > 0.05 * peak) {
            p.core_first = p.core_first < place ? p.core_first : place;
            p.core_last = place;
        }
    }
    p.variance -= p.mean * p.mean;
    return p;
}

/* How far the kernel's power spreads, whatever its background. */
static double spread_of(pel_vec kernel)
{
    const pel_vec power = pel_vec_clone(kernel);
    if (!power.data)
        return 0;
    PEL_MAP(power, AFFINE, .a = kernel, .p = 1, .q = -pel_quantile(power.data, pel_vec_size(power), 0.5));
    pel_vec_multiply(power, power, power);
    return profile_of(power, true).variance + profile_of(power, false).variance;
}

/* Whether nothing crosses the middle row or the middle column, but noise on a level. */
static bool is_cut_in_four(pel_vec kernel)
{
    const size_t h = kernel.shape.h, w = kernel.shape.w;
    float *cross = pel_run_alloc(kernel.run, h + w, sizeof *cross);
    if (!cross)
        return false;
    for (size_t i = 0; i < h + w; i++)
        cross[i] = i < h ? at(kernel, i, w / 2) : at(kernel, h / 2, i - h);
    const float level = pel_quantile(cross, h + w, 0.5), noise = level - pel_quantile(cross, h + w, 0.16);
    float highest = level;
    for (size_t i = 0; i < h + w; i++)
        highest = fmaxf(highest, cross[i]);
    return highest - level <= 0.01F * (at(kernel, 0, 0) - level) + 5 * noise;
}

/* A disk that fills its square would also look compact once rolled, but it has empty corners. So would a
 * diagonal swing that lingers at its ends, but it has just two corners, and joins them through the middle. */
static bool may_wrap_around(pel_vec kernel)
{
    if (!pel_run_ok(kernel.run))
        return false;
    const size_t h = kernel.shape.h, w = kernel.shape.w;
    const float middle = at(kernel, h / 2, w / 2);
    return at(kernel, 0, 0) > middle &&
           (fminf(at(kernel, 0, w - 1), at(kernel, h - 1, 0)) > middle || is_cut_in_four(kernel));
}

/* A kernel laid out for an FFT has its centre at index 0 and wraps around, so it is far more compact once
 * rolled. */
static pel_vec unwrap(pel_job *job, pel_vec kernel)
{
    if (pel_vec_size(kernel) < 25 || !may_wrap_around(kernel))
        return kernel;
    const pel_vec rolled = pel_vec_like(kernel);
    pel_vec_window(rolled, kernel, -(ptrdiff_t)(kernel.shape.h / 2), -(ptrdiff_t)(kernel.shape.w / 2),
                   PEL_EDGE_PERIODIC);

    if (!(spread_of(rolled) < 0.25 * spread_of(kernel)))
        return kernel;
    pel_note(job, "kernel: was centred on its corner; moved to its middle");
    return rolled;
}

/* The part within so many rows and columns of the place (down, right) from the centre. */
static pel_vec cut_around(pel_vec kernel, ptrdiff_t down, ptrdiff_t right, ptrdiff_t rows, ptrdiff_t columns)
{
    const pel_vec part = pel_vec_resized(kernel, 2 * (size_t)rows + 1, 2 * (size_t)columns + 1);
    pel_vec_window(part, kernel, (ptrdiff_t)(kernel.shape.h / 2) + down - rows,
                   (ptrdiff_t)(kernel.shape.w / 2) + right - columns, PEL_EDGE_ZERO);
    return part;
}

/* A kernel whose core does not even cover its centre was cut out carelessly, and would only move the picture.
 * Any other stays where it is, since its offset may be part of the measurement. */
static pel_vec centre(pel_job *job, pel_vec kernel)
{
    const profile rows = profile_of(kernel, true), columns = profile_of(kernel, false);
    if (!pel_run_ok(&job->run))
        return kernel;
    if (rows.core_first > 0 || rows.core_last < 0 || columns.core_first > 0 || columns.core_last < 0) {
        const ptrdiff_t down = lround(rows.mean), right = lround(columns.mean);
        pel_note(job,
                 "kernel: was off centre by %td columns and %td rows; centred it, so that the picture is not "
                 "shifted",
                 right, down);
        return cut_around(kernel, down, right, rows.reach + labs(down), columns.reach + labs(right));
    }
    if (hypot(rows.mean, columns.mean) >= 1)
        pel_note(job,
                 "kernel: off centre by %.1f columns and %.1f rows; used as given, so the result is shifted "
                 "against the input by as much",
                 columns.mean, rows.mean);
    return kernel;
}

static pel_vec trim(pel_job *job, pel_vec kernel)
{
    const ptrdiff_t rows = profile_of(kernel, true).reach, columns = profile_of(kernel, false).reach;
    if (2 * rows + 1 > PEL_MAX_KERNEL_SIDE || 2 * columns + 1 > PEL_MAX_KERNEL_SIDE)
        pel_run_blame(&job->run, "blur", PEL_ERR_LIMIT,
                      "a %zux%zu kernel is past the limit of %d pixels across", kernel.shape.w,
                      kernel.shape.h, PEL_MAX_KERNEL_SIDE);
    return cut_around(kernel, 0, 0, rows, columns);
}

pel_vec pel_clean_kernel(pel_job *job, const pel_image *given, size_t colours)
{
    if (!given->data || !given->height || !given->width || given->channels <= given->alpha) {
        pel_run_blame(&job->run, "blur", PEL_ERR_SHAPE, "the kernel is empty");
        return (pel_vec){0};
    }
    if (given->height > job->input->height && given->width > job->input->width &&
        given->depth != PEL_DEPTH_FLOAT)
        pel_note(job, "kernel: is a larger picture than the input; are the two swapped?");
    const pel_vec kernel = unwrap(job, read_kernel(job, given, colours));
    for (size_t i = 0; i < kernel.shape.c; i++) {
        pel_remove_kernel_background(job, pel_vec_plane(kernel, i), given->depth != PEL_DEPTH_FLOAT);
        normalise(job, pel_vec_plane(kernel, i));
    }
    return trim(job, centre(job, kernel));
}
