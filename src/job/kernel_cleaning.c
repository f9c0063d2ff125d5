/* Kernels as people have them: pictures of a bead or a streak, tables, arrays laid out for an FFT. */
#include "base/image.h"
#include "base/quantile.h"
#include "job/kernel.h"
#include "job/measured_psf.h"
#include "operators/convolution.h"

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
    const pel_vec all = pel_vec_host(run, pel_image_shape(given));
    pel_vec_from_pixels(all, given->data, given->channels);
    if (!isfinite(pel_vec_norm(all)))
        pel_run_blame(run, "blur", PEL_ERR_ARGUMENT, "the kernel has values that are NaN or infinite");
    pel_vec kernel = all;
    kernel.shape.c = own;
    if (given->alpha && pel_vec_norm(kernel) == 0) /* Black ink on a clear sheet. */
        pel_vec_fill(kernel, 1);
    if (given->alpha)
        pel_vec_multiply(kernel, kernel, pel_vec_channel(all, own));

    const pel_vec first = pel_vec_channel(kernel, 0);
    const size_t bytes = pel_vec_size(first) * sizeof(float);
    if (!pel_run_ok(run) || !memcmp(first.data, first.data + pel_vec_size(first), (own - 1) * bytes))
        return first;
    if (own == colours)
        return kernel;
    if (own != 3 || given->slices > 1)
        pel_run_blame(run, "blur", PEL_ERR_SHAPE, "the kernel has %zu channels but the image has %zu", own,
                      colours);
    else
        pel_vec_combine3(first, 1, first, 1, pel_vec_channel(kernel, 1), 1, pel_vec_channel(kernel, 2));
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

typedef enum axis { SLICES, ROWS, COLUMNS } axis;

static profile profile_of(pel_vec kernel, axis along)
{
    const size_t sides[] = {pel_shape_slices(kernel.shape), kernel.shape.h, kernel.shape.w},
                 side = sides[along];
    double *mass = pel_run_alloc(kernel.run, side, sizeof *mass), total = 0, peak = 0;
    profile p = {.core_first = PTRDIFF_MAX};
    if (!mass)
        return p;
    for (size_t row = 0; row < pel_vec_planes(kernel) * kernel.shape.h; row++)
        for (size_t x = 0; x < kernel.shape.w; x++)
            mass[along == COLUMNS ? x
                 : along == ROWS  ? row % side
                                  : row / kernel.shape.h % side] += fabsf(at(kernel, row, x));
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
    return profile_of(power, ROWS).variance + profile_of(power, COLUMNS).variance;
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
    const pel_corner middle = pel_kernel_centre(kernel.shape);
    pel_vec_box(rolled, kernel, (pel_corner){-middle.front, -middle.top, -middle.left}, PEL_EDGE_PERIODIC);

    if (!(spread_of(rolled) < 0.25 * spread_of(kernel)))
        return kernel;
    pel_note(job, "kernel: was centred on its corner; moved to its middle");
    return rolled;
}

/* A kernel whose core does not even cover its centre was cut out carelessly, and would only move the picture.
 * Any other stays where it is, since its offset may be part of the measurement. */
static pel_vec centre(pel_job *job, pel_vec kernel)
{
    const profile rows = profile_of(kernel, ROWS), columns = profile_of(kernel, COLUMNS);
    if (!pel_run_ok(&job->run))
        return kernel;
    if (rows.core_first > 0 || rows.core_last < 0 || columns.core_first > 0 || columns.core_last < 0) {
        const ptrdiff_t down = lround(rows.mean), right = lround(columns.mean);
        pel_note(job,
                 "kernel: was off centre by %td columns and %td rows; centred it, so that the picture is not "
                 "shifted",
                 right, down);
        return pel_cut_kernel(kernel, (pel_corner){0, down, right},
                              (pel_corner){0, rows.reach + labs(down), columns.reach + labs(right)});
    }
    if (hypot(rows.mean, columns.mean) >= 1)
        pel_note(job,
                 "kernel: off centre by %.1f columns and %.1f rows; used as given, so the result is shifted "
                 "against the input by as much",
                 columns.mean, rows.mean);
    return kernel;
}

pel_vec pel_trim_to_job(pel_job *job, pel_vec kernel)
{
    pel_corner reach = {profile_of(kernel, SLICES).reach, profile_of(kernel, ROWS).reach,
                        profile_of(kernel, COLUMNS).reach};
    if (job->input->slices > 1)
        reach = pel_reach_within(reach, pel_job_shape(job));
    if (2 * reach.front >= PEL_MAX_KERNEL_SIDE || 2 * reach.top >= PEL_MAX_KERNEL_SIDE ||
        2 * reach.left >= PEL_MAX_KERNEL_SIDE)
        pel_run_blame(&job->run, "blur", PEL_ERR_LIMIT,
                      "a %zux%zu kernel is past the limit of %d pixels across", kernel.shape.w,
                      kernel.shape.h, PEL_MAX_KERNEL_SIDE);
    const pel_vec kept = pel_cut_kernel(kernel, (pel_corner){0}, reach);
    if (job->input->slices > 1)
        pel_scale_to_unit_sums(kept);
    return kept;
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
        pel_remove_kernel_background(job, pel_vec_channel(kernel, i), given->depth != PEL_DEPTH_FLOAT);
        normalise(job, pel_vec_channel(kernel, i));
    }
    return pel_trim_to_job(job, given->slices > 1 ? pel_fit_measured_psf(job, kernel) : centre(job, kernel));
}
