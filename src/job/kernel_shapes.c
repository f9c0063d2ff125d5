/* Kernels from formulas. */
#include "job/kernel.h"
#include "job/optics.h"
#include "operators/shake.h"

/* The share of the pixel at (x, y) that lies within `radius` of the origin, by 64 chords. */
static double disk_share(double x, double y, double radius)
{
    enum { CHORDS = 64 };
    if (fabs(hypot(x, y) - radius) > M_SQRT1_2 || radius < 0.5)
        return hypot(x, y) < radius;
    double share = 0;
    for (int i = 0; i < CHORDS; i++) {
        const double height = y - 0.5 + (i + 0.5) / CHORDS,
                     half = sqrt(fmax(radius * radius - height * height, 0));
        share += fmax(fmin(x + 0.5, half) - fmax(x - 0.5, -half), 0) / CHORDS;
    }
    return share;
}

/* A stroke one pixel wide with soft edges. A horizontal one of odd length is that many equal taps. */
static double line_share(double x, double y, double length, double degrees)
{
    const double angle = degrees * M_PI / 180; /* Rows run downwards, so anticlockwise is towards -y. */
    const double along = x * cos(angle) - y * sin(angle), across = x * sin(angle) + y * cos(angle);
    return fmax(1 - fabs(across), 0) * fmin(fmax(length / 2 + 0.5 - fabs(along), 0), 1);
}

static double tap(const pel_blur *blur, double x, double y)
{
    if (blur->kind == PEL_BLUR_GAUSSIAN)
        return exp(-pow(hypot(x, y) / blur->size, 2) / 2);
    return blur->kind == PEL_BLUR_DISK ? disk_share(x, y, blur->size)
                                       : line_share(x, y, blur->size, blur->angle);
}

/* A Gaussian stops at four standard deviations, as in the paper's tasks. */
static double reach(const pel_blur *blur)
{
    if (blur->kind == PEL_BLUR_GAUSSIAN)
        return floor(4 * blur->size + 0.5);
    return blur->kind == PEL_BLUR_DISK ? ceil(blur->size - 0.5) : ceil(blur->size / 2);
}

static size_t within_limits(double side)
{
    return (size_t)fmin(fmax(side, 1), PEL_MAX_KERNEL_SIDE);
}

pel_rect pel_kernel_extent(const pel_blur *blur)
{
    if (blur->kind == PEL_BLUR_KERNEL)
        return (pel_rect){0, 0, within_limits((double)blur->kernel.width),
                          within_limits((double)blur->kernel.height)};
    if (pel_blur_is_optical(blur))
        return (pel_rect){0, 0, 2 * PEL_OPTICS_REACH + 1, 2 * PEL_OPTICS_REACH + 1};
    const size_t side = blur->kind == PEL_BLUR_SHAKE ? PEL_SHAKE_SIDE : within_limits(2 * reach(blur) + 1);
    return (pel_rect){0, 0, side, side};
}

pel_vec pel_shaped_kernel(pel_run *run, const pel_blur *blur)
{
    const double radius = reach(blur);
    if (!(blur->size > 0) || !isfinite(blur->angle))
        pel_run_blame(run, "blur", PEL_ERR_ARGUMENT, "the blur needs a size above 0 and a finite angle");
    if (2 * radius + 1 > PEL_MAX_KERNEL_SIDE)
        pel_run_blame(run, "blur", PEL_ERR_LIMIT, "a blur of size %g is past the limit of %d pixels across",
                      blur->size, PEL_MAX_KERNEL_SIDE);
    const size_t side = pel_run_ok(run) ? 2 * (size_t)radius + 1 : 1;
    const pel_vec kernel = pel_vec_host(run, (pel_shape){1, 1, side, side});
    double sum = 0;
    for (size_t y = 0; y < side && kernel.data; y++)
        for (size_t x = 0; x < side; x++)
            sum += kernel.data[y * side + x] = (float)tap(blur, (double)x - radius, (double)y - radius);
    pel_vec_scale(kernel, 1 / sum, kernel);
    return kernel;
}

void pel_job_take_kernel(pel_job *job)
{
    const pel_blur *blur = &job->problem->blur;
    if (blur->kind == PEL_BLUR_NONE || !pel_run_ok(&job->run))
        return;
    if (blur->kind == PEL_BLUR_KERNEL)
        job->plan.kernel = pel_clean_kernel(job, &blur->kernel, job->input->channels - job->input->alpha);
    else if (pel_blur_is_optical(blur))
        job->plan.kernel = pel_trim_to_job(job, pel_optical_kernel(job));
    else if (blur->kind == PEL_BLUR_SHAKE)
        job->plan.kernel = pel_shake_kernel(&job->run, job->run.seed);
    else
        job->plan.kernel = pel_shaped_kernel(&job->run, blur);
    pel_image_free(&job->result->kernel);
    pel_job_export_floats(job, &job->result->kernel, job->plan.kernel);
}
