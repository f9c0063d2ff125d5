/* pel_restore: check, assess, pose, sample, review, hand back. */
#include "base/image.h"
#include "estimate/reference.h"
#include "estimate/variance.h"
#include "job/field.h"
#include "priors/adapters/patches.h"
#include "restore/channels.h"
#include "restore/flux.h"
#include "restore/memory_need.h"
#include "restore/parts.h"
#include "restore/verdict.h"
#include "samplers/fast.h"
#include "samplers/methods.h"
#include "uncertainty/bounds.h"
#include "uncertainty/samples.h"

/* On [-1, 1]: noise that reads as texture at 100%, and whose lack makes skin look like wax. */
static const double FINE_GRAIN = 0.01;

/* What pel_progress.estimate points to. */
typedef struct preview {
    pel_restoration *restoration;
    pel_vec x;
} preview;

/* Calls the progress callback, with an estimate or NULL. Returns whether that asked to cancel. A call counts
 * once it has been made for as many pixels as the picture has, and a part's estimate is no preview. */
static bool report(pel_restoration *r, const pel_vec *estimate)
{
    const pel_options *options = r->job.options;
    const pel_posterior *p = &r->posterior;
    if (p->planned_calls) {
        const size_t made = r->calls + (r->part * p->planned_calls + p->calls) / r->parts;
        r->progress.calls = pel_max(r->progress.calls, made);
        r->progress.total_calls = pel_max(r->progress.total_calls, r->calls + p->planned_calls);
    }
    const preview shown = {r, estimate ? *estimate : (pel_vec){0}};
    pel_progress progress = r->progress;
    progress.estimate = estimate && r->parts == 1 ? &shown : NULL;
    return options->progress && options->progress(options->progress_context, &progress);
}

static bool heartbeat(void *context)
{
    return report(context, NULL);
}

static void observe(pel_posterior *p, pel_vec x)
{
    if (report(p->context, &x))
        pel_run_fail(p->run, PEL_CANCELLED, "cancelled");
}

pel_status pel_progress_preview(pel_image *out, const pel_progress *progress, pel_error *err)
{
    *out = (pel_image){0};
    const preview *shown = progress->estimate;
    if (!shown)
        return pel_fail(err, PEL_ERR_ARGUMENT, "this progress report has no estimate to show");
    pel_restoration *r = shown->restoration;
    pel_run *run = &r->job.run;
    run->cancelled = NULL; /* We are inside the callback already. */
    pel_job_export_estimate(&r->job, out, r->posterior.likelihood, pel_vec_item(shown->x, 0));
    run->cancelled = heartbeat;
    if (pel_run_ok(run))
        return PEL_OK;
    pel_image_free(out);
    return pel_fail(err, run->error.status, "%s", run->error.message);
}

static pel_sampler *sampler_for(const pel_plan *plan, const pel_sampling *s)
{
    if (pel_plan_is_denoising(plan) && s->method == PEL_METHOD_IMEX && (pel_is_fast(s) || !s->calls))
        return pel_denoise_once;
    return pel_is_fast(s) ? pel_fast_sample : pel_method_sampler(s->method);
}

bool pel_restoration_pose(pel_restoration *r)
{
    pel_job *job = &r->job;
    r->posterior = pel_exposed_posterior(&job->run, r->prior, &job->plan,
                                         pel_is_fast(&job->options->sampling), r->exposure);
    r->posterior.observe = observe;
    r->posterior.context = r;
    return pel_run_ok(&job->run);
}

pel_vec pel_restoration_solve(pel_restoration *r)
{
    pel_posterior *p = &r->posterior;
    const pel_plan *plan = &r->job.plan;
    const pel_sampling *settings = &r->job.options->sampling;
    pel_sampler *sampler = sampler_for(plan, settings);
    if (!sampler)
        pel_run_blame(p->run, "method", PEL_ERR_ARGUMENT, "there is no method number %d",
                      (int)settings->method);
    const pel_vec x = pel_vec_new(p->run, p->solver.a->domain);
    if (!sampler || !x.data)
        return x;

    /* Further passes, which more calls would buy, see the picture shifted, and other networks need all of it.
     */
    const pel_prior *prior = p->prior;
    if (p->tuning->holes && plan->sigma == 0 && pel_is_fast(settings) && !settings->calls && prior->schedule)
        p->prior = pel_patched_prior(prior, plan->known);
    sampler(x, p, settings);
    p->prior = prior;
    pel_return_flux(r, x);
    if (p->likelihood->finish)
        p->likelihood->finish(p->likelihood, x);
    return x;
}

static pel_inspection inspect(pel_restoration *r, pel_vec x, pel_vec residual)
{
    const pel_likelihood *l = r->posterior.likelihood;
    l->residual(l, residual, x);
    if (l->weights.data)
        pel_vec_multiply(residual, residual, l->weights);
    return pel_inspect(r, x, residual);
}

/* Harm that came of our own estimate of the noise is ours to undo. */
static bool may_remedy(const pel_restoration *r)
{
    return !r->findings.stated && pel_is_fast(&r->job.options->sampling) &&
           r->job.plan.kind != PEL_LIKELIHOOD_PHOTON;
}

/* A part that is left as it was keeps its grain, so the rest gets its own back, unless that is coarse. The
 * residual also holds any fine thing that was sharper than its blur. */
static void return_grain(const pel_restoration *r, pel_vec x, pel_vec residual)
{
    const pel_likelihood *l = r->posterior.likelihood;
    if (!pel_job_spares_a_part(&r->job) || r->findings.stated || l->encode)
        return;
    const pel_vec grain = pel_vec_like(residual);
    pel_vec_scale(grain, fmin(FINE_GRAIN / r->findings.noise.white, 1), residual);
    pel_vec_fold(x, grain, (ptrdiff_t)l->top, (ptrdiff_t)l->left, PEL_EDGE_ZERO);
}

static pel_inspection review(pel_restoration *r, pel_vec x)
{
    pel_job *job = &r->job;
    const pel_mark mark = pel_run_mark(&job->run);
    const pel_vec residual = pel_vec_like(r->posterior.likelihood->y);
    pel_inspection seen = inspect(r, x, residual);
    if (seen.erased > PEL_ERASED_FROM && pel_plan_is_denoising(&job->plan) && may_remedy(r)) {
        pel_return_erased_detail(r, x, residual);
        seen = inspect(r, x, residual);
        seen.detail_returned = true;
    }
    return_grain(r, x, residual);
    if (job->options->extras.residual) {
        pel_vec_scale(residual, job->plan.unit, residual);
        pel_job_export_floats(job, &job->result->residual, residual);
    }
    pel_run_release(&job->run, mark);
    return seen;
}

/* Where the result is the input itself, the truth still lies around the restoration. */
static void make_bounds(const pel_bounds *bounds, pel_job *job, pel_posterior *p, pel_vec x)
{
    const bool spares = pel_job_spares_a_part(job);
    job->plan.field.cover = (pel_vec){0};
    pel_bounds_make(bounds, job, p, x);
    job->plan.field = p->likelihood->plan.field;
    const pel_result *result = job->result;
    const size_t count = spares && result->upper.data && pel_run_ok(&job->run)
                             ? pel_image_pixels(&result->image) * result->image.channels
                             : 0;
    for (size_t i = 0; i < count; i++) {
        result->lower.data[i] = fminf(result->lower.data[i], result->image.data[i]);
        result->upper.data[i] = fmaxf(result->upper.data[i], result->image.data[i]);
    }
}

static pel_inspection restore_part(pel_restoration *r)
{
    pel_job *job = &r->job;
    pel_posterior *p = &r->posterior;
    if (!pel_restoration_pose(r))
        return (pel_inspection){0};
    const pel_bounds bounds = pel_bounds_prepare(job, p);
    const pel_vec x = pel_restoration_solve(r);
    if (!pel_run_ok(&job->run))
        return (pel_inspection){0};
    const pel_inspection seen = review(r, x);
    pel_run_trim(&job->run);
    pel_job_export_estimate(job, &job->result->image, p->likelihood, x);
    make_bounds(&bounds, job, p, x);
    pel_samples_make(job, p, x);
    return seen;
}

static pel_inspection restore_more_gently(pel_restoration *r, double factor)
{
    pel_job *job = &r->job;
    job->plan.misfit += log(factor);
    job->plan.sigma *= factor;
    job->problem->noise = job->plan.sigma / 2;
    pel_note(job, "a first result had grain or ripples, so it was made again with %.2g times the noise",
             factor);
    pel_result_free_scenes(job->result);
    return pel_restore_in_parts(r, restore_part);
}

static void deliver(pel_restoration *r, __attribute__((unused)) void *context)
{
    pel_job *job = &r->job;
    pel_inspection seen = pel_restore_in_parts(r, restore_part);
    const double excess = fmax(seen.amplified, seen.ghosts);
    if (excess > PEL_AMPLIFIED_FROM && may_remedy(r) && !job->options->sampling.calls)
        seen = restore_more_gently(r, 2 * excess);
    if (!pel_run_ok(&job->run))
        return;
    if (seen.detail_returned)
        pel_note(job, "some of what was first taken for noise was detail, and was put back");
    pel_restoration_judge(r, &seen);
    pel_job_export_blur_map(job);
    job->result->calls = r->calls;
}

static void assess(pel_restoration *r)
{
    pel_job *job = &r->job;
    const double reserved = pel_model_of(job->plan.kind)->planes;
    pel_job_reserve(job, r->prior);
    pel_take_reference_range(job);
    job->plan.y = pel_job_import_measurement(job);
    job->plan.photons = pel_scaled_photons(job->problem);
    pel_take_variance(job);
    r->findings = pel_assess(job, r->prior);
    if (pel_run_ok(&job->run))
        r->exposure = pel_posterior_exposure(r->prior, &job->plan, pel_is_fast(&job->options->sampling));
    pel_run_trim(&job->run);
    if (job->plan.kernel.data &&
        (pel_model_of(job->plan.kind)->planes > reserved || pel_field_varies(&job->plan.field)))
        pel_job_reserve(job, r->prior);
}

pel_status pel_with_restoration(pel_result *result, const pel_image *y, const pel_prior *prior,
                                const pel_options *options, pel_restoration_use *use, void *context,
                                pel_error *err)
{
    /* A GPU whose half precision has overflowed is then in float32 (see priors/device.h). */
    for (bool may_retry = prior->backend != &pel_cpu_backend;; may_retry = false) {
        pel_restoration r = {.prior = prior, .parts = 1};
        pel_job_begin(&r.job, result, y, options);
        r.job.run.cancelled = heartbeat;
        r.job.run.cancelled_context = &r;
        assess(&r);
        if (pel_run_ok(&r.job.run))
            use(&r, context);
        const pel_status status = pel_job_end(&r.job, err);
        if (status != PEL_ERR_NUMERIC || !may_retry)
            return status;
    }
}

static pel_status restore_together(pel_result *result, const pel_image *y, const pel_prior *prior,
                                   const pel_options *options, pel_error *err)
{
    return pel_with_restoration(result, y, prior, options, deliver, NULL, err);
}

pel_status pel_restore(pel_result *result, const pel_image *y, const pel_prior *prior,
                       const pel_options *options, pel_error *err)
{
    return pel_restore_channels(restore_together, result, y, prior, options, err);
}
