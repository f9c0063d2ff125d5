/* The size of the residual alone misses nearly every wrong kernel, because the sampler fits whatever
 * frequencies the kernel passes. What it cannot fit stands out in the residual's spectrum, where the kernel
 * is weak. */
#include "restore/verdict.h"

#include "base/quantile.h"
#include "estimate/noise.h"
#include "estimate/periodogram.h"
#include "operators/operators.h"

#include <stdio.h>

/* On [-1, 1]: what the prior's last call takes away, and so leaves in the residual, even without noise. */
static const double PRIOR_SMOOTHING = 0.005;

const char *pel_verdict_name(pel_verdict verdict)
{
    static const char *const names[] = {"ok", "wrong-kernel", "noisier", "cleaner"};
    return (size_t)verdict < PEL_COUNT(names) ? names[verdict] : "";
}

/* A quantile of the spectrum's means over squares of side 2 radius + 1. */
static double local_power(pel_vec power, size_t radius, double share)
{
    const pel_mark mark = pel_run_mark(power.run);
    const pel_vec wrapped = pel_vec_resized(power, power.shape.h + 2 * radius, power.shape.w + 2 * radius);
    pel_vec_window(wrapped, power, -(ptrdiff_t)radius, -(ptrdiff_t)radius, PEL_EDGE_PERIODIC);
    const pel_vec taps = pel_vec_resized(power, 1, 2 * radius + 1), means = pel_vec_like(power);
    pel_vec_fill(taps, 1 / (double)taps.shape.w);
    pel_vec_decimate(means, wrapped, taps, 1);
    const double value = pel_run_ok(power.run) ? pel_quantile(means.data, pel_vec_size(means), share) : 0;
    pel_run_release(power.run, mark);
    return value;
}

/* The most that pure noise reaches, relative to its variance, in the mean over such a square. */
static double chance_limit(size_t radius, double count)
{
    const double values = count * pow(2 * (double)radius + 1, 2) / 2;
    return pow(1 + 4.2 / (3 * sqrt(values)), 3); /* Wilson and Hilferty's form of the chi-squared tail. */
}

/* What is left at frequencies that the kernel passes well is no fault of the kernel's. It comes from the
 * prior, from noise clipped at black or white, or from a tone curve that is not quite the one that
 * we undo. */
static void forget_passed(pel_vec power, pel_vec kernel, size_t scale)
{
    const size_t h = power.shape.h, w = power.shape.w;
    const pel_vec gain = pel_transfer_function(pel_vec_plane(kernel, 0), scale * h, scale * w);
    pel_squared_magnitude(gain, gain);
    for (size_t y = 0; y < h && pel_run_ok(power.run); y++) {
        const float *row = gain.data + (2 * y < h ? y : y + (scale - 1) * h) * gain.shape.w;
        for (size_t x = 0; x <= w / 2; x++)
            if (row[2 * x] > 0.1F)
                power.data[y * w + x] = power.data[(h - y) % h * w + (w - x) % w] = 0;
    }
}

/* The residual's power, in units of the assumed noise's. */
typedef struct leftover {
    double typical;
    double surplus; /* The same, over what an honest restoration leaves. */
    double excess;  /* Its strongest part, over what chance and an honest restoration could leave there. */
} leftover;

/* The strongest part of a spectrum that the kernel does not pass, over what chance could put there for noise
 * of variance 1. */
static double strongest_part(const pel_restoration *r, pel_periodogram p)
{
    const pel_plan *plan = &r->job.plan;
    if (plan->kernel.data)
        forget_passed(p.power, plan->kernel, plan->scale);
    const double broad = local_power(p.power, 5, 1) / fmax(1.05 * chance_limit(5, p.count), 1.55);
    const double narrow = local_power(p.power, 2, 1) / fmax(1.05 * chance_limit(2, p.count), 2.3);
    return fmax(broad, narrow);
}

static pel_periodogram spectrum_of(pel_vec residual)
{
    return pel_periodogram_of(residual, 256, 4, 0.1);
}

/* decode(y) - decode(y - residual). In stored values, the curve would spread an error of the restoration over
 * the frequencies that the blur erased. In light, only a wrong kernel reaches them. */
static pel_vec in_light(const pel_restoration *r, pel_vec residual)
{
    const pel_vec light = pel_vec_like(residual);
    PEL_MAP(light, LIGHT_DIFFERENCE, .a = r->posterior.likelihood->y, .b = residual);
    return light;
}

static leftover measure(const pel_restoration *r, pel_vec residual)
{
    const pel_plan *plan = &r->job.plan;
    const pel_mark mark = pel_run_mark(residual.run);
    const pel_vec weights = r->posterior.likelihood->weights;
    const double measured = weights.data ? pel_vec_dot(weights, weights) / (double)pel_vec_size(weights) : 1;
    pel_periodogram p = spectrum_of(residual);
    double median = local_power(p.power, 5, 0.5);
    const double typical = median / (plan->sigma * plan->sigma * measured);
    if (plan->light == PEL_LIGHT_LINEAR) {
        p = spectrum_of(in_light(r, residual));
        median = local_power(p.power, 5, 0.5);
    }
    const double allowed = hypot(1, pow(PRIOR_SMOOTHING / plan->sigma, 2)); /* About the larger of the two. */
    const leftover left = {typical, typical / allowed,
                           median > 0 ? typical * strongest_part(r, p) / (median * allowed) : 0};
    pel_run_release(residual.run, mark);
    return left;
}

/* Under a blur, too low a stated noise leaves a raised floor with a mild excess, where a wrong kernel leaves
 * a floor as stated and a few strong peaks. Without one, noise passes for detail and hardly shows in the
 * residual, so the input itself is asked. Fine detail adds to its answer, most of all in a reduced picture.
 */
static bool understated(const pel_restoration *r, leftover left)
{
    const pel_plan *plan = &r->job.plan;
    if (plan->kernel.data)
        return left.surplus > 1.1 && left.excess > 1 && left.excess < 4 * left.surplus;
    const double detail = 2 * (plan->scale > 1 ? 0.02 : 0.003);
    return pel_estimate_noise(plan->y, plan->known).white > 1.3 * plan->sigma + detail;
}

static void conclude(pel_result *result, pel_verdict verdict, const char *advice)
{
    result->verdict = verdict;
    snprintf(result->advice, sizeof result->advice, "%s", advice);
}

/* The residual of the caller's operator has no spectrum to look at, only a size. A sampler fits part of the
 * noise, so one that is too small means nothing. */
static void judge_by_size(pel_restoration *r, pel_vec residual)
{
    const pel_plan *plan = &r->job.plan;
    pel_result *result = r->job.result;
    const double count = (double)pel_vec_size(residual), seen = pel_vec_norm(residual) / sqrt(count);

    const bool too_large = seen > hypot(plan->sigma * (1.15 + 3 / sqrt(count)), PRIOR_SMOOTHING);
    result->verdict = too_large ? PEL_VERDICT_NOISIER : PEL_VERDICT_OK;
    snprintf(
        result->advice, sizeof result->advice, "The result leaves %.2g unexplained, for a noise of %.2g.%s",
        seen * plan->unit, plan->sigma * plan->unit,
        too_large ? " The measurement is noisier than stated, or the operator is not the one that made it."
                  : "");
}

void pel_restoration_judge(pel_restoration *r, pel_vec residual)
{
    const pel_plan *plan = &r->job.plan;
    if (plan->kind == PEL_LIKELIHOOD_CUSTOM) {
        judge_by_size(r, residual);
        return;
    }
    pel_result *result = r->job.result;
    if (plan->sigma == 0 || residual.shape.h < 16 || residual.shape.w < 16) {
        conclude(result, PEL_VERDICT_OK,
                 "Not checked: there is no noise, or too little of a picture, to check against.");
        return;
    }
    const pel_problem *given = &r->job.options->problem;
    const bool blurred = plan->kernel.data != NULL,
               stated = !isnan(given->noise) || !isnan(given->photons.gain);
    const bool raised = plan->kind != PEL_LIKELIHOOD_PHOTON && plan->sigma > 2 * given->noise;
    const leftover left = measure(r, residual);
    /* Correlated noise, rounding alone, and what linear light and highlights leave behind, have spectra of
     * their own. */
    const bool rounded = plan->sigma < 1.5 * pel_job_rounding(&r->job);
    const double tolerated =
        plan->inexact || rounded || plan->light == PEL_LIGHT_LINEAR || plan->kind == PEL_LIKELIHOOD_CLIPPED
            ? 2.5
            : 1;

    if (r->findings.no_blur)
        conclude(result, PEL_VERDICT_KERNEL,
                 "No blur of this shape was found, so little was sharpened. Try disk:auto for bad focus, "
                 "line:auto "
                 "for a straight smear, or the kernel itself for a shake.");
    else if (stated && understated(r, left))
        conclude(result, PEL_VERDICT_NOISIER,
                 "The picture is noisier than stated, so noise may have been sharpened. State more noise, or "
                 "leave it to be estimated.");
    else if (blurred && (r->findings.misfit || left.excess > tolerated))
        conclude(result, PEL_VERDICT_KERNEL,
                 stated
                     ? "The picture has detail that this blur would have erased: the kernel is too wide or "
                       "turned, or there is more noise than stated. Try a smaller or rotated kernel, or "
                       "leave the noise to be estimated."
                     : "The picture has detail that this blur would have erased, so the kernel is too wide, "
                       "turned or inexact, or a strong tone curve was applied after the blur. Try a smaller "
                       "or rotated kernel, or have its size fitted with auto.");
    else if (stated && blurred && given->scale == 1 && !raised && left.typical < 0.25)
        conclude(result, PEL_VERDICT_CLEANER,
                 "The picture is cleaner than stated, so the result may be softer than it need be. Leave the "
                 "noise to be estimated.");
    else
        conclude(result, PEL_VERDICT_OK,
                 "The settings fit the picture: what the result leaves unexplained looks like noise.");
}
