/* pel_restore: check, assess, pose, sample, judge, hand back. */
#include "base/backend.h"
#include "base/filter.h"
#include "job/mask.h"
#include "job/memory_need.h"
#include "operators/operators.h"
#include "priors/adapters/patches.h"
#include "restore/restoration.h"
#include "restore/verdict.h"
#include "samplers/fast.h"
#include "samplers/methods.h"
#include "uncertainty/bounds.h"
#include "uncertainty/samples.h"

/* What pel_progress.estimate points to. */
typedef struct preview {
    pel_restoration *restoration;
    pel_vec x;
} preview;

bool pel_restoration_report(pel_restoration *r, const pel_vec *estimate)
{
    const pel_options *options = r->job.options;
    const preview shown = {r, estimate ? *estimate : (pel_vec){0}};
    const pel_progress progress = {r->posterior.calls, r->posterior.planned_calls, estimate ? &shown : NULL};
    return options->progress && options->progress(options->progress_context, &progress);
}

static bool heartbeat(void *context)
{
    return pel_restoration_report(context, NULL);
}

pel_status pel_progress_preview(pel_image *out, const pel_progress *progress, pel_error *err)
{
    *out = (pel_image){0};
    const preview *shown = progress->estimate;
    if (!shown)
        return pel_fail(err, PEL_ERR_ARGUMENT, "this progress report has no estimate to show");
    pel_run *run = &shown->restoration->job.run;
    run->cancelled = NULL; /* We are inside the callback already. */
    pel_restoration_export(shown->restoration, out, pel_vec_item(shown->x, 0));
    run->cancelled = heartbeat;
    if (pel_run_ok(run))
        return PEL_OK;
    pel_image_free(out);
    return pel_fail(err, run->error.status, "%s", run->error.message);
}

/* Without noise, what was measured comes back bit for bit, and not by way of [-1, 1]. */
static void keep_known_pixels(const pel_job *job, pel_image *out)
{
    const pel_rect part = pel_job_frame(job);
    for (size_t y = 0; y < part.height; y++)
        for (size_t x = 0; x < part.width; x++)
            if (!job->known.data || job->known.data[y * part.width + x] > 0)
                memcpy(out->data + (y * part.width + x) * out->channels,
                       job->input->data + ((part.y + y) * job->input->width + part.x + x) * out->channels,
                       out->channels * sizeof(float));
}

void pel_restoration_export(pel_restoration *r, pel_image *out, pel_vec x)
{
    pel_job *job = &r->job;
    const size_t scale = job->problem->scale;
    const pel_mark mark = pel_run_mark(&job->run);
    const bool framed = pel_vec_size(x) == pel_shape_size(r->frame); /* As bounds are. */
    pel_rect part = {framed ? 0 : r->left, framed ? 0 : r->top, r->frame.w, r->frame.h};
    if (r->highlights.lights.data) { /* x + lights (white - x) */
        const pel_vec lit = pel_vec_host(&job->run, r->frame);
        pel_vec_window(lit, pel_vec_on_host(x), (ptrdiff_t)part.y, (ptrdiff_t)part.x, PEL_EDGE_ZERO);
        PEL_MAP(lit, BLEND, .a = lit, .b = r->highlights.lights, .p = 1);
        x = lit;
        part.x = part.y = 0;
    }
    if (r->counts.span) {
        const pel_vec values = pel_vec_like(x);
        pel_counts_decode(values, x, &r->counts);
        x = values;
    }
    pel_vec alpha = job->alpha;
    if (alpha.data && scale > 1) {
        alpha = pel_vec_resized(job->alpha, r->frame.h, r->frame.w);
        pel_vec_enlarge(alpha, job->alpha, pel_bicubic_taps(&job->run, scale), scale);
    }
    pel_job_export(job, out, x, part, alpha);
    if (r->sigma == 0 && pel_run_ok(&job->run) && job->options->sampling.method == PEL_METHOD_IMEX)
        keep_known_pixels(job, out);
    pel_run_release(&job->run, mark);
}

/* The posterior mean is one call away. Below the prior's range, its correction fades as tau^2 (Tweedie's
 * formula). */
static void denoise_once(pel_vec x, pel_posterior *p, __attribute__((unused)) const pel_sampling *settings)
{
    const double sigma = p->solver.sigma, tau = fmin(fmax(sigma, p->prior->tau_min), p->prior->tau_max);
    const double share = sigma < tau ? pow(sigma / tau, 2) : 1;
    p->planned_calls++;
    pel_denoise(p, x, p->solver.y, tau);
    pel_vec_combine(x, share, x, 1 - share, p->solver.y);
}

static pel_sampler *sampler_for(const pel_restoration *r)
{
    const pel_sampling *s = &r->job.options->sampling;
    if (r->posterior.task == PEL_TASK_DENOISE && s->method == PEL_METHOD_IMEX &&
        (pel_is_fast(s) || !s->calls))
        return denoise_once;
    return pel_is_fast(s) ? pel_fast_sample : pel_method_sampler(s->method);
}

/* Further passes, which more calls would buy, see the picture shifted, and other networks need all of it. */
static void sample(pel_vec x, pel_restoration *r, pel_sampler *sampler)
{
    pel_posterior *p = &r->posterior;
    const pel_sampling *settings = &r->job.options->sampling;
    const pel_prior *prior = p->prior;
    if (p->task == PEL_TASK_INPAINT && r->sigma == 0 && pel_is_fast(settings) && !settings->calls &&
        prior->schedule)
        p->prior = pel_patched_prior(prior, r->job.known);
    sampler(x, p, settings);
    p->prior = prior;
}

static void judge(pel_restoration *r, pel_vec x)
{
    pel_job *job = &r->job;
    const pel_mark mark = pel_run_mark(&job->run);
    const pel_vec residual = pel_vec_like(r->y);
    pel_restoration_residual(r, residual, x);
    if (r->weights.data)
        pel_vec_multiply(residual, residual, r->weights);
    if (job->problem->custom.height)
        pel_judge_own_operator(r, residual);
    else
        pel_restoration_judge(r, residual);
    if (job->options->extras.residual) {
        pel_vec_scale(residual, r->unit, residual);
        pel_job_export_floats(job, &job->result->residual, residual);
    }
    pel_run_release(&job->run, mark);
}

static void solve(pel_restoration *r)
{
    pel_job *job = &r->job;
    pel_sampler *sampler = sampler_for(r);
    if (!sampler)
        pel_run_blame(&job->run, "method", PEL_ERR_ARGUMENT, "there is no method number %d",
                      (int)job->options->sampling.method);
    const pel_bounds bounds = pel_bounds_prepare(r);
    if (!sampler || !pel_run_ok(&job->run))
        return;
    const pel_vec x = pel_vec_new(&job->run, r->a->domain);
    sample(x, r, sampler);
    if (r->counts.span)
        pel_counts_balance(&r->counts, r->optics, r->y, x, r->weights);
    judge(r, x);
    pel_run_trim(&job->run);
    pel_restoration_export(r, &job->result->image, x);
    pel_bounds_make(&bounds, r, x);
    pel_restoration_sample(r, x);
    job->result->calls = r->posterior.calls;
}

static pel_status attempt(pel_result *result, const pel_image *y, const pel_prior *prior,
                          const pel_options *options, pel_error *err)
{
    pel_restoration r = {0};
    pel_job *job = &r.job;
    pel_job_begin(job, result, y, options);
    job->run.cancelled = heartbeat;
    job->run.cancelled_context = &r;
    pel_job_reserve(job, prior, false);
    pel_job_take_mask(job, y->width, y->height, pel_job_frame(job));
    pel_job_import(job);
    pel_restoration_assess(&r);
    if (r.highlights.lights.data ||
        (r.counts.span && job->kernel.data && !pel_photons_stated(&options->problem))) {
        pel_run_trim(&job->run);
        pel_job_reserve(job, prior, true);
    }
    pel_restoration_pose(&r, prior);
    solve(&r);
    return pel_job_end(job, err);
}

pel_status pel_restore(pel_result *result, const pel_image *y, const pel_prior *prior,
                       const pel_options *options, pel_error *err)
{
    const pel_status status = attempt(result, y, prior, options, err);
    /* A GPU whose half precision has overflowed is now in float32 (see priors/device.h). */
    const bool again = status == PEL_ERR_NUMERIC && prior->backend != &pel_cpu_backend;
    return again ? attempt(result, y, prior, options, err) : status;
}
