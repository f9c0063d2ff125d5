#include "uncertainty/bounds.h"

#include "base/cpu.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "estimate/noise.h"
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
                               pel_measure_visibility(p)};
    if (!bounds.calibration)
        return bounds;
    if (bounds.calibration->fingerprint != prior->fingerprint)
        pel_run_blame(run, "calibration", PEL_ERR_UNSUPPORTED,
                      "the calibration was fitted for another prior; run 'pellucid calibrate' with this one");
    check_sampling(run, bounds.calibration, &job->options->sampling);
    check_visibility(run, &bounds.calibration->model, bounds.visibility);
    return bounds;
}

/* ---- From evidence to half-widths. ---- */

enum { MISSING, MEASURED, KINDS };

typedef struct tally {
    double sum[KINDS], count[KINDS];
} tally;

typedef struct bounding {
    const pel_posterior *posterior;
    float level;
    const pel_calibration *calibration;
    const pel_evidence *evidence;
    float kept_noise;     /* Positive where measured pixels were passed through with this much noise. */
    pel_strip *quantiles; /* PEL_QUANTILES for each strip of each row. */
    tally *rows;          /* Of the middle quantile. */
    float typical[KINDS]; /* Its mean. */
    pel_vec half_width;
} bounding;

static pel_strip *quantiles_at(const bounding *b, size_t y, size_t left)
{
    return b->quantiles +
           (y * pel_ceil_div(b->posterior->likelihood->frame.w, PEL_STRIP) + left / PEL_STRIP) *
               PEL_QUANTILES;
}

static size_t kind_at(const pel_plan *plan, size_t y, size_t x)
{
    const pel_vec known = plan->known;
    return !known.data || known.data[y / plan->scale * known.shape.w + x / plan->scale] > 0 ? MEASURED
                                                                                            : MISSING;
}

static void predict_row(void *context, size_t y, __attribute__((unused)) size_t worker)
{
    static const float gaussian[PEL_QUANTILES] = {0.67449F, 1.64485F, 2.57583F};
    const bounding *b = context;
    const size_t w = b->posterior->likelihood->frame.w;
    tally row = {0};
    for (size_t left = 0; left < w; left += PEL_STRIP) {
        pel_strip features[PEL_FEATURES], *quantiles = quantiles_at(b, y, left);
        pel_evidence_features(features, b->evidence, y, left);
        pel_model_predict(quantiles, &b->calibration->model, features);
        for (size_t i = 0; i < pel_min(PEL_STRIP, w - left); i++) {
            const size_t kind = kind_at(&b->posterior->likelihood->plan, y, left + i);
            for (size_t q = 0; kind == MEASURED && b->kept_noise > 0 && q < PEL_QUANTILES; q++)
                quantiles[q].at[i] = pel_logf(gaussian[q] * b->kept_noise);
            row.sum[kind] += quantiles[1].at[i];
            row.count[kind]++;
        }
    }
    b->rows[y] = row;
}

/* Widths are least, for their coverage, when the wide ones take more of the misses than the narrow ones. So
 * the rate of misses goes as 2 w / (w + typical w), which averages to 1 and never doubles. Missing pixels are
 * only compared with each other, so that holes keep the stated level too. */
PEL_VECTORISED static void bound_row(void *context, size_t y, __attribute__((unused)) size_t worker)
{
    const bounding *b = context;
    const size_t w = b->posterior->likelihood->frame.w;
    const float log_contrast = (float)b->posterior->log_contrast;
    const float level = b->level, movable = fminf(level, 1 - level);
    for (size_t left = 0; left < w; left += PEL_STRIP) {
        const size_t count = pel_min(PEL_STRIP, w - left);
        const pel_strip *quantiles = quantiles_at(b, y, left);
        pel_strip typical = quantiles[1], log_odds, width;
        for (size_t i = 0; i < count; i++)
            typical.at[i] = b->typical[kind_at(&b->posterior->likelihood->plan, y, left + i)];
        for (size_t i = 0; i < PEL_STRIP; i++) {
            const float rate = 2 / (1 + pel_expf(typical.at[i] - quantiles[1].at[i]));
            const float miss = pel_clampf(1 - level + movable * (rate - 1), 1e-6F, 1 - 1e-6F);
            log_odds.at[i] = pel_logf((1 - miss) / miss);
        }
        pel_calibrated_quantile(&width, b->calibration, quantiles, &log_odds);
        for (size_t i = 0; i < PEL_STRIP; i++)
            width.at[i] = pel_expf(pel_clampf(width.at[i] + log_contrast, -20, 1));
        memcpy(b->half_width.data + y * w + left, width.at, count * sizeof(float));
    }
}

static void bound_picture(bounding *b, pel_run *run)
{
    const size_t h = b->posterior->likelihood->frame.h;
    b->quantiles =
        pel_run_alloc(run, h * pel_ceil_div(b->posterior->likelihood->frame.w, PEL_STRIP) * PEL_QUANTILES,
                      sizeof(pel_strip));
    b->rows = pel_run_alloc(run, h, sizeof *b->rows);
    if (!pel_run_poll(run))
        return;
    pel_parallel_for(run->threads, h, predict_row, b);
    for (size_t kind = 0; kind < KINDS; kind++) {
        double sum = 0, count = 0;
        for (size_t y = 0; y < h; y++) {
            sum += b->rows[y].sum[kind];
            count += b->rows[y].count[kind];
        }
        b->typical[kind] = (float)(sum / fmax(count, 1));
    }
    if (pel_run_poll(run))
        pel_parallel_for(run->threads, h, bound_row, b);
}

/* Faint noise that was not stated is left in the measured pixels, and so is their error. */
static double kept_noise(const pel_job *job)
{
    const bool overlooked =
        job->plan.sigma == 0 && isnan(job->options->problem.noise) && pel_run_ok(&job->run);
    return overlooked ? pel_estimate_noise(job->plan.y, job->plan.known).white : 0;
}

/* A plane for each picture of the result, on the host. */
static void find_half_widths(pel_vec half_widths, const pel_bounds *bounds, pel_posterior *p, pel_vec x,
                             double level, double noise)
{
    const pel_mark start = pel_run_mark(x.run);
    const pel_probes probes = pel_probe(p, x);
    for (size_t c = 0; c < half_widths.shape.c; c++) {
        const pel_mark mark = pel_run_mark(x.run);
        const pel_evidence evidence = pel_gather_evidence(p, &probes, bounds->visibility, c);
        bounding b = {p,
                      (float)level,
                      bounds->calibration,
                      &evidence,
                      (float)(noise * exp(-p->log_contrast)),
                      .half_width = pel_vec_plane(half_widths, c)};
        bound_picture(&b, x.run);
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

void pel_bounds_make(const pel_bounds *bounds, pel_job *job, pel_posterior *p, pel_vec x)
{
    if (!bounds->calibration || !pel_run_ok(x.run))
        return;
    const pel_mark mark = pel_run_mark(x.run);
    const pel_likelihood *l = p->likelihood;
    const pel_shape frame = l->frame;
    const double noise = kept_noise(job);
    const pel_vec half_widths =
        pel_vec_host(x.run, (pel_shape){1, frame.c == 3 ? 1 : frame.c, frame.h, frame.w});
    find_half_widths(half_widths, bounds, p, x, job->options->extras.level, noise);
    pel_run_trim(x.run);

    const pel_vec bound = pel_vec_shaped(x, frame), reach = pel_vec_on_device(half_widths);

    for (int sign = -1; sign <= 1; sign += 2) {
        pel_vec_window(bound, x, (ptrdiff_t)l->top, (ptrdiff_t)l->left, PEL_EDGE_ZERO);
        if (noise > 0 && l->weights.data) /* The result has the measured values there, and not those of x. */
            PEL_MAP(bound, SELECT, .a = l->weights, .p = 0, .b = l->y, .c = bound);
        PEL_MAP(bound, BOUND, .a = bound, .b = reach, .p = sign, .q = half_step(job, l));
        (noise > 0 ? pel_job_export_scene : pel_job_export_estimate)(
            job, sign < 0 ? &job->result->lower : &job->result->upper, l, bound);
    }

    pel_run_release(x.run, mark);
}
