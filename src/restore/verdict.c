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

/* A part that was left as it was has a place, if it is less than this share of the picture. */
static const double LOCAL_SHARE = 0.4;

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
    const double stated = 2 * r->job.options->problem.noise, grain = OWN_GRAIN * r->exposure.contrast;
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
               : "Try a smaller or a rotated kernel, or set the blur to auto.";
}

/* An estimated noise has been raised to cover a mild misfit, which is then no fault. */
static bool kernel_is_wrong(pel_restoration *r, const pel_inspection *seen)
{
    const pel_plan *plan = &r->job.plan;
    const pel_misfit *misfit = &r->findings.misfit;
    const char *advice = better_kernel(&r->job.options->problem.blur);
    const double noise = plan->sigma * exp(-plan->misfit), least = MISFIT_LEVEL * r->exposure.contrast;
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
    if (fmax(seen->amplified, seen->ghosts) > PEL_AMPLIFIED_FROM)
        return conclude(r, PEL_VERDICT_DOUBTFUL,
                        "Sharpening has brought out grain or ripples. A lower strength keeps them down.");
    if (seen->erased > PEL_ERASED_FROM)
        return conclude(r, PEL_VERDICT_DOUBTFUL,
                        "Near its %s the result lacks detail that the input had. Compare the two there; a "
                        "lower strength keeps more.",
                        place_of(seen->row, seen->column));
    return false;
}

/* The ninth of the picture that has least cover. */
static const char *barest_place(pel_vec cover)
{
    const size_t h = cover.shape.h, w = cover.shape.w;
    double bare[9] = {0};
    size_t barest = 0;
    for (size_t y = 0; y < h && pel_run_ok(cover.run); y++)
        for (size_t x = 0; x < w; x++)
            bare[3 * y / h * 3 + 3 * x / w] += 1 - cover.data[y * w + x];
    for (size_t i = 0; i < PEL_COUNT(bare); i++)
        barest = bare[i] > bare[barest] ? i : barest;
    const size_t row = barest / 3;
    return place_of(((double)row + 0.5) / 3, ((double)(barest % 3) + 0.5) / 3);
}

/* Of a blur that was to be found, that is the finding. Of a stated one, it is a fault. */
static bool a_part_is_unfit(pel_restoration *r)
{
    const double percent = fmax(round(100 * r->findings.blur.unfit), 1);
    if (!(r->findings.blur.unfit > 0))
        return false;
    if (pel_blur_is_open(&r->job.options->problem.blur) && percent < 100)
        return conclude(
            r, PEL_VERDICT_OK,
            "Only a part of the picture was sharpened. The other %.0f%% is sharp already, or blurred "
            "otherwise, and was left as it was.",
            percent);
    const bool local = r->findings.blur.unfit < LOCAL_SHARE;
    return conclude(r, PEL_VERDICT_KERNEL,
                    "This blur does not match %.0f%% of the picture%s%s, which was left as it was. %s",
                    percent, local ? ", most of all near its " : "",
                    local ? barest_place(r->job.plan.field.cover) : "",
                    better_kernel(&r->job.options->problem.blur));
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
    else if (r->findings.blur.outcome == PEL_BLUR_ABSENT)
        conclude(r, PEL_VERDICT_OK,
                 "No blur was found where the picture has most detail, so nothing was sharpened.");
    else if (r->findings.blur.outcome == PEL_BLUR_OUTSHONE)
        conclude(
            r, PEL_VERDICT_UNCHECKED,
            "No blur was found, so nothing was sharpened. But the streaks of bright lamps look sharp and can "
            "hide a shake. If there is one, cut out a faint streak and give it as the kernel.");
    else if (r->findings.blur.outcome == PEL_BLUR_ELUSIVE)
        conclude(r, PEL_VERDICT_KERNEL,
                 r->job.options->problem.blur.kind == PEL_BLUR_AUTO
                     ? "No blur was found that explains the picture, so nothing was sharpened. If the blur "
                       "differs from place to place, crop to the part that matters."
                     : "No blur of this shape was found, so nothing was sharpened. Try auto, for any shape.");
    else if (plan->sigma == 0)
        conclude(r, PEL_VERDICT_UNCHECKED,
                 "Only the masked pixels were changed. Their fill is a guess, so look at it.");
    else if (!seen->checked)
        conclude(r, PEL_VERDICT_UNCHECKED, "The picture is too small for the result to be checked.");
    else if (noise_is_misstated(r) || a_part_is_unfit(r) || kernel_is_wrong(r, seen) || harm_is_seen(r, seen))
        return;
    else if (plan->kernel.data && !r->findings.misfit.measured && isnan(seen->leftover))
        conclude(r, PEL_VERDICT_UNCHECKED,
                 "The result is consistent with the input, but the blur could not be checked.");
    else if (plan->misfit > 0)
        conclude(r, PEL_VERDICT_OK,
                 "The result is consistent with the input. The blur matches only roughly, so the sharpening "
                 "is gentler.");
    else
        conclude(r, PEL_VERDICT_OK, "The result is consistent with the input%s.",
                 plan->kernel.data ? ", and the blur matches the picture" : "");
}
