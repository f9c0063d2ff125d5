#include "uncertainty/bounds.h"

#include "base/cpu.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "estimate/noise.h"

/* Rarer errors than these are too few, in a calibration's examples, to be measured. */
static const double LEAST_LEVEL = 0.01, MOST_LEVEL = 0.999;

/* How far a problem's sight may lie outside the calibration's: a factor of 1.3 in the noise. */
static const float SIGHT_MARGIN = 0.55F;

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

static void check_sight(pel_run *run, const pel_error_model *model, pel_sight sight)
{
    for (size_t k = 0; k < PEL_BANDS; k++)
        if (sight.bands[k] < model->least[k] - SIGHT_MARGIN || sight.bands[k] > model->most[k] + SIGHT_MARGIN)
            pel_run_blame(
                run, "calibration", PEL_ERR_UNSUPPORTED,
                "the error bars were calibrated on measurements with %s noise or loss of detail than "
                "this one; run 'pellucid calibrate' for this problem",
                sight.bands[k] < model->least[k] ? "less" : "more");
}

pel_bounds pel_bounds_prepare(pel_restoration *r)
{
    pel_run *run = &r->job.run;
    const pel_extras *extras = &r->job.options->extras;
    if (!extras->bounds || !pel_run_ok(run))
        return (pel_bounds){0};
    if (!(LEAST_LEVEL <= extras->level && extras->level <= MOST_LEVEL))
        pel_run_blame(run, "level", PEL_ERR_ARGUMENT, "level must be from %g to %g, not %g", LEAST_LEVEL,
                      MOST_LEVEL, extras->level);
    const pel_prior *prior = r->posterior.prior;
    const pel_bounds bounds = {extras->calibration ? extras->calibration : own_calibration(run, prior),
                               pel_measure_sight(r)};
    if (!bounds.calibration || bounds.calibration->study)
        return bounds;
    if (bounds.calibration->fingerprint != prior->fingerprint)
        pel_run_blame(run, "calibration", PEL_ERR_UNSUPPORTED,
                      "the calibration was fitted for another prior; run 'pellucid calibrate' with this one");
    check_sampling(run, bounds.calibration, &r->job.options->sampling);
    check_sight(run, &bounds.calibration->model, bounds.sight);
    return bounds;
}

/* ---- From evidence to half-widths. ---- */

enum { MISSING, MEASURED, KINDS };

typedef struct tally {
    double sum[KINDS], count[KINDS];
} tally;

typedef struct picture_job {
    const pel_restoration *r;
    const pel_calibration *calibration;
    const pel_evidence *evidence;
    float kept_noise;     /* Positive where measured pixels were passed through with this much noise. */
    pel_strip *quantiles; /* PEL_QUANTILES for each strip of each row. */
    tally *rows;          /* Of the middle quantile. */
    float typical[KINDS]; /* Its mean. */
    pel_vec half_width;
} picture_job;

static pel_strip *quantiles_at(const picture_job *job, size_t y, size_t left)
{
    return job->quantiles + (y * pel_ceil_div(job->r->frame.w, PEL_STRIP) + left / PEL_STRIP) * PEL_QUANTILES;
}

static size_t kind_at(const pel_job *job, size_t y, size_t x)
{
    const size_t scale = job->problem->scale;
    return !job->known.data || job->known.data[y / scale * job->known.shape.w + x / scale] > 0 ? MEASURED
                                                                                               : MISSING;
}

static void predict_row(void *context, size_t y, __attribute__((unused)) size_t worker)
{
    static const float gaussian[PEL_QUANTILES] = {0.67449F, 1.64485F, 2.57583F};
    const picture_job *job = context;
    const size_t w = job->r->frame.w;
    tally row = {0};
    for (size_t left = 0; left < w; left += PEL_STRIP) {
        pel_strip features[PEL_FEATURES], *quantiles = quantiles_at(job, y, left);
        pel_evidence_features(features, job->evidence, y, left);
        pel_model_predict(quantiles, &job->calibration->model, features);
        for (size_t i = 0; i < pel_min(PEL_STRIP, w - left); i++) {
            const size_t kind = kind_at(&job->r->job, y, left + i);
            for (size_t q = 0; kind == MEASURED && job->kept_noise > 0 && q < PEL_QUANTILES; q++)
                quantiles[q].at[i] = pel_logf(gaussian[q] * job->kept_noise);
            row.sum[kind] += quantiles[1].at[i];
            row.count[kind]++;
        }
    }
    job->rows[y] = row;
}

/* Widths are least, for their coverage, when the wide ones take more of the misses than the narrow ones. So
 * the rate of misses goes as 2 w / (w + typical w), which averages to 1 and never doubles. Missing pixels are
 * only compared with each other, so that holes keep the stated level too. */
PEL_VECTORISED static void bound_row(void *context, size_t y, __attribute__((unused)) size_t worker)
{
    const picture_job *job = context;
    const size_t w = job->r->frame.w;
    const float log_contrast = (float)job->r->posterior.log_contrast;
    const float level = (float)job->r->job.options->extras.level, movable = fminf(level, 1 - level);
    for (size_t left = 0; left < w; left += PEL_STRIP) {
        const size_t count = pel_min(PEL_STRIP, w - left);
        const pel_strip *quantiles = quantiles_at(job, y, left);
        pel_strip typical = quantiles[1], log_odds, width;
        for (size_t i = 0; i < count; i++)
            typical.at[i] = job->typical[kind_at(&job->r->job, y, left + i)];
        for (size_t i = 0; i < PEL_STRIP; i++) {
            const float rate = 2 / (1 + pel_expf(typical.at[i] - quantiles[1].at[i]));
            const float miss = pel_clampf(1 - level + movable * (rate - 1), 1e-6F, 1 - 1e-6F);
            log_odds.at[i] = pel_logf((1 - miss) / miss);
        }
        pel_calibrated_quantile(&width, job->calibration, quantiles, &log_odds);
        for (size_t i = 0; i < PEL_STRIP; i++)
            width.at[i] = pel_expf(pel_clampf(width.at[i] + log_contrast, -20, 1));
        memcpy(job->half_width.data + y * w + left, width.at, count * sizeof(float));
    }
}

static void bound_picture(picture_job *job, pel_run *run)
{
    const size_t h = job->r->frame.h;
    job->quantiles =
        pel_run_alloc(run, h * pel_ceil_div(job->r->frame.w, PEL_STRIP) * PEL_QUANTILES, sizeof(pel_strip));
    job->rows = pel_run_alloc(run, h, sizeof *job->rows);
    if (!pel_run_poll(run))
        return;
    pel_parallel_for(run->threads, h, predict_row, job);
    for (size_t kind = 0; kind < KINDS; kind++) {
        double sum = 0, count = 0;
        for (size_t y = 0; y < h; y++) {
            sum += job->rows[y].sum[kind];
            count += job->rows[y].count[kind];
        }
        job->typical[kind] = (float)(sum / fmax(count, 1));
    }
    if (pel_run_poll(run))
        pel_parallel_for(run->threads, h, bound_row, job);
}

/* Faint noise that was not stated is left in the measured pixels, and so is their error. */
static double kept_noise(const pel_restoration *r)
{
    const pel_job *job = &r->job;
    const bool overlooked = r->sigma == 0 && isnan(job->options->problem.noise) && pel_run_ok(&job->run);
    return overlooked ? pel_estimate_noise(job->image, job->known).white : 0;
}

/* A plane for each picture of the result, on the host. */
static void find_half_widths(pel_vec half_widths, const pel_bounds *bounds, pel_restoration *r, pel_vec x,
                             double noise)
{
    const pel_calibration *calibration = bounds->calibration;
    const pel_mark start = pel_run_mark(x.run);
    const pel_probes probes = pel_probe(r, x);
    for (size_t c = 0; c < half_widths.shape.c; c++) {
        const pel_mark mark = pel_run_mark(x.run);
        const pel_evidence evidence = pel_gather_evidence(r, &probes, bounds->sight, c);
        picture_job job = {r, calibration, &evidence, (float)(noise * exp(-r->posterior.log_contrast)),
                           .half_width = pel_vec_plane(half_widths, c)};
        if (!calibration->study)
            bound_picture(&job, x.run);
        else if (pel_run_ok(x.run))
            calibration->study(calibration->context, r, &evidence);
        pel_run_release(x.run, mark);
    }
    pel_run_release(x.run, start);
}

/* A file of whole numbers gets those that lie inside the bounds, so that rounding leaves the rate as it is.
 * To that end each bound moves in by just under half a step before it is rounded to the nearest. */
static double half_step(const pel_restoration *r)
{
    const pel_job *job = &r->job;
    if (r->counts.span) /* There the bounds are on the root of a count, and just round to the nearest. */
        return 0;
    const bool whole = job->input->depth != PEL_DEPTH_FLOAT && !job->options->extras.unrounded;
    return whole ? 0.999 / (job->problem->white - job->problem->black) : 0;
}

void pel_bounds_make(const pel_bounds *bounds, pel_restoration *r, pel_vec x)
{
    if (!bounds->calibration || !pel_run_ok(x.run))
        return;
    const pel_mark mark = pel_run_mark(x.run);
    const pel_shape frame = r->frame;
    const double sigma = r->sigma, noise = kept_noise(r);
    const pel_vec half_widths =
        pel_vec_host(x.run, (pel_shape){1, frame.c == 3 ? 1 : frame.c, frame.h, frame.w});
    find_half_widths(half_widths, bounds, r, x, noise);
    pel_run_trim(x.run);

    const pel_vec bound = pel_vec_shaped(x, frame), reach = pel_vec_on_device(half_widths);
    r->sigma = fmax(sigma, noise); /* With noise, the export does not put the measured pixels back. */
    for (int sign = -1; sign <= 1 && !bounds->calibration->study; sign += 2) {
        pel_vec_window(bound, x, (ptrdiff_t)r->top, (ptrdiff_t)r->left, PEL_EDGE_ZERO);
        if (noise > 0 && r->weights.data) /* The result has the measured values there, and not those of x. */
            PEL_MAP(bound, SELECT, .a = r->weights, .p = 0, .b = r->y, .c = bound);
        PEL_MAP(bound, BOUND, .a = bound, .b = reach, .p = sign, .q = half_step(r));
        pel_restoration_export(r, sign < 0 ? &r->job.result->lower : &r->job.result->upper, bound);
    }
    r->sigma = sigma;
    pel_run_release(x.run, mark);
}
