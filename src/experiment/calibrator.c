/* Fitting a calibration: restore simulated measurements, and learn from their errors. */
#include "base/memory.h"
#include "base/parallel.h"
#include "base/quantile.h"
#include "base/sample.h"
#include "estimate/points/points.h"
#include "experiment/calibration_trials.h"
#include "pellucid/memory.h"
#include "restore/restoration.h"
#include "uncertainty/calibration.h"

enum {
    FOLDS = PEL_MIN_CALIBRATION_PICTURES,
    EXAMPLES = 800 * 1000, /* In all: 140 MB. */
    MOST_TRIALS = 100 * 1000,
    EXAMPLES_PER_STRIP = 4,
    TENTHS = 10,
};

/* The work of a calibration whose number of trials was not given. */
static const double USUAL_PIXELS = 20e6;

struct pel_calibrator {
    const pel_prior *prior;
    pel_options options;
    size_t pictures, trials_each, strips_each;
    size_t added;

    pel_example *examples;
    uint8_t *folds; /* Of each example. A picture's are all in one fold. */
    size_t count, capacity;

    /* The trial under way. */
    pel_stream stream;
    pel_mock_trial trial;
};

pel_status pel_calibrator_create(pel_calibrator **out, const pel_prior *prior, const pel_options *options,
                                 size_t pictures, size_t trials, pel_error *err)
{
    *out = NULL;
    if (pictures < PEL_MIN_CALIBRATION_PICTURES)
        return pel_blame(
            err, "pictures", PEL_ERR_ARGUMENT,
            "a calibration needs at least %d pictures, to test on some what it learns from others; "
            "there are %zu",
            PEL_MIN_CALIBRATION_PICTURES, pictures);
    if (pictures > MOST_TRIALS || trials > MOST_TRIALS)
        return pel_blame(err, "pictures", PEL_ERR_LIMIT, "a calibration takes at most %d pictures or trials",
                         MOST_TRIALS);
    if (pel_stated_plan(&options->problem).kind == PEL_LIKELIHOOD_CUSTOM)
        return pel_blame(
            err, "operator", PEL_ERR_UNSUPPORTED,
            "an operator of your own cannot measure crops; a calibration for all problems serves it");
    if (options->problem.crop.width || options->problem.scale < 1 || options->problem.scale > PEL_MAX_SCALE)
        return pel_blame(err, options->problem.crop.width ? "crop" : "scale", PEL_ERR_ARGUMENT,
                         "a calibration takes no crop, and a scale from 1 to %d", PEL_MAX_SCALE);

    const size_t usual = (size_t)fmin(USUAL_PIXELS / pel_mock_pixels(&options->problem), 1000) + 1;
    pel_calibrator plan = {prior, *options, pictures,
                           .trials_each = pel_ceil_div(trials ? trials : usual, pictures)};
    plan.options.extras = pel_default_options().extras;
    plan.strips_each = pel_min(EXAMPLES / EXAMPLES_PER_STRIP / (pictures * plan.trials_each) + 1, 512);
    plan.capacity = pictures * plan.trials_each * plan.strips_each * EXAMPLES_PER_STRIP;
    pel_calibrator *c = pel_alloc(1, sizeof *c + plan.capacity * (sizeof(pel_example) + 1));
    if (!c)
        return pel_fail(err, PEL_ERR_MEMORY, "out of memory for the calibration's examples");
    *c = plan;
    c->examples = (pel_example *)(c + 1);
    c->folds = (uint8_t *)(c->examples + c->capacity);
    *out = c;
    return PEL_OK;
}

/* The examples have their block, but do not fill it yet. A drawn problem may have larger crops than a stated
 * one. */
double pel_calibrator_memory(const pel_calibrator *c, const pel_image *picture)
{
    pel_options trial = c->options;
    trial.extras.bounds = true;
    const size_t side = (size_t)(2 * sqrt(pel_mock_pixels(&trial.problem))), scale = trial.problem.scale;
    const pel_image y = {.height = pel_min(side, picture->height) / scale + 1,
                         .width = pel_min(side, picture->width) / scale + 1,
                         .channels = picture->channels};
    const size_t for_each =
        sizeof(pel_example) + 1 + (FOLDS + 1) * sizeof(pel_example *) + (PEL_SIDES + 1) * sizeof(float);
    return (double)(c->capacity * for_each) + pel_restore_memory(&y, c->prior, &trial);
}

void pel_calibrator_free(pel_calibrator *calibrator)
{
    pel_free(calibrator);
}

/* ---- Gathering examples. ---- */

static size_t random_index(pel_calibrator *c, size_t count)
{
    return (size_t)(pel_uniform(&c->stream) * (double)count);
}

/* The truth's share of the evidence's picture, on the scale on which the restoration works. */
static pel_vec truth_for(const pel_calibrator *c, const pel_restoration *r, const pel_evidence *evidence)
{
    const pel_problem *p = r->job.problem;
    const pel_vec truth = pel_vec_like(evidence->picture);
    pel_vec_from_pixels(truth, c->trial.truth.data + evidence->first_channel, c->trial.truth.channels);
    PEL_MAP(truth, RESCALE, .a = truth, .p = (p->white + p->black) / 2, .q = 2 / (p->white - p->black));
    const pel_likelihood *l = r->posterior.likelihood;
    if (l->plan.points.data)
        pel_vec_combine(truth, 1, truth, -1, pel_vec_plane(l->plan.points, evidence->first_channel));
    if (l->encode)
        l->encode(l, truth);
    return truth;
}

/* Takes the trial's share of examples, from pixels that are all equally likely. Fitted points have errors of
 * their own, which are no lesson for the model. */
static void take_examples(pel_calibrator *c, const pel_restoration *r, const pel_evidence *evidence)
{
    const pel_vec truth = truth_for(c, r, evidence), errors = pel_vec_like(truth);
    const pel_sample sample = pel_sample_of(truth, (pel_vec){0});
    double starts[TENTHS];
    for (size_t k = 0; k < TENTHS; k++)
        starts[k] = !pel_is_measurement(&r->job) ? INFINITY
                    : k                          ? pel_sample_at(sample, (double)k / TENTHS)
                                                 : -INFINITY;
    const double stretch = exp(-r->posterior.log_contrast);
    pel_vec_combine(errors, stretch, truth, -stretch, evidence->picture);
    const pel_shape shape = evidence->picture.shape;
    const pel_vec points = r->job.plan.points_error;
    const double faint = r->job.plan.sigma * r->job.plan.sigma; /* Far below the noise, on either scale. */
    const size_t parts = c->trial.truth.channels == 3 ? 1 : c->trial.truth.channels;
    for (size_t s = evidence->first_channel; s < c->strips_each && pel_run_ok(errors.run); s += parts) {
        const size_t y = random_index(c, shape.h), left = random_index(c, shape.w) / PEL_STRIP * PEL_STRIP;
        pel_strip features[PEL_FEATURES];
        pel_evidence_features(features, evidence, y, left);
        for (size_t k = 0; k < EXAMPLES_PER_STRIP; k++) {
            const size_t i = random_index(c, pel_min(PEL_STRIP, shape.w - left));
            if (points.data &&
                points.data[(evidence->first_channel * shape.h + y) * shape.w + left + i] > faint)
                continue;
            pel_example *example = &c->examples[c->count];
            for (size_t f = 0; f < PEL_FEATURES; f++)
                example->features[f] = features[f].at[i];
            const size_t at = (random_index(c, shape.c) * shape.h + y) * shape.w + left + i;
            example->error = errors.data[at];
            for (example->tenth = 0; example->tenth < TENTHS && truth.data[at] >= starts[example->tenth];)
                example->tenth++;
            c->folds[c->count++] = (uint8_t)(c->added % FOLDS);
        }
    }
}

/* Restores a trial, and reads each of its pictures as pel_bounds_make would. */
static void study(pel_restoration *r, void *calibrator)
{
    if (!pel_restoration_pose(r))
        return;
    pel_posterior *p = &r->posterior;
    const pel_visibility visibility = pel_measure_visibility(p);
    const pel_probes probes = pel_probe(p, pel_restoration_solve(r));
    const size_t channels = p->likelihood->frame.c;
    const pel_mark mark = pel_run_mark(p->run);
    for (size_t first = 0; first < (channels == 3 ? 1 : channels); first++) {
        const pel_evidence evidence = pel_gather_evidence(p, &probes, visibility, first);
        if (pel_run_ok(p->run))
            take_examples(calibrator, r, &evidence);
        pel_run_release(p->run, mark);
    }
}

static bool cancelled(const pel_calibrator *c, size_t trial)
{
    const pel_progress progress = {c->added * c->trials_each + trial, c->pictures * c->trials_each, NULL};
    return c->options.progress && c->options.progress(c->options.progress_context, &progress);
}

static void run_trial(pel_calibrator *c, pel_run *run, const pel_image *picture, const pel_options *stated)
{
    c->trial = pel_draw_mock_trial(run, &c->stream, picture, stated);

    c->trial.restoring.extras.bounds = true; /* It takes as much memory. */
    pel_result measured = {0}, restored = {0};
    if (pel_run_ok(run) && !pel_degrade(&measured, &c->trial.truth, &c->trial.degrading, &run->error))
        pel_with_restoration(&restored, &measured.image, c->prior, &c->trial.restoring, study, c,
                             &run->error);
    pel_result_free(&measured);
    pel_result_free(&restored);
}

pel_status pel_calibrator_add(pel_calibrator *c, const pel_image *picture, pel_error *err)
{
    if (c->added == c->pictures)
        return pel_blame(err, "pictures", PEL_ERR_ARGUMENT, "the calibrator was made for %zu pictures",
                         c->pictures);
    pel_options stated = c->options;
    stated.progress = NULL;
    if (isnan(stated.problem.black) && picture->data) /* A crop may not show the whole range. */
        pel_image_range(&stated.problem.black, &stated.problem.white, picture);

    pel_run run = pel_run_begin(stated.threads);
    const size_t before = c->count;
    c->stream = (pel_stream){stated.sampling.seed, .draw = c->added};
    for (size_t trial = 0; trial < c->trials_each && pel_run_ok(&run); trial++) {
        run_trial(c, &run, picture, &stated);
        pel_run_release(&run, NULL);
        if (pel_run_ok(&run) && cancelled(c, trial + 1))
            pel_run_fail(&run, PEL_CANCELLED, "cancelled");
    }
    if (pel_run_ok(&run))
        c->added++;
    else
        c->count = before;
    return pel_run_end(&run, err);
}

/* ---- Fitting. ---- */

typedef struct folds_fit {
    const pel_calibrator *calibrator;
    pel_error_model models[FOLDS + 1]; /* Each without one fold, and the last with all. */
    const pel_example **chosen;        /* Room for every example, for each model. */
    float *scores; /* Of each example's sides, by the model that has not seen its picture. */
} folds_fit;

static void score_examples(float *score, const pel_error_model *model, const pel_example *const *examples,
                           size_t count, const pel_example *first)
{
    pel_strip features[PEL_FEATURES] = {0}, quantiles[PEL_OUTPUTS];
    for (size_t i = 0; i < count; i++)
        for (size_t f = 0; f < PEL_FEATURES; f++)
            features[f].at[i] = examples[i]->features[f];
    pel_model_predict(quantiles, model, features);
    for (size_t i = 0; i < count; i++)
        for (size_t side = 0; side < PEL_SIDES; side++) {
            const pel_strip *q = quantiles + side * PEL_QUANTILES;
            score[(size_t)(examples[i] - first) * PEL_SIDES + side] = pel_error_score(
                (const float[]){q[0].at[i], q[1].at[i], q[2].at[i]}, pel_log_reach(examples[i], side));
        }
}

static void fit_without(void *context, size_t fold, __attribute__((unused)) size_t worker)
{
    folds_fit *fit = context;
    const pel_calibrator *c = fit->calibrator;
    const pel_example **chosen = fit->chosen + fold * c->count;
    size_t kept = 0, held = c->count;
    for (size_t i = 0; i < c->count; i++)
        chosen[c->folds[i] == fold ? --held : kept++] = &c->examples[i];
    pel_model_fit(&fit->models[fold], chosen, kept);
    for (size_t i = held; i < c->count; i += PEL_STRIP)
        score_examples(fit->scores, &fit->models[fold], chosen + i, pel_min(PEL_STRIP, c->count - i),
                       c->examples);
}

static double level_at(size_t k)
{
    return 1 / (1 + exp(-PEL_TABLE_FIRST - (double)k / 2));
}

/* The score at which bounds hold each level among the examples of one tenth: a value is inside if both its
 * scores are below it. Raises `table` to that, if there are enough of them. */
static void raise_for_tenth(float *table, float *scratch, const folds_fit *fit, size_t tenth)
{
    enum { FEWEST = 200 };
    const pel_calibrator *c = fit->calibrator;
    size_t count = 0;
    for (size_t i = 0; i < c->count; i++)
        if (c->examples[i].tenth == tenth)
            scratch[count++] = fmaxf(fit->scores[PEL_SIDES * i], fit->scores[PEL_SIDES * i + 1]);
    for (size_t k = 0; k < PEL_TABLE_SIZE && count >= FEWEST; k++)
        table[k] = fmaxf(table[k], pel_quantile(scratch, count, level_at(k)));
}

/* Scientists look at the brightest parts, where the truth tends to lie above the result. So for measurements
 * the level is to hold in each tenth of brightness. It uses up the scores. */
static void fill_tables(pel_calibration *fitted, const folds_fit *fit, float *scratch)
{
    for (size_t k = 0; k < PEL_TABLE_SIZE; k++)
        fitted->measurement_scores[k] = -INFINITY;
    for (size_t tenth = 1; tenth <= TENTHS; tenth++)
        raise_for_tenth(fitted->measurement_scores, scratch, fit, tenth);
    for (size_t k = 0; k < PEL_TABLE_SIZE; k++) { /* Each side takes half the misses. */
        fitted->scores[k] =
            pel_quantile(fit->scores, PEL_SIDES * fit->calibrator->count, (1 + level_at(k)) / 2);
        fitted->measurement_scores[k] = fmaxf(fitted->measurement_scores[k], fitted->scores[k]);
    }
}

/* Cross-conformal prediction (Vovk 2015): a model is too sure of the pictures that it was fitted on, so the
 * table comes from models that were fitted on the others. */
pel_status pel_calibrator_fit(pel_calibration **out, const pel_calibrator *c, pel_error *err)
{
    *out = NULL;
    if (c->added < PEL_MIN_CALIBRATION_PICTURES)
        return pel_blame(err, "pictures", PEL_ERR_ARGUMENT,
                         "a calibration needs at least %d pictures, and has had %zu",
                         PEL_MIN_CALIBRATION_PICTURES, c->added);
    pel_run run = pel_run_begin(c->options.threads);
    folds_fit fit = {c, .chosen = pel_run_alloc(&run, (FOLDS + 1) * c->count, sizeof(pel_example *)),
                     .scores = pel_run_alloc(&run, PEL_SIDES * c->count, sizeof(float))};
    float *scratch = pel_run_alloc(&run, c->count, sizeof(float));
    if (pel_run_ok(&run)) {
        pel_parallel_for(run.threads, FOLDS + 1, fit_without, &fit);
        pel_calibration fitted = {PEL_CALIBRATED_METHOD, c->prior->fingerprint,
                                  pel_describe_sampling(&c->options.sampling), .model = fit.models[FOLDS]};
        fill_tables(&fitted, &fit, scratch);
        pel_calibration_seal(out, &fitted, &run.error);
    }
    return pel_run_end(&run, err);
}
