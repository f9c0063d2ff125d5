#include "uncertainty/bounds.h"

#include "base/cpu.h"
#include "base/image.h"
#include "estimate/noise.h"
#include "estimate/points/points.h"
#include "samplers/methods.h"

/* Rarer errors than these are too few, in a calibration's examples, to be measured. */
static const double LEAST_LEVEL = 0.01, MOST_LEVEL = 0.999;

/* How far a problem's visibility may lie outside the calibration's: a factor of 1.3 in the noise. */
static const float VISIBILITY_MARGIN = 0.55F;

/* From this many calls on, the fast preset's errors hardly change. */
enum { ENOUGH_CALLS = 6 };

/* ---- Whether a calibration applies. ---- */

static void free_calibration(void *calibration)
{
    pel_calibration_free(calibration);
}

static const pel_calibration *own_calibration(pel_run *run, const pel_prior *prior)
{
    if (!prior->calibration) {
        pel_run_blame(run, "calibration", PEL_ERR_UNSUPPORTED,
                      "this prior has no calibration for error bars; fit one on clean images with 'pellucid "
                      "calibrate', and pass it as --calibration");
        return NULL;
    }
    pel_calibration *calibration = NULL;
    void **slot = pel_run_slot(run, prior->calibration, free_calibration);
    if (slot &&
        !pel_calibration_parse(&calibration, prior->calibration, strlen(prior->calibration), &run->error))
        *slot = calibration;
    return calibration;
}

static void check_sampling(pel_run *run, const pel_calibration *calibration, const pel_sampling *sampling)
{
    const char *fitted = calibration->sampling.text;
    const pel_options_text asked = pel_describe_sampling(sampling);
    const bool as_good = !*fitted && pel_is_fast(sampling) && sampling->calls >= ENOUGH_CALLS;
    if (strcmp(asked.text, fitted) != 0 && !as_good)
        pel_run_blame(
            run, "calibration", PEL_ERR_UNSUPPORTED,
            "the error bars were calibrated for %.150s, not for %.150s; run 'pellucid calibrate' with "
            "these settings",
            *fitted ? fitted : "the default sampler", *asked.text ? asked.text : "the default sampler");
}

static void check_visibility(pel_run *run, const pel_error_model *model, pel_visibility visibility)
{
    for (size_t k = 0; k < PEL_OCTAVES; k++)
        if (visibility.octaves[k] < model->least[k] - VISIBILITY_MARGIN ||
            visibility.octaves[k] > model->most[k] + VISIBILITY_MARGIN)
            pel_run_blame(
                run, "calibration", PEL_ERR_UNSUPPORTED,
                "the error bars were calibrated on measurements with %s noise or loss of detail than "
                "this one; run 'pellucid calibrate' for this problem",
                visibility.octaves[k] < model->least[k] ? "less" : "more");
}

pel_bounds pel_bounds_prepare(pel_job *job, const pel_posterior *p)
{
    pel_run *run = &job->run;
    const pel_extras *extras = &job->options->extras;
    if (!extras->bounds || !pel_run_ok(run))
        return (pel_bounds){0};
    if (!(LEAST_LEVEL <= extras->level && extras->level <= MOST_LEVEL))
        pel_run_blame(run, "level", PEL_ERR_ARGUMENT, "level must be from %g to %g, not %g", LEAST_LEVEL,
                      MOST_LEVEL, extras->level);
    const pel_prior *prior = p->prior;
    const pel_bounds bounds = {extras->calibration ? extras->calibration : own_calibration(run, prior),
                               pel_measure_visibility(p), pel_is_measurement(job)};
    if (!bounds.calibration)
        return bounds;
    if (bounds.calibration->method != PEL_CALIBRATED_METHOD)
        pel_run_blame(run, "calibration", PEL_ERR_UNSUPPORTED,
                      "the calibration was fitted by another release, whose results have other errors; run "
                      "'pellucid calibrate' again%s",
                      extras->calibration ? "" : " for this prior, and pass it as --calibration");
    if (bounds.calibration->fingerprint != prior->fingerprint)
        pel_run_blame(run, "calibration", PEL_ERR_UNSUPPORTED,
                      "the calibration was fitted for another prior; run 'pellucid calibrate' with this one");
    check_sampling(run, bounds.calibration, &job->options->sampling);
    check_visibility(run, &bounds.calibration->model, bounds.visibility);
    return bounds;
}

/* ---- From evidence to reaches: how far each bound lies from the result. ---- */

typedef struct bounding {
    const pel_posterior *posterior;
    const pel_error_model *model;
    const pel_evidence *evidence;
    float score;
    float kept_reach; /* Positive where measured pixels were passed through with their noise. */
    float *reaches[PEL_SIDES];
} bounding;

static bool is_measured(const pel_plan *plan, size_t y, size_t x)
{
    const pel_vec known = plan->known;
    return !known.data || known.data[y / plan->scale * known.shape.w + x / plan->scale] > 0;
}

PEL_VECTORISED static void bound_row(void *context, size_t y, __attribute__((unused)) size_t worker)
{
    const bounding *b = context;
    const pel_likelihood *l = b->posterior->likelihood;
    const float log_contrast = (float)b->posterior->log_contrast;
    for (size_t left = 0; left < l->frame.w; left += PEL_STRIP) {
        const size_t count = pel_min(PEL_STRIP, l->frame.w - left);
        pel_strip features[PEL_FEATURES], quantiles[PEL_OUTPUTS], reach;
        pel_evidence_features(features, b->evidence, y, left);
        pel_model_predict(quantiles, b->model, features);
        for (size_t side = 0; side < PEL_SIDES; side++) {
            pel_reach_at_score(&reach, quantiles + side * PEL_QUANTILES, b->score);
            for (size_t i = 0; i < PEL_STRIP; i++)
                reach.at[i] = pel_expf(pel_clampf(reach.at[i] + log_contrast, -20, 1));
            for (size_t i = 0; i < count && b->kept_reach > 0; i++)
                reach.at[i] = is_measured(&l->plan, y, left + i) ? b->kept_reach : reach.at[i];
            memcpy(b->reaches[side] + y * l->frame.w + left, reach.at, count * sizeof(float));
        }
    }
}

/* The z for which a standard Gaussian lies within z of 0 at this level, by Newton's method. */
static double gaussian_reach(double level)
{
    double z = 0;
    for (int i = 0; i < 20; i++)
        z += (level - erf(z / M_SQRT2)) * sqrt(M_PI / 2) * exp(z * z / 2);
    return z;
}

/* Faint noise that was not stated is left in the measured pixels, and so is their error. */
static double kept_noise(const pel_job *job)
{
    const bool overlooked =
        job->plan.sigma == 0 && isnan(job->options->problem.noise) && pel_run_ok(&job->run);
    return overlooked ? pel_estimate_noise(job->plan.y, job->plan.known).white : 0;
}

/* An image for each side, with a plane for each picture of the result, on the host. */
static void find_reaches(pel_vec reaches, const pel_bounds *bounds, pel_posterior *p, pel_vec x, double level,
                         double noise)
{
    const pel_mark start = pel_run_mark(x.run);
    const pel_probes probes = pel_probe(p, x);
    for (size_t c = 0; c < reaches.shape.c; c++) {
        const pel_mark mark = pel_run_mark(x.run);
        const pel_evidence evidence = pel_gather_evidence(p, &probes, bounds->visibility, c);
        bounding b = {p,
                      &bounds->calibration->model,
                      &evidence,
                      pel_calibrated_score(bounds->calibration, level, bounds->measurement),
                      (float)(noise * gaussian_reach(level)),
                      {pel_vec_plane(reaches, c).data, pel_vec_plane(reaches, reaches.shape.c + c).data}};
        pel_run_parallel(x.run, reaches.shape.h, 64, bound_row, &b);
        pel_run_release(x.run, mark);
    }
    pel_run_release(x.run, start);
}

/* A file of whole numbers gets those that lie inside the bounds, so that rounding leaves the rate as it is.
 * To that end each bound moves in by just under half a step before it is rounded to the nearest. */
static double half_step(const pel_job *job, const pel_likelihood *l)
{
    if (l->encode) /* There the bounds are on another scale, and just round to the nearest. */
        return 0;
    const bool whole = job->input->depth != PEL_DEPTH_FLOAT && !job->options->extras.unrounded;
    return whole ? 0.999 / (job->problem->white - job->problem->black) : 0;
}

/* The likelihood, with its points moved by so many of their errors. They never have less than no light. */
static pel_likelihood with_points_moved(const pel_likelihood *l, double errors)
{
    pel_likelihood moved = *l;
    if (l->plan.points.data) {
        moved.plan.points = pel_vec_like(l->plan.points);
        pel_vec_combine(moved.plan.points, 1, l->plan.points, errors, l->plan.points_error);
        PEL_MAP(moved.plan.points, CLAMP, .a = moved.plan.points, .p = 0, .q = INFINITY);
    }
    return moved;
}

/* An input without negative values has its zero at no light, below which no truth lies. */
static void respect_darkness(const pel_job *job)
{
    const pel_image *y = job->input, *x = &job->result->image;
    if (job->plan.kind == PEL_LIKELIHOOD_CUSTOM || !pel_run_ok(&job->run))
        return;
    for (size_t i = 0; i < pel_image_pixels(y) * y->channels; i++)
        if (y->data[i] < 0)
            return;
    float *lower = job->result->lower.data;
    for (size_t i = 0; i < pel_image_pixels(x) * x->channels; i++)
        lower[i] = lower[i] < 0 ? fminf(x->data[i], 0) : lower[i];
}

void pel_bounds_make(const pel_bounds *bounds, pel_job *job, pel_posterior *p, pel_vec x)
{
    if (!bounds->calibration || !pel_run_ok(x.run))
        return;
    const pel_mark mark = pel_run_mark(x.run);
    const pel_likelihood *l = p->likelihood;
    const pel_shape frame = l->frame;
    const double noise = kept_noise(job), level = job->options->extras.level;
    const pel_vec reaches =
        pel_vec_host(x.run, (pel_shape){PEL_SIDES, frame.c == 3 ? 1 : frame.c, frame.h, frame.w});
    find_reaches(reaches, bounds, p, x, level, noise);
    pel_run_trim(x.run);

    const pel_vec bound = pel_vec_shaped(x, frame);
    for (size_t side = 0; side < PEL_SIDES; side++) {
        const double sign = side ? 1 : -1;
        const pel_likelihood moved = with_points_moved(l, sign * gaussian_reach(level));
        pel_vec_window(bound, x, (ptrdiff_t)l->top, (ptrdiff_t)l->left, PEL_EDGE_ZERO);
        if (noise > 0 && l->weights.data) /* The result has the measured values there, and not those of x. */
            PEL_MAP(bound, SELECT, .a = l->weights, .p = 0, .b = l->y, .c = bound);
        PEL_MAP(bound, BOUND, .a = bound, .b = pel_vec_on_device(pel_vec_item(reaches, side)), .p = sign,
                .q = half_step(job, l));
        (noise > 0 ? pel_job_export_scene : pel_job_export_estimate)(
            job, side ? &job->result->upper : &job->result->lower, &moved, bound);
    }
    respect_darkness(job);
    pel_run_release(x.run, mark);
}
