/* Noise is on [-1, 1] here, which is twice a fraction of full scale. */
#include "estimate/assess.h"

#include "estimate/allowance.h"
#include "estimate/borders.h"
#include "estimate/light.h"
#include "estimate/overexposure.h"
#include "estimate/own_operator.h"
#include "estimate/photons.h"
#include "estimate/points/points.h"
#include "estimate/stuck.h"
#include "job/setting_text.h"
#include "likelihood/clipped.h"
#include "likelihood/fill.h"
#include "samplers/methods.h"

/* The logarithm of a factor on the noise. See allow_for_depth. */
static const double DEPTH_MISFIT = 0.3;

/* A grey picture stored as RGB has the same noise in every channel, so it is one measurement. */
static void merge_equal_channels(pel_job *job)
{
    const size_t area = job->plan.y.shape.h * job->plan.y.shape.w;
    if (pel_run_ok(&job->run) && job->plan.y.shape.c == 3 && job->problem->blur.kernel.channels < 3 &&
        !job->plan.weights.data &&
        !memcmp(job->plan.y.data, job->plan.y.data + area, 2 * area * sizeof(float)))
        job->plan.y.shape.c = 1;
}

/* Without a blur, nothing spreads from a blank, so a smooth fill serves as well as leaving it out. */
static void fill_blanks(pel_job *job)
{
    if (!job->blank.data || job->problem->mask.data || job->plan.kernel.data)
        return;
    pel_fill_holes(job->plan.y, job->plan.known);
    job->plan.known = (pel_vec){0};
}

static void separate_highlights(pel_job *job)
{
    pel_plan *plan = &job->plan;
    if (!plan->kernel.data || plan->scale > 1)
        return;
    if (!plan->weights.data && pel_has_highlights(plan, plan->light, plan->sigma)) {
        pel_separate_highlights(plan);
        pel_run_trim(&job->run);
        pel_note(job, "blown-out lights, far brighter than white, were restored separately");
    }
    const bool has_white = !job->problem->file.measurement && !job->range_from_values;
    if (has_white && !pel_field_varies(&plan->field)) /* It goes by the spectrum of the one kernel. */
        pel_unclip(plan);
}

/* A real scene that is partly sharp has more depths than one kernel or a map shows. Most of that error lies
 * along the outline, where the misfit is not probed. */
static void allow_for_depth(pel_job *job, const pel_findings *found)
{
    pel_plan *plan = &job->plan;
    if (!(found->blur.unfit > 0) || found->stated || !pel_is_from_a_camera(job, &found->noise))
        return;
    plan->misfit += DEPTH_MISFIT;
    plan->sigma *= exp(DEPTH_MISFIT);
    plan->inexact = true;
}

static bool looks_like_photons(const pel_job *job, const pel_findings *found)
{
    return !found->stated && job->problem->light != PEL_LIGHT_LINEAR && found->noise.slope > 0 &&
           !pel_is_from_a_camera(job, &found->noise);
}

static pel_findings assess_picture(pel_job *job, const pel_prior *prior, bool fast)
{
    pel_problem *p = job->problem;
    pel_plan *plan = &job->plan;
    const bool blurred = p->blur.kind != PEL_BLUR_NONE, counted = plan->kind == PEL_LIKELIHOOD_PHOTON;
    pel_findings found = {.stated = !isnan(p->noise) || !isnan(p->photons.gain)};
    merge_equal_channels(job);
    if (!blurred && p->scale == 1 && !p->mask.data && !found.stated)
        pel_note(job, "no blur, scale or mask was given, so the job is denoising");
    if (fast && (blurred || !found.stated))
        pel_blank_borders(job);
    found.noise = pel_measure_noise(job);

    const bool only_holes = p->mask.data && !blurred && p->scale == 1;
    const bool photons = counted || (fast && !only_holes && looks_like_photons(job, &found));
    if (!fast || photons)
        p->light = PEL_LIGHT_STORED;
    found.blur = pel_settle_blur(job, prior, &found.noise);
    if (!plan->kernel.data && (p->light == PEL_LIGHT_AUTO || p->scale == 1))
        p->light = PEL_LIGHT_STORED;
    if (found.blur.outcome != PEL_BLUR_FOUND && p->scale == 1 &&
        !found.stated) { /* The picture is left alone. */
        plan->sigma = p->noise = 0;
        plan->light = p->light;
        return found;
    }
    const bool one_kernel = !pel_field_varies(&plan->field); /* A stuck pixel is sharper than that. */
    if (fast && one_kernel && (plan->kernel.data || p->scale > 1 || photons))
        pel_repair_stuck_pixels(job, &found.noise, photons);
    pel_run_trim(&job->run); /* Each of these steps wants memory in sizes of its own. */
    pel_settle_light(job, &found.noise);
    pel_run_trim(&job->run);
    plan->light = p->light;
    plan->kind = pel_kind_for_light(plan);
    if (fast)
        fill_blanks(job);
    if (!pel_run_ok(&job->run))
        return found;

    if (photons) {
        pel_count_photons(job, &found);
        p->noise = 0; /* The read noise stands for it. */
        return found;
    }
    pel_allow_for_noise(job, &found, prior, only_holes);
    allow_for_depth(job, &found);
    pel_separate_points(job, (pel_variance_line){plan->sigma * plan->sigma});
    if (fast)
        separate_highlights(job);
    if (plan->kernel.data && plan->scale == 1)
        pel_allow_for_misfit(job, &found);
    p->noise = plan->sigma / 2;
    return found;
}

static void check_problem(pel_job *job)
{
    const pel_problem *p = job->problem;
    if (p->blur.kind == PEL_BLUR_SHAKE || p->blur.kind == PEL_BLUR_TURN || p->camera)
        pel_run_blame(&job->run, p->camera ? "camera" : "blur", PEL_ERR_ARGUMENT,
                      "%s is only for simulating a measurement",
                      p->camera ? "camera" : pel_blur_format(&p->blur).text);
    if (job->plan.kind == PEL_LIKELIHOOD_PHOTON && (p->noise > 0 || p->light == PEL_LIGHT_LINEAR))
        pel_run_blame(&job->run, "gain", PEL_ERR_ARGUMENT,
                      "gain, offset and read noise describe counts of photons, and do not go with a noise "
                      "level or linear light");
    if (job->plan.kind == PEL_LIKELIHOOD_CUSTOM && isnan(p->noise))
        pel_run_blame(&job->run, "noise", PEL_ERR_ARGUMENT,
                      "the noise must be stated for an operator of your own");
}

pel_findings pel_assess(pel_job *job, const pel_prior *prior)
{
    pel_problem *p = job->problem;
    check_problem(job);
    if (!pel_run_ok(&job->run))
        return (pel_findings){0};
    if (p->boundary == PEL_BOUNDARY_AUTO || p->crop.width)
        job->plan.boundary = p->boundary = PEL_BOUNDARY_UNKNOWN;
    if (job->plan.kind != PEL_LIKELIHOOD_CUSTOM)
        return assess_picture(job, prior, pel_is_fast(&job->options->sampling));
    job->plan.light = p->light = PEL_LIGHT_STORED;
    job->run.backend = prior->backend; /* The operator is built only once, so where it will be used. */
    pel_assess_own_operator(job);
    return (pel_findings){0};
}
