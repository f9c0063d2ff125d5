#include "estimate/photons.h"

#include "base/filter.h"
#include "base/sample.h"
#include "estimate/allowance.h"
#include "estimate/points/points.h"
#include "likelihood/fill.h"
#include "operators/operators.h"
#include "samplers/methods.h"

/* Photons that are added to every count, so that the root does not blow single ones up. Anscombe's 3/8 evens
 * the noise best, but leaves it so far from Gaussian in the dark that the prior keeps it. `bench/science.py
 * counts` scores this and the next. */
static const double PEDESTAL = 2;

/* What is left of that skew, and correlation too faint to be measured, pass for detail unless the noise is
 * overstated by this factor. */
static const double CAUTION = 1.25;

/* Even a pixel without light is taken to have this variance, in photons. */
static const double LEAST_VARIANCE = 0.05;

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
    const pel_vec smooth = pel_vec_like(pel_vec_channel(counts, 0));
    float peak = 1;
    for (size_t c = 0; c < counts.shape.c; c++) {
        pel_vec_box_mean(smooth, pel_vec_channel(counts, c), 1);
        for (size_t i = 0; i < pel_vec_size(smooth) && pel_run_ok(counts.run); i++)
            peak = smooth.data[i] > peak ? smooth.data[i] : peak;
    }
    pel_run_release(counts.run, mark);
    return peak;
}

/* How many times the measured peak is to be white, so that the sharpened picture stays in the prior's range.
 * If blurring once more leaves the share d of the peak, a Gaussian spot was d / (2 d - 1) times as high
 * before the first blur. The square of that also allows for brighter spots that were narrower. */
static double headroom(pel_job *job, pel_vec counts, double peak)
{
    const double most = 30;
    if (!job->plan.kernel.data)
        return 1;
    const pel_mark mark = pel_run_mark(&job->run);
    const pel_vec blurred = pel_vec_like(counts);
    pel_convolve(blurred, counts, job->plan.kernel, PEL_BOUNDARY_MIRROR);
    const double d = smoothed_peak(blurred) / peak;
    pel_run_release(&job->run, mark);
    return d > 0.5 ? fmin(pow(d / (2 * d - 1), 2), most) : most;
}

/* The pedestal has no noise, so the roots have the share 1 - pedestal / U of their usual variance. The
 * spectrum is that of `m`. */
static pel_noise_model noise_of_roots(pel_noise_model m, pel_vec counts, double dark, double top)
{
    const pel_mark mark = pel_run_mark(counts.run);
    const pel_vec shares = pel_vec_like(counts);
    pel_vec_box_mean(shares, counts, 2);
    PEL_MAP(shares, CLAMP, .a = shares, .p = fmax(dark, PEDESTAL + LEAST_VARIANCE), .q = INFINITY);
    const pel_sample sample = pel_sample_of(shares, (pel_vec){0});
    const double low = pel_sample_at(sample, 0.005), high = pel_sample_at(sample, 0.995);
    PEL_MAP(shares, INVERSE_ROOT, .a = shares);
    m.typical = sqrt((1 - PEDESTAL * pel_vec_dot(shares, shares) / (double)pel_vec_size(shares)) / top);
    m.low = 2 * sqrt(low / top) - 1;
    m.span = fmax(2 * sqrt(high / top) - 1 - m.low, 1e-6);
    for (size_t k = 0; k < PEL_KNOTS; k++) {
        const double root = (m.low + m.span * pow((double)k / (PEL_KNOTS - 1), 2) + 1) / 2;
        m.curve[0][k] = m.curve[1][k] = m.curve[2][k] = sqrt((1 - PEDESTAL / (top * root * root)) / top);
    }
    pel_run_release(counts.run, mark);
    return m;
}

void pel_take_roots(pel_job *job, const pel_noise_model *seen, double read_variance)
{
    pel_plan *plan = &job->plan;
    const double photon = plan->photons.gain, dark = PEDESTAL + read_variance;
    const double zero = plan->photons.offset - dark * photon;
    const pel_vec counts = plan->y;
    PEL_MAP(counts, RESCALE, .a = counts, .p = zero, .q = 1 / photon);
    if (plan->known.data) /* What is missing must not set the scale. */
        pel_fill_holes(counts, plan->known);
    const double peak = smoothed_peak(counts), top = peak * headroom(job, counts, peak);
    pel_run_trim(&job->run);
    plan->noise = noise_of_roots(*seen, counts, dark, top);
    PEL_MAP(plan->y, COUNT_TO_ROOT, .a = counts, .p = 1 / top);
    if (plan->known.data)
        pel_vec_multiply(plan->y, plan->y, plan->known);
    plan->counts = (pel_counts){zero, top * photon, dark / top, .pointed = top > 5 * peak};

    /* A solve takes the noise to be even and white, and so must be told of that in the bright parts, at the
     * frequencies that it sharpens. */
    const double coarser = pel_noise_equivalent(&plan->noise) / plan->noise.typical;
    plan->sigma = pel_plan_is_denoising(plan) ? plan->noise.typical : coarser / sqrt(top);
}

void pel_count_photons(pel_job *job, pel_findings *found)
{
    complete_settings(job, &found->noise);
    pel_plan *plan = &job->plan;
    plan->kind = PEL_LIKELIHOOD_PHOTON;
    plan->photons = pel_scaled_photons(job->problem);
    const double photon = plan->photons.gain, read_variance = pow(plan->photons.read_noise / photon, 2);

    /* Below a photon or so, least squares needs the variance of about half of one. */
    pel_separate_points(
        job, (pel_variance_line){(0.5 + read_variance) * photon * photon, photon, plan->photons.offset});
    pel_take_roots(job, found->stated ? &(pel_noise_model){0} : &found->noise.model, read_variance);
    found->noise.white = plan->sigma;
    plan->sigma *= exp(plan->misfit);
    if (plan->kernel.data && plan->scale == 1 && pel_is_fast(&job->options->sampling))
        pel_allow_for_misfit(job, found);
    plan->sigma *= CAUTION;
}
