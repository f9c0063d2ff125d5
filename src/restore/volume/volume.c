/* A volume's job: settle the PSF and the noise for the whole, then pose, sample and inspect each block. */
#include "restore/volume/volume.h"

#include "base/image.h"
#include "estimate/empty_faces.h"
#include "estimate/hot_voxels.h"
#include "estimate/photons.h"
#include "job/kernel.h"
#include "operators/convolution.h"
#include "priors/adapters/slices.h"
#include "restore/memory_need.h"
#include "restore/volume/blocks.h"
#include "restore/volume/judgement.h"
#include "samplers/fast.h"
#include "samplers/methods.h"
#include "uncertainty/volume_bounds.h"

/* A block then takes about 3.5 GB. It does not depend on the memory that there is, so neither does the
 * result. */
static const double BLOCK_VOXELS = 32e6;

/* Conjugate gradients in a solve. The few that suit a picture leave most of a volume's haze. */
enum { LEAST_SOLVE = 30 };

typedef struct volume_job {
    pel_job job;
    const pel_prior *prior;
    const pel_volume_tuning *tuning;
    pel_volume_noise noise;
    pel_blocks blocks;
    pel_volume_evidence evidence;
    size_t iterations, hot_voxels;
    pel_progress progress; /* In iterations, or calls of the prior, over all blocks. */
} volume_job;

pel_volume_tuning pel_usual_volume_tuning(void)
{
    return (pel_volume_tuning){pel_fitted_smoothing, BLOCK_VOXELS};
}

static bool heartbeat(void *context)
{
    const volume_job *v = context;
    const pel_options *options = v->job.options;
    return options->progress && options->progress(options->progress_context, &v->progress);
}

static void observe(pel_posterior *p, __attribute__((unused)) pel_vec x)
{
    volume_job *v = p->context;
    v->progress.calls++;
    if (heartbeat(v))
        pel_run_fail(p->run, PEL_CANCELLED, "cancelled");
}

static bool is_default(const pel_sampling *s)
{
    return pel_is_fast(s) && !s->calls;
}

static void check_request(pel_job *job)
{
    const pel_options *o = job->options;
    if (o->extras.samples)
        pel_run_blame(&job->run, "samples", PEL_ERR_UNSUPPORTED,
                      "there are no samples of a volume; it has bounds");
    if (o->extras.calibration || (o->extras.bounds && !is_default(&o->sampling)))
        pel_run_blame(&job->run, "calibration", PEL_ERR_UNSUPPORTED,
                      "a volume has bounds only with the default method, and with their own calibration");
    if (job->plan.kind == PEL_LIKELIHOOD_PHOTON && o->problem.noise > 0)
        pel_run_blame(&job->run, "gain", PEL_ERR_ARGUMENT,
                      "gain, offset and read noise do not go with a noise level");
    if (o->extras.bounds && !(o->extras.level > 0 && o->extras.level < 1))
        pel_run_blame(&job->run, "level", PEL_ERR_ARGUMENT, "the level must be between 0 and 1");
}

/* ---- One block ---- */

/* In the input's units, on the host. */
typedef struct block {
    pel_block_place place;
    pel_vec y;     /* The background stands in for what is blank. */
    pel_vec known; /* No data if all voxels are. */
    double known_voxels;
} block;

static block read_block(volume_job *v, size_t number)
{
    pel_job *job = &v->job;
    const pel_rect part = pel_job_frame(job);
    block b = {pel_block_at(&v->blocks, number)};
    const pel_corner c = b.place.corner;
    b.y = pel_vec_host(&job->run, b.place.shape);
    b.known = pel_vec_like(b.y);
    pel_vec_box(b.y, pel_vec_wrap(&job->run, job->input->data, pel_image_shape(job->input)),
                (pel_corner){c.front, c.top + (ptrdiff_t)part.y, c.left + (ptrdiff_t)part.x}, PEL_EDGE_ZERO);
    for (size_t i = 0; i < pel_vec_size(b.y) && pel_run_ok(&job->run); i++) {
        const bool blank = pel_is_blank(&v->noise, b.y.data[i]);
        b.known_voxels += b.known.data[i] = !blank && b.y.data[i] != v->noise.saturated;
        b.y.data[i] = blank ? (float)v->noise.darkest : b.y.data[i];
    }
    const size_t hot = pel_remove_hot_voxels(b.y, b.known, job->plan.kernel, &job->problem->photons);
    b.known_voxels -= (double)hot;
    v->hot_voxels += hot;
    if (b.known_voxels == (double)pel_vec_size(b.y))
        b.known = (pel_vec){0};
    return b;
}

static void plan_block(volume_job *v, const block *b)
{
    pel_job *job = &v->job;
    pel_plan *plan = &job->plan;
    const double middle = (job->problem->white + job->problem->black) / 2;
    plan->y = pel_vec_like(b->y);
    plan->known = (pel_vec){0};
    PEL_MAP(plan->y, RESCALE, .a = b->y, .p = middle, .q = 1 / plan->unit);
    pel_take_roots(job, &(pel_noise_model){0}, pow(plan->photons.read_noise / plan->photons.gain, 2));
    plan->counts.background =
        ((v->noise.background - middle) / plan->unit - plan->counts.zero) / plan->counts.span;
    plan->known = b->known;
    pel_find_empty_faces(plan->empty_faces, b->y, b->known);
    plan->empty_faces[0] *= b->place.index[0] == 0;
    plan->empty_faces[1] *= b->place.index[0] == v->blocks.counts[0] - 1;
}

static pel_corner frame_corner(const pel_plan *plan)
{
    return plan->boundary == PEL_BOUNDARY_UNKNOWN ? pel_blur_corner(plan->kernel.shape) : (pel_corner){0};
}

/* y, reflected into the margin. */
static void guess(const pel_likelihood *l, __attribute__((unused)) pel_solver *solver, pel_vec x)
{
    const pel_corner c = frame_corner(&l->plan);
    pel_vec_box(x, l->y, (pel_corner){-c.front, -c.top, -c.left}, PEL_EDGE_SYMMETRIC);
}

/* Returns the scene in the input's units, and the optics. */
static pel_vec sample(volume_job *v, const pel_linop **optics)
{
    pel_job *job = &v->job;
    const pel_sampling *s = &job->options->sampling;
    const bool fast = pel_is_fast(s) && s->calls && job->plan.boundary != PEL_BOUNDARY_MIRROR;
    pel_posterior p = pel_posterior_of(&job->run, pel_sliced_prior(&job->run, v->prior), &job->plan, fast);
    pel_sampler *sampler = pel_is_fast(s) ? pel_fast_sample : pel_method_sampler(s->method);
    if (!sampler)
        pel_run_blame(&job->run, "method", PEL_ERR_ARGUMENT, "there is no method number %d", (int)s->method);
    if (!sampler || !pel_run_ok(&job->run))
        return (pel_vec){0};
    pel_likelihood *l = p.likelihood;
    l->guess = guess;
    p.solver.max_iterations = pel_max(p.solver.max_iterations, LEAST_SOLVE);
    p.observe = observe;
    p.context = v;
    const pel_vec x = pel_vec_new(&job->run, l->optics->domain);
    if (is_default(s)) {
        pel_smooth_lucy(x, &p, &v->tuning->smoothing, v->iterations);
    } else {
        sampler(x, &p, s);
        l->finish(l, x);
    }
    job->result->calls += p.calls;
    l->decode(l, x);
    PEL_MAP(x, AFFINE, .a = x, .p = job->plan.unit, .q = (job->problem->white + job->problem->black) / 2);
    *optics = l->optics;
    return x;
}

static void add_to(volume_job *v, pel_image *whole, const block *b, pel_vec values)
{
    if (!whole->data)
        return;
    if (!isfinite(pel_vec_norm(values)))
        pel_run_fail(&v->job.run, PEL_ERR_NUMERIC, "the result has values that are NaN or infinite");
    pel_block_add(whole, &v->blocks, &b->place, values);
}

static void inspect(volume_job *v, const block *b, pel_vec predicted)
{
    const pel_photons *p = &v->job.problem->photons;
    const pel_mark mark = pel_run_mark(&v->job.run);
    const pel_vec residual = pel_vec_like(b->y), light = pel_vec_like(b->y);
    pel_vec_combine(residual, 1, b->y, -1, predicted);
    PEL_MAP(light, RESCALE, .a = b->y, .p = p->offset, .q = 1 / p->gain);
    if (b->known.data) {
        pel_vec_multiply(residual, residual, b->known);
        pel_vec_multiply(light, light, b->known);
    }
    add_to(v, &v->job.result->residual, b, residual);
    pel_vec_scale(residual, 1 / p->gain, residual);
    pel_add_volume_evidence(&v->evidence, residual, light, b->known_voxels, pow(p->read_noise / p->gain, 2));
    pel_run_release(&v->job.run, mark);
}

static void add_bounds(volume_job *v, const block *b, pel_vec x, pel_vec predicted)
{
    pel_job *job = &v->job;
    const pel_vec width = pel_volume_error(x, predicted, &job->problem->photons, job->options->extras.level);
    const pel_vec bound = pel_vec_like(x);
    pel_vec_combine(bound, 1, x, -1, width);
    add_to(v, &job->result->lower, b, bound);
    pel_vec_combine(bound, 1, x, 1, width);
    add_to(v, &job->result->upper, b, bound);
}

static void restore_block(volume_job *v, size_t number)
{
    pel_job *job = &v->job;
    const block b = read_block(v, number);
    if (b.known_voxels == 0) {
        pel_image *images[] = {&job->result->image, &job->result->lower, &job->result->upper};
        for (size_t i = 0; i < PEL_COUNT(images); i++)
            add_to(v, images[i], &b, b.y);
        return;
    }
    plan_block(v, &b);
    const pel_linop *optics = NULL;
    const pel_vec scene = sample(v, &optics);
    if (!optics || !pel_run_ok(&job->run))
        return;
    const pel_vec seen = pel_vec_shaped(scene, b.y.shape), framed = pel_vec_like(seen);
    pel_linop_forward(optics, seen, scene);
    pel_vec_box(framed, scene, frame_corner(&job->plan), PEL_EDGE_ZERO);
    const pel_vec predicted = pel_vec_on_host(seen), x = pel_vec_on_host(framed);
    inspect(v, &b, predicted);
    if (job->options->extras.bounds)
        add_bounds(v, &b, x, predicted);
    const double strength = job->options->strength;
    pel_vec_combine(x, strength, x, 1 - strength, strength < 1 ? b.y : predicted);
    add_to(v, &job->result->image, &b, x);
}

/* ---- The whole ---- */

static void begin_image(pel_job *job, pel_image *image, pel_depth depth)
{
    const pel_shape s = pel_job_shape(job);
    *image = (pel_image){NULL, s.h, s.w, 1, depth, .slices = s.slices};
    if (pel_run_ok(&job->run) && pel_image_allocate(image, &job->run.error) == PEL_OK)
        memset(image->data, 0, pel_image_pixels(image) * sizeof(float));
}

/* No light is negative. But a weaker result has some of the input's noise, and an offset that was estimated
 * is no sure bound. */
static float least_in(const pel_job *job, const pel_image *image)
{
    const double offset = job->problem->photons.offset;
    if (image == &job->result->image && job->options->strength < 1)
        return -INFINITY;
    return (float)(image == &job->result->lower && isnan(job->options->problem.photons.offset)
                       ? fmin(offset, 0)
                       : offset);
}

/* Blanks come back as they were, and integers are rounded. */
static void finish_image(volume_job *v, pel_image *image, bool as_input)
{
    pel_job *job = &v->job;
    const pel_rect part = pel_job_frame(job);
    const float least = least_in(job, image), top = (float)pel_depth_top(image->depth);
    for (size_t row = 0; image->data && row < image->slices * image->height && pel_run_poll(&job->run);
         row++) {
        const size_t from = row / part.height * job->input->height + part.y + row % part.height;
        const float *given = job->input->data + from * job->input->width + part.x;
        float *values = image->data + row * image->width;
        for (size_t x = 0; x < image->width; x++) {
            const float value = as_input || pel_is_blank(&v->noise, given[x])
                                    ? given[x]
                                    : pel_clampf(values[x], least, INFINITY);
            values[x] = image->depth == PEL_DEPTH_FLOAT ? value : rintf(pel_clampf(value, 0, top));
        }
    }
}

static void settle(volume_job *v)
{
    pel_job *job = &v->job;
    pel_problem *p = job->problem;
    if (isnan(p->black))
        pel_job_take_range(job, job->input);
    if (p->boundary == PEL_BOUNDARY_AUTO || p->crop.width)
        p->boundary = PEL_BOUNDARY_UNKNOWN;
    pel_job_take_kernel(job);
    v->noise = pel_settle_volume_noise(job);
    if (!pel_run_ok(&job->run))
        return;
    v->blocks = pel_blocks_for(pel_job_shape(job), job->plan.kernel.shape, v->tuning->block_voxels);
    const size_t count = pel_block_count(&v->blocks);
    if (count > 1 && p->boundary != PEL_BOUNDARY_UNKNOWN)
        pel_run_blame(&job->run, "boundary", PEL_ERR_UNSUPPORTED,
                      "a volume this large is solved in blocks, whose boundary is unknown");
    if (count > 1)
        pel_note(job, "solved in %zu overlapping blocks", count);
    job->plan.kind = PEL_LIKELIHOOD_PHOTON;
    job->plan.boundary = p->boundary;
    job->plan.light = p->light = PEL_LIGHT_STORED;
    job->plan.unit = (p->white - p->black) / 2;
    job->plan.photons = pel_scaled_photons(p);
    p->noise = 0; /* The read noise stands for it. */
    const pel_sampling *s = &job->options->sampling;
    const double span = v->noise.brightest - v->noise.darkest;
    const double variance =
        p->photons.gain * fmax(v->noise.brightest - p->photons.offset, 0) + pow(p->photons.read_noise, 2);
    v->iterations = pel_smoothing_iterations(&v->tuning->smoothing, span * span / variance);
    v->progress.total_calls = count * (is_default(s) ? v->iterations : (size_t)s->calls);
}

static void restore(volume_job *v)
{
    pel_job *job = &v->job;
    pel_result *r = job->result;
    const pel_extras *extras = &job->options->extras;
    const pel_depth depth = extras->unrounded ? PEL_DEPTH_FLOAT : job->input->depth;
    settle(v);
    begin_image(job, &r->image, depth);
    if (extras->bounds) {
        begin_image(job, &r->lower, depth);
        begin_image(job, &r->upper, depth);
    }
    if (extras->residual)
        begin_image(job, &r->residual, PEL_DEPTH_FLOAT);
    const pel_mark mark = pel_run_mark(&job->run);
    for (size_t number = 0; number < pel_block_count(&v->blocks) && pel_run_ok(&job->run); number++) {
        restore_block(v, number);
        pel_run_release(&job->run, mark);
        pel_run_trim(&job->run);
    }
    if (v->hot_voxels)
        pel_note(job, "left out %zu hot voxels, which are sharper than the PSF allows", v->hot_voxels);
    finish_image(v, &r->image, job->options->strength == 0);
    finish_image(v, &r->lower, false);
    finish_image(v, &r->upper, false);
    pel_judge_volume(job, &v->evidence, &v->noise, is_default(&job->options->sampling));
}

pel_status pel_restore_volume_with(pel_result *result, const pel_image *y, const pel_prior *prior,
                                   const pel_options *options, const pel_volume_tuning *tuning,
                                   pel_error *err)
{
    volume_job v = {.prior = prior, .tuning = tuning};
    pel_job_begin(&v.job, result, y, options);
    v.job.run.cancelled = heartbeat;
    v.job.run.cancelled_context = &v;
    check_request(&v.job);
    pel_job_reserve(&v.job, prior);
    if (pel_run_ok(&v.job.run))
        restore(&v);
    return pel_job_end(&v.job, err);
}

pel_status pel_restore_volume(pel_result *result, const pel_image *y, const pel_prior *prior,
                              const pel_options *options, pel_error *err)
{
    const pel_volume_tuning usual = pel_usual_volume_tuning();
    return pel_restore_volume_with(result, y, prior, options, &usual, err);
}
