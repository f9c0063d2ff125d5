#include "restore/verdict.h"

#include <stdarg.h>
#include <stdio.h>

/* A stated noise is wrong if the picture shows this many times more, or less, beyond all doubt. */
static const double UNDERSTATED = 1.3, OVERSTATED = 2;

/* On [-1, 1]: the grain of a picture that anyone would call clean. */
static const double OWN_GRAIN = 0.006;

/* A kernel is wrong, and not just inexact, if it leaves this many times the noise unexplained, and so much.
 */
static const double MISFIT_FACTOR = 1.6, MISFIT_LEVEL = 0.04;

/* And wrong in one place if that is so much worse than the rest. */
static const double LOCAL_FACTOR = 3;

const char *pel_verdict_name(pel_verdict verdict)
{
    static const char *const names[] = {"ok", "wrong-kernel", "noisier", "cleaner", "doubtful", "unchecked"};
    return (size_t)verdict < PEL_COUNT(names) ? names[verdict] : "";
}

PEL_PRINTF(3) static bool conclude(pel_restoration *r, pel_verdict verdict, const char *format, ...)
{
    pel_result *result = r->job.result;
    result->verdict = verdict;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result->advice, sizeof result->advice, format, arguments);
    va_end(arguments);
    return true;
}

static const char *place_of(double row, double column)
{
    static const char *const places[3][3] = {{"top left", "top", "top right"},
                                             {"left", "centre", "right"},
                                             {"bottom left", "bottom", "bottom right"}};
    return places[(int)fmin(3 * row, 2)][(int)fmin(3 * column, 2)];
}

/* Each of these concludes, and returns true, if it finds its fault. */

static bool noise_is_misstated(pel_restoration *r)
{
    const pel_plan *plan = &r->job.plan;
    const pel_noise *seen = &r->findings.noise;
    const double stated = 2 * r->job.options->problem.noise,
                 grain = OWN_GRAIN * exp(r->posterior.log_contrast);
    const double shown = plan->kernel.data ? seen->white : pel_noise_total(&seen->model);
    if (shown * exp(-seen->doubt) > hypot(UNDERSTATED * plan->sigma, grain) && !isnan(stated))
        return conclude(
            r, PEL_VERDICT_NOISIER,
            "The picture has a noise of about %.2g, more than the %.2g stated, so some remains or was "
            "sharpened. Leave the noise to be measured.",
            shown / 2, stated / 2);
    if (stated > hypot(OVERSTATED * seen->white * exp(seen->doubt), grain))
        return conclude(
            r, PEL_VERDICT_CLEANER,
            "The picture has a noise of about %.2g, less than the %.2g stated, so the result is softer "
            "than it need be. Leave the noise to be measured.",
            shown / 2, stated / 2);
    return false;
}

static const char *better_kernel(const pel_blur *given)
{
    return given->kind != PEL_BLUR_KERNEL && isnan(given->size)
               ? "The blur may differ across the picture: try a crop of the part that matters."
               : "Try a smaller or a turned kernel, or have the blur found with auto.";
}

/* An estimated noise has been raised to cover a mild misfit, which is then no fault. */
static bool kernel_is_wrong(pel_restoration *r, const pel_inspection *seen)
{
    const pel_plan *plan = &r->job.plan;
    const pel_misfit *misfit = &r->findings.misfit;
    const char *advice = better_kernel(&r->job.options->problem.blur);
    const double noise = plan->sigma * exp(-plan->misfit),
                 least = MISFIT_LEVEL * exp(r->posterior.log_contrast);
    const bool covered = !r->findings.stated && noise * exp(misfit->overall) < least;
    if (misfit->worst > misfit->overall + log(LOCAL_FACTOR) && noise * exp(misfit->worst) > 1.5 * least)
        return conclude(r, PEL_VERDICT_KERNEL,
                        "This blur does not match the picture near its %s, which may have ripples. %s",
                        place_of(misfit->row, misfit->column), advice);
    if ((misfit->overall > log(MISFIT_FACTOR) && !covered) || seen->leftover > 1)
        return conclude(r, PEL_VERDICT_KERNEL, "This blur does not match the picture, so the result %s. %s",
                        plan->misfit > 0 ? "was kept soft" : "may have ripples", advice);
    return false;
}

static bool harm_is_seen(pel_restoration *r, const pel_inspection *seen)
{
    if (seen->amplified > PEL_AMPLIFIED_FROM)
        return conclude(r, PEL_VERDICT_DOUBTFUL,
                        "Sharpening has brought out grain or ripples. A lower strength keeps them down.");
    if (seen->erased > PEL_ERASED_FROM)
        return conclude(r, PEL_VERDICT_DOUBTFUL,
                        "Near its %s the result lacks detail that the input had. Compare the two there; a "
                        "lower strength keeps more.",
                        place_of(seen->row, seen->column));
    return false;
}

/* A sampler fits part of the noise, so a residual that is too small means nothing. */
static void judge_own_operator(pel_restoration *r, const pel_inspection *seen)
{
    if (seen->unexplained > 1)
        conclude(r, PEL_VERDICT_NOISIER,
                 "The result leaves more unexplained than the stated noise. The measurement is noisier than "
                 "stated, or the operator is not the one that made it.");
    else
        conclude(r, PEL_VERDICT_OK, "The result explains the measurement to within the stated noise.");
}

void pel_restoration_judge(pel_restoration *r, const pel_inspection *seen)
{
    const pel_plan *plan = &r->job.plan;
    if (plan->kind == PEL_LIKELIHOOD_CUSTOM)
        judge_own_operator(r, seen);
    else if (r->findings.blur == PEL_BLUR_ABSENT)
        conclude(r, PEL_VERDICT_OK,
                 "No blur was found where the picture has most detail, so nothing was sharpened.");
    else if (r->findings.blur == PEL_BLUR_ELUSIVE)
        conclude(r, PEL_VERDICT_KERNEL,
                 r->job.options->problem.blur.kind == PEL_BLUR_AUTO
                     ? "No blur was found that explains the picture, so nothing was sharpened. If the blur "
                       "differs from place to place, crop to the part that matters."
                     : "No blur of this shape was found, so nothing was sharpened. Try auto, for any shape.");
    else if (plan->sigma == 0)
        conclude(
            r, PEL_VERDICT_UNCHECKED,
            "The measured pixels are unchanged. What fills the holes cannot be checked against anything.");
    else if (!seen->checked)
        conclude(r, PEL_VERDICT_UNCHECKED, "The picture is too small for the result to be checked.");
    else if (noise_is_misstated(r) || kernel_is_wrong(r, seen) || harm_is_seen(r, seen))
        return;
    else if (plan->kernel.data && !r->findings.misfit.measured && isnan(seen->leftover))
        conclude(
            r, PEL_VERDICT_UNCHECKED,
            "The result explains the input, but whether the blur is the right one could not be checked.");
    else if (plan->misfit > 0)
        conclude(r, PEL_VERDICT_OK,
                 "The result explains the input in every region. The blur matches roughly, which was allowed "
                 "for.");
    else
        conclude(r, PEL_VERDICT_OK, "The result explains the input in every region%s.",
                 plan->kernel.data ? ", and the blur matches the picture" : "");
}
