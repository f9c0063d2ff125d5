#include "estimate/photons.h"

#include "base/filter.h"
#include "estimate/points/points.h"
#include "operators/operators.h"

/* Added to every count, so that the root of a count of 0 still has noise like any other (Anscombe 1948). */
static const double ANSCOMBE = 0.375;

/* The prior learned from photographs, which have texture where a cell has none. Overstating the noise by this
 * factor keeps it from finding any. */
static const double CAUTION = 1.3;

/* The variance is gain (value - offset) + read_noise^2. A picture shows only the slope of that line and where
 * it meets zero, so with neither offset nor read noise given, one of them is taken to be 0. */
static void complete_settings(pel_job *job, const pel_noise *noise)
{
    pel_photons *p = &job->problem->photons;
    const double half = (job->problem->white - job->problem->black) / 2, middle = job->problem->black + half;
    const bool complete = !isnan(p->gain + p->offset + p->read_noise);
    if (isnan(p->gain) && noise->slope == 0)
        pel_run_blame(&job->run, "gain", PEL_ERR_ARGUMENT,
                      "the picture's noise does not show its gain; please state that too");
    p->gain = isnan(p->gain) ? noise->slope * half : p->gain;

    /* The line of that slope through the darkest parts. A picture too small or too riddled to show them is
     * taken to have no offset. */
    double silent = middle + half * noise->dark_value - half * half * noise->dark_variance / p->gain;
    if (isnan(silent))
        silent = !isnan(p->offset)      ? p->offset
                 : isnan(p->read_noise) ? 0
                                        : -p->read_noise * p->read_noise / p->gain;
    if (isnan(p->offset) && !isnan(p->read_noise))
        p->offset = silent + p->read_noise * p->read_noise / p->gain;
    if (isnan(p->offset)) {
        /* No result lies below the offset. Where the background may have been subtracted, 0 is no such floor.
         */
        const double lowest = middle + half * (noise->dark_value - 2 * sqrt(noise->dark_variance));
        p->offset = lowest < 0 ? silent : fmax(silent, 0);
    }
    if (isnan(p->read_noise))
        p->read_noise = sqrt(fmax(p->offset - silent, 0) * p->gain);
    if (!complete)
        pel_note(job, "noise: of photons, with gain %.3g, offset %.4g and read noise %.3g", p->gain,
                 p->offset, p->read_noise);
}

static double smoothed_peak(pel_vec counts)
{
    const pel_mark mark = pel_run_mark(counts.run);
    const pel_vec smooth = pel_vec_like(counts);
    pel_vec_box_mean(smooth, counts, 1);
    float peak = 1;
    for (size_t i = 0; i < pel_vec_size(smooth) && pel_run_ok(counts.run); i++)
        peak = smooth.data[i] > peak ? smooth.data[i] : peak;
    pel_run_release(counts.run, mark);
    return peak;
}

/* How many times the measured peak is to be white, so that the sharpened picture stays in the prior's range.
 * If blurring once more leaves the share d of the peak, a Gaussian spot was d / (2 d - 1) times as high
 * before the first blur. The square of that also allows for brighter spots that were narrower. */
static double headroom(pel_job *job, pel_vec counts, double peak)
{
    const double most = 30;
    if (!job->plan.kernel.data || job->plan.known.data)
        return 1;
    const pel_mark mark = pel_run_mark(&job->run);
    const pel_vec blurred = pel_vec_like(counts);
    pel_convolve(blurred, counts, job->plan.kernel, PEL_BOUNDARY_MIRROR);
    const double d = smoothed_peak(blurred) / peak;
    pel_run_release(&job->run, mark);
    return d > 0.5 ? fmin(pow(d / (2 * d - 1), 2), most) : most;
}

void pel_count_photons(pel_job *job, const pel_noise *noise)
{
    complete_settings(job, noise);
    const pel_problem *p = job->problem;
    pel_plan *plan = &job->plan;
    plan->kind = PEL_LIKELIHOOD_PHOTON;
    plan->photons = pel_scaled_photons(p);
    const double photon = plan->photons.gain;
    const double dark = ANSCOMBE + pow(p->photons.read_noise / p->photons.gain, 2);
    const double zero = plan->photons.offset - dark * photon;

    pel_separate_points(job, (pel_variance_line){dark * photon * photon, photon, plan->photons.offset});

    const pel_vec counts = job->plan.y;
    PEL_MAP(counts, RESCALE, .a = counts, .p = zero, .q = 1 / photon);
    const double peak = smoothed_peak(counts), top = peak * headroom(job, counts, peak);
    PEL_MAP(job->plan.y, COUNT_TO_ROOT, .a = counts, .p = 1 / top);
    if (job->plan.known.data)
        pel_vec_multiply(job->plan.y, job->plan.y, job->plan.known);
    plan->counts = (pel_counts){zero, top * photon, dark / top, .pointed = top > 5 * peak};
    plan->sigma = CAUTION * exp(plan->misfit) / sqrt(top);
}
