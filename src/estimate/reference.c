#include "estimate/reference.h"

#include "estimate/borders.h"
#include "estimate/transfer.h"

static pel_noise noise_of(const pel_job *job)
{
    const pel_plan *plan = &job->plan;
    const bool blurred = job->problem->blur.kind != PEL_BLUR_NONE;
    pel_noise noise = (blurred ? pel_estimate_fine_noise : pel_estimate_noise)(plan->y, plan->known);
    pel_refine_photon_line(&noise, plan->y, plan->known,
                           job->problem->file.measurement || job->range_from_values);
    return noise;
}

typedef struct reading {
    double black, white;
    bool range_from_values;
    pel_noise noise;
} reading;

/* As a job of its own, with the range that this one has by now. A grey reference has the job's one plane. */
static reading read_reference(pel_job *job, bool with_noise)
{
    pel_options options = *job->options;
    options.problem.black = job->problem->black;
    options.problem.white = job->problem->white;
    pel_result result;
    pel_job own;
    pel_job_begin(&own, &result, &job->problem->reference, &options);
    own.run.cancelled = job->run.cancelled;
    own.run.cancelled_context = job->run.cancelled_context;
    own.plan.y = pel_job_import_measurement(&own);
    reading seen = {own.problem->black, own.problem->white, own.range_from_values};
    if (with_noise) {
        own.range_from_values = job->range_from_values;
        own.plan.y.shape.c = job->plan.y.shape.c;
        pel_blank_borders(&own);
        seen.noise = noise_of(&own);
    }
    pel_job_end(&own, &job->run.error);
    pel_result_free(&result);
    return seen;
}

void pel_take_reference_range(pel_job *job)
{
    pel_problem *p = job->problem;
    const pel_image *y = job->input, *reference = &p->reference;
    if (!reference->data)
        return;
    if (reference->height != y->height || reference->width != y->width ||
        reference->channels != y->channels || reference->alpha != y->alpha || reference->depth != y->depth ||
        job->plan.kind == PEL_LIKELIHOOD_CUSTOM)
        pel_run_blame(&job->run, "reference", PEL_ERR_SHAPE,
                      "the reference must be a picture with the image's size, channels and type");
    if (!isnan(p->black) || !pel_run_ok(&job->run))
        return;
    const reading seen = read_reference(job, false);
    p->black = seen.black;
    p->white = seen.white;
    job->range_from_values = seen.range_from_values;
}

pel_noise pel_reference_noise(pel_job *job)
{
    if (job->problem->reference.data && pel_run_ok(&job->run)) {
        const pel_noise noise = read_reference(job, true).noise;
        if (noise.white > 0) /* A blank frame says nothing about the others. */
            return noise;
    }
    return noise_of(job);
}
