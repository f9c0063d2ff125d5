#include "estimate/allowance.h"

#include "estimate/reference.h"
#include "estimate/rounding.h"
#include "samplers/methods.h"

/* The correction for linear light fails with less noise than an 8-bit file's rounding. */
static const double LEAST_IN_LIGHT = 2 * 0.001;

/* The next four are from train/thresholds.py. The network's doubt about plain white noise, and the misfit
 * that it reads under an exact kernel, stay below these 19 times in 20. */
static const double USUAL_DOUBT = 0.13, EXACT_WITHIN = 0.11;

/* Strong noise is easy to measure: three times in four its level is below HARMLESS + CREDIBLE / doubt^2. */
static const double HARMLESS = 0.012, CREDIBLE = 0.005;

/* A block is plain if it varies no more than this many times the noise. */
static const double PLAIN_WITHIN = 1.3;

/* The pixels must show this much more JPEG than the file's tables do to prove an earlier, coarser saving. */
static const double SAVED_BEFORE = 0.35;

/* A kernel that was found from the picture has fitted some of its own errors out of sight. A clipped
 * streak does not show where the camera lingered. */
static const double LEAST_IF_SEARCHED = 0.2, LEAST_IF_STREAK = 0.7;

/* The least noise that the misfit's network knows, and a reading that no exact kernel reaches. */
static const double LEAST_PROBED = 0.001, SURELY_INEXACT = 0.6;

/* The white noise that stands for a good measured kernel's error, over the scene's detail. */
static const double USUAL_KERNEL_ERROR = 0.13;

/* The most noise that the schedules know. */
static const double MOST_SIGMA = 0.25;

static void take_jpeg_tables(pel_noise_model *m, const pel_job *job)
{
    const pel_file_facts *file = &job->problem->file;
    const double levels = 255 / (job->problem->white - job->problem->black),
                 step = levels * pel_jpeg_step(file->jpeg_tables[0]);
    if (step == 0 || pel_jpeg_strength(m->jpeg[0]) > pel_jpeg_strength(step) + SAVED_BEFORE)
        return;
    const bool colour = job->plan.y.shape.c == 3;
    m->jpeg[0] = step;
    m->jpeg[1] = colour ? levels * pel_jpeg_step(file->jpeg_tables[1]) : 0;
    m->subsampled = colour && file->jpeg_subsampled;
}

pel_noise pel_measure_noise(pel_job *job)
{
    pel_noise noise = pel_reference_noise(job);
    if (job->problem->file.measurement)
        noise.model.jpeg[0] = noise.model.jpeg[1] = noise.model.subsampled = 0;
    take_jpeg_tables(&noise.model, job);
    noise.white = pel_noise_equivalent(&noise.model);
    return noise;
}

/* A doubtful level is probably a texture if it is high, or if no plain block bears it out. In the second case
 * little is lost by leaving it, since the picture's own detail is much stronger. */
static double credible_share(const pel_noise *noise)
{
    const double most = HARMLESS + CREDIBLE / pow(noise->doubt, 2);
    const double unsure = fmin(fmax(noise->doubt / USUAL_DOUBT - 1, 0), 1);
    return fmin(pow(most / noise->model.typical, 3), 1) *
           pow(fmin(PLAIN_WITHIN / noise->plainest, 1), 2 * unsure);
}

/* Doubt makes the result gentler. A blurred picture has no fine texture, and more noise amplifies less of it.
 * In any other, less noise erases less. */
static pel_noise_model cautious_model(const pel_job *job, const pel_noise *noise)
{
    pel_noise_model m = noise->model;
    const double strength = job->plan.scale == 1 ? fmax(job->options->strength, 1) : 1;
    pel_noise_scale(&m, job->plan.kernel.data ? exp(fmax(noise->doubt - USUAL_DOUBT, 0) / 2)
                                              : credible_share(noise) * strength);
    return m;
}

static void note_noise(pel_job *job, const pel_noise_model *m)
{
    const bool uneven = m->curve[0][0] != m->curve[2][PEL_KNOTS - 1], correlated = m->spectrum[0][0] != 0;
    pel_note(job, "noise: measured at %.2g of full scale%s%s%s", job->plan.sigma / 2,
             uneven ? ", varying with brightness" : "", correlated ? ", in grains larger than a pixel" : "",
             m->jpeg[0] > 0 ? ", with JPEG's artefacts" : "");
}

static void raise_to_floor(pel_job *job, bool inverted)
{
    pel_plan *plan = &job->plan;
    const double rounding = inverted ? pel_rounding_noise(job) : 0;
    const double floor = fmax(rounding, plan->light == PEL_LIGHT_LINEAR ? LEAST_IN_LIGHT : 0);
    if (plan->sigma >= floor)
        return;
    plan->sigma = floor;
    if (!isnan(job->problem->noise))
        pel_note(job, "noise: raised to %.2g, %s", floor / 2,
                 floor == rounding ? "the level of the input's own rounding"
                                   : "the least for a blur in linear light");
}

void pel_allow_for_noise(pel_job *job, const pel_findings *found, const pel_prior *prior, bool only_holes)
{
    pel_plan *plan = &job->plan;
    const bool inverted = plan->kernel.data || plan->scale > 1, fast = pel_is_fast(&job->options->sampling);
    const bool estimated = !found->stated && !(only_holes && fast);
    plan->sigma = found->stated ? 2 * job->problem->noise : 0;
    if (estimated) {
        const pel_noise_model m = cautious_model(job, &found->noise);
        plan->noise = fast ? m : plan->noise;
        plan->inexact = pel_noise_correlation(&m) > 0.5;
        /* A prior that knows only white noise must be told of as much as there is where it matters. */
        plan->sigma =
            !inverted && fast && prior->takes_hints ? pel_noise_total(&m) : pel_noise_equivalent(&m);
    }
    raise_to_floor(job, inverted);
    if (estimated)
        note_noise(job, &found->noise.model);
}

/* A kernel's error makes an error in proportion to the scene, and so most of it at low frequencies. In a
 * quiet picture the probe looks at high ones only, and sees the least of it. */
static void allow_for_usual_error(pel_plan *plan, pel_findings *found, double probed)
{
    const pel_misfit seen = found->misfit;
    const double unexplained = probed * sqrt(expm1(2 * fmax(seen.overall - EXACT_WITHIN, 0)));
    const double sure = fmin(fmax(log(hypot(1, unexplained / plan->sigma)) / SURELY_INEXACT * 2 - 1, 0), 1);
    const double usual = sure * USUAL_KERNEL_ERROR * seen.detail;
    if (usual <= probed * exp(seen.overall))
        return;
    plan->sigma = usual;
    plan->misfit += sure * SURELY_INEXACT;
    plan->inexact = true;
    found->misfit = pel_measure_misfit(plan, usual);
}

void pel_allow_for_misfit(pel_job *job, pel_findings *found)
{
    pel_plan *plan = &job->plan;
    const double noise = plan->sigma, shown = fmax(noise, found->stated ? found->noise.white : 0);
    const double probed = fmax(shown, LEAST_PROBED);
    found->misfit = pel_measure_misfit(plan, probed);
    if (found->stated || !pel_is_fast(&job->options->sampling))
        return;
    allow_for_usual_error(plan, found, probed);
    const bool searched = pel_blur_is_open(&job->options->problem.blur) && !plan->field.level.data;
    const double misfit = fmax(found->misfit.overall, found->blur.streak ? LEAST_IF_STREAK
                                                      : searched         ? LEAST_IF_SEARCHED
                                                                         : 0);
    if (misfit >= EXACT_WITHIN) {
        const double more = fmax(fmin(misfit, log(MOST_SIGMA / plan->sigma)), 0);
        plan->misfit += more;
        plan->sigma = fmax(plan->sigma, LEAST_PROBED) * exp(more);
        plan->inexact = true;
    }
    if (plan->sigma > noise)
        pel_note(job, "the kernel is not exact, so the assumed noise was raised to %.2g", plan->sigma / 2);
}
