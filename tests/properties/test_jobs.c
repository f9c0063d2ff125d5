/* Whole jobs on random problems, through the public API. */
#include "pellucid/settings.h"
#include "priors/prior.h"
#include "properties/trial.h"
#include "restore/scenes.h"
#include "restore/white.h"

/* The images of a job are scratch memory of `run`. */
typedef struct job {
    pel_run run;
    pel_image y;
    pel_options options;
} job;

static pel_image image_of(pel_vec planes, pel_depth depth)
{
    const pel_image image = {
        pel_vec_like(planes).data, planes.shape.h, planes.shape.w, planes.shape.c, depth, false};
    pel_vec_to_pixels(image.data, image.channels, planes);
    return image;
}

static double top_of(pel_depth depth)
{
    return depth == PEL_DEPTH_8 ? 255 : depth == PEL_DEPTH_16 ? 65535 : 1;
}

/* Stores `planes`, on which full scale is 1, at any depth. */
static void take_picture(trial *t, job *j, pel_vec planes)
{
    const pel_depth depth = (pel_depth)between(t, PEL_DEPTH_FLOAT, PEL_DEPTH_16);
    describe(t, " %zux%zux%zu to %g", planes.shape.h, planes.shape.w, planes.shape.c, top_of(depth));
    pel_vec_scale(planes, top_of(depth), planes);
    if (depth != PEL_DEPTH_FLOAT)
        PEL_MAP(planes, ROUND, .a = planes, .p = 0, .q = top_of(depth));
    j->y = image_of(planes, depth);
}

/* It need not be a measurement that the problem could have made: people misstate theirs. */
static pel_vec any_picture(trial *t, pel_run *run, pel_shape shape)
{
    enum { FLAT, RAMP, STEP, POINTS };
    static const char *const names[] = {"flat", "ramp", "step", "points"};
    const size_t kind = between(t, FLAT, POINTS);
    const double level = 0.5 * (double)between(t, 0, 2), noise = one_in(t, 3) ? 0 : log_uniform(t, 1e-4, 0.3);
    describe(t, " %s %g + noise %.2g", names[kind], level, noise);
    const pel_vec planes = pel_vec_host(run, shape);
    for (size_t i = 0; i < pel_vec_size(planes); i++) {
        const double across = (double)(i % shape.w + i / shape.w % shape.h) / (double)(shape.h + shape.w);
        const double values[] = {level, across, across < 0.4 ? 0.1 : level, i % 61 ? 0.02 : 1};
        planes.data[i] = (float)values[kind];
    }
    pel_vec_add_noise(planes, noise);
    return planes;
}

static void choose_blur(trial *t, job *j)
{
    pel_blur *blur = &j->options.problem.blur;
    blur->kind = one_in(t, 3) ? PEL_BLUR_NONE : (pel_blur_kind)between(t, PEL_BLUR_KERNEL, PEL_BLUR_LINE);
    blur->size = log_uniform(t, 0.2, blur->kind == PEL_BLUR_GAUSSIAN ? 3 : 9);
    blur->angle = (double)between(t, 0, 360);
    if (blur->kind == PEL_BLUR_KERNEL)
        blur->kernel = image_of(any_kernel(t, &j->run, j->y.channels - j->y.alpha, j->y.height, j->y.width),
                                PEL_DEPTH_FLOAT);
    j->options.problem.boundary = (pel_boundary)between(t, PEL_BOUNDARY_AUTO, PEL_BOUNDARY_MIRROR);
}

static void choose_measurement(trial *t, job *j)
{
    pel_problem *p = &j->options.problem;
    choose_blur(t, j);
    p->scale = one_in(t, 4) ? between(t, 2, j->y.height * j->y.width < 100 ? 8 : 2) : 1;
    if (one_in(t, 3)) {
        const pel_vec mask = any_mask(t, &j->run, (pel_shape){1, 1, j->y.height, j->y.width});
        PEL_MAP(mask, AFFINE, .a = mask, .p = -1, .q = 1);
        p->mask = image_of(mask, PEL_DEPTH_FLOAT);
    }
}

static void choose_the_rest_of_the_problem(trial *t, job *j)
{
    pel_problem *p = &j->options.problem;
    if (one_in(t, 8))
        p->photons.gain = top_of(j->y.depth) / log_uniform(t, 3, 3000);
    else if (one_in(t, 2))
        p->noise = one_in(t, 3) ? 0 : log_uniform(t, 1e-4, 1);
    if (isnan(p->photons.gain) && one_in(t, 4))
        p->light = one_in(t, 2) ? PEL_LIGHT_LINEAR : PEL_LIGHT_STORED;
    if (p->blur.kind > PEL_BLUR_KERNEL && one_in(t, 10))
        p->blur.size = p->blur.angle = PEL_AUTO;
    if (one_in(t, 10)) {
        p->crop = (pel_rect){between(t, 0, j->y.width - 1), .y = 0};
        p->crop.y = between(t, 0, j->y.height - 1);
        p->crop.width = between(t, 1, j->y.width - p->crop.x);
        p->crop.height = between(t, 1, j->y.height - p->crop.y);
    }
}

static void begin_any_job(trial *t, job *j, size_t pixels)
{
    *j = (job){run_of(t, 1), .options = pel_default_options()};
    pel_shape shape = any_shape(t, pixels);
    shape.c += one_in(t, 8);
    take_picture(t, j, any_picture(t, &j->run, shape));
    j->y.alpha = shape.c == 4;
    j->options.sampling.seed = t->stream.seed;
    j->options.extras.residual = one_in(t, 4);
    choose_measurement(t, j);
    choose_the_rest_of_the_problem(t, j);
}

static pel_status restore(pel_result *result, trial *t, const job *j, const pel_prior *prior,
                          pel_error *error)
{
    describe(t, " %s", pel_options_describe(&j->options, NULL).text);
    return pel_restore(result, &j->y, prior, &j->options, error);
}

/* Whether the product says that it does not do this job, and the job is such a one. */
static bool is_refused_rightly(const job *j, const pel_prior *prior, const char *message)
{
    const pel_problem *p = &j->options.problem;
    const bool fitted = p->blur.kind > PEL_BLUR_KERNEL && isnan(p->blur.size),
               blurred = p->blur.kind != PEL_BLUR_NONE;
    const bool diagonal = blurred + (p->scale > 1) + !!p->mask.data <= 1 && isnan(p->photons.gain) &&
                          (!blurred || (p->boundary == PEL_BOUNDARY_PERIODIC && !p->crop.width));
    return (fitted && strstr(message, "too small to fit")) ||
           (j->options.sampling.method == PEL_METHOD_DDRM && !diagonal &&
            strstr(message, "singular vectors")) ||
           (prior->tau_max < 0.1 && strstr(message, "covers noise up to")) ||
           (j->options.extras.bounds && strstr(message, "were calibrated")) ||
           (p->mask.data && p->crop.width && strstr(message, "hides every pixel"));
}

static void expect_picture(trial *t, const job *j, pel_image image)
{
    const pel_problem *p = &j->options.problem;
    const size_t h = p->crop.width ? p->crop.height : j->y.height,
                 w = p->crop.width ? p->crop.width : j->y.width;
    expect(t, image.height == p->scale * h && image.width == p->scale * w && image.channels == j->y.channels,
           "the result is %zux%zux%zu", image.height, image.width, image.channels);
    for (size_t i = 0; i < values_in(image) && !t->failed; i++) {
        const float v = image.data[i];
        const bool storable =
            image.depth == PEL_DEPTH_FLOAT || (v == roundf(v) && 0 <= v && v <= top_of(image.depth));
        expect(t, isfinite(v) && storable, "value %zu is %g", i, v);
    }
}

static bool same_image(pel_image a, pel_image b)
{
    return values_in(a) == values_in(b) && (!a.data || !memcmp(a.data, b.data, values_in(a) * sizeof(float)));
}

static void expect_the_same_with_more_threads(trial *t, job *j, const pel_prior *prior,
                                              const pel_result *want)
{
    pel_result got;
    j->options.threads = between(t, 2, 5);
    bool same = pel_restore(&got, &j->y, prior, &j->options, NULL) == PEL_OK &&
                same_image(got.image, want->image) && same_image(got.lower, want->lower) &&
                same_image(got.upper, want->upper) && same_image(got.residual, want->residual) &&
                got.verdict == want->verdict && !strcmp(got.notes, want->notes);
    for (size_t i = 0; i < got.sample_count; i++)
        same = same && same_image(got.samples[i], want->samples[i]);
    expect(t, same, "%zu threads change the result", j->options.threads);
    pel_result_free(&got);
}

static void expect_sound_result(trial *t, const job *j, const pel_result *result)
{
    expect_picture(t, j, result->image);
    expect(t, result->sample_count == j->options.extras.samples, "there are %zu samples",
           result->sample_count);
    for (size_t i = 0; i < result->sample_count; i++)
        expect_picture(t, j, result->samples[i]);
    expect(t, !strstr(result->notes, "nan") && !strstr(result->advice, "nan"), "it says: %s%s", result->notes,
           result->advice);
    if (!j->options.extras.bounds)
        return;
    expect_picture(t, j, result->lower);
    expect_picture(t, j, result->upper);
    for (size_t i = 0; i < values_in(result->image) && !t->failed; i++)
        expect(t, result->lower.data[i] <= result->upper.data[i], "bounds %zu are crossed", i);
}

/* Runs the job, and ends it. */
static void expect_result_or_refusal(trial *t, job *j, const pel_prior *prior)
{
    pel_result result;
    pel_error error;
    j->options.threads = 1;
    if (restore(&result, t, j, prior, &error) != PEL_OK) {
        expect(t, is_refused_rightly(j, prior, error.message) && !result.image.data, "refused: %s",
               error.message);
    } else {
        expect_sound_result(t, j, &result);
        if (one_in(t, 3))
            expect_the_same_with_more_threads(t, j, prior, &result);
    }
    pel_result_free(&result);
    expect_success(t, &j->run);
}

static void the_default_gives_a_picture_and_bounds(trial *t)
{
    job j;
    begin_any_job(t, &j, one_in(t, 8) ? 4000 : 400);
    j.options.sampling.calls = one_in(t, 4) ? (long)between(t, 1, 9) : 0;
    j.options.extras.bounds = !j.options.sampling.calls && one_in(t, 2);
    j.options.extras.level = 0.5 + 0.49 * pel_uniform(&t->stream);
    expect_result_or_refusal(t, &j, builtin_prior());
}

/* Large enough for every estimate that is made from a picture, and to be shared among threads. The prior is
 * one that costs nothing. */
static void larger_pictures_are_assessed(trial *t)
{
    job j;
    pel_prior *prior = white_prior();
    begin_any_job(t, &j, 30000);
    j.options.sampling.calls = 2;
    expect_result_or_refusal(t, &j, prior);
    pel_prior_free(prior);
}

static void every_method_gives_a_picture(trial *t)
{
    job j;
    begin_any_job(t, &j, 200);
    pel_sampling *s = &j.options.sampling;
    s->method = (pel_method)(t->stream.seed % (PEL_METHOD_PC + 1));
    s->preset = PEL_PRESET_PAPER;
    s->calls = (long)between(t, s->method == PEL_METHOD_MGPS ? 7 : 2, 12);
    s->direct = s->method == PEL_METHOD_IMEX && one_in(t, 2);
    expect_result_or_refusal(t, &j, builtin_prior());
}

/* Schedules have 1000 times and a usual range of noise levels, and a caller need keep to neither. */
static void methods_take_any_range_and_count(trial *t)
{
    static const pel_method methods[] = {
        PEL_METHOD_IMEX, PEL_METHOD_DIFFPIR, PEL_METHOD_DDRM, PEL_METHOD_RED_DIFF, PEL_METHOD_DAPS,
        PEL_METHOD_SC0,  PEL_METHOD_SC,      PEL_METHOD_VM0,  PEL_METHOD_VM,       PEL_METHOD_NC};
    job j;
    begin_any_job(t, &j, 6);
    pel_prior *prior = white_prior();
    prior->tau_min = log_uniform(t, 1e-4, 1);
    prior->tau_max = prior->tau_min * log_uniform(t, 1.5, 1e5);
    describe(t, " tau %.2g to %.2g", prior->tau_min, prior->tau_max);
    j.options.sampling.method = methods[t->stream.seed % PEL_COUNT(methods)];
    j.options.sampling.calls =
        (long)(one_in(t, 4) && j.options.sampling.method != PEL_METHOD_DAPS ? between(t, 1001, 1100)
                                                                            : between(t, 2, 30));
    expect_result_or_refusal(t, &j, prior);
    pel_prior_free(prior);
}

static void samples_are_pictures(trial *t)
{
    job j;
    pel_prior *prior = white_prior();
    begin_any_job(t, &j, 60);
    j.options.extras.samples = between(t, 1, 3);
    expect_result_or_refusal(t, &j, prior);
    pel_prior_free(prior);
}

/* Every measurement maps a flat picture to itself. Without noise nothing else is as likely, so whatever is
 * left open, it must come back to within what an eye could see in a flat field: 1% of full scale. */
static void flat_pictures_come_back(trial *t)
{
    static const pel_shape extremes[] = {{1, 3, 1, 1}, {1, 1, 1, 5000}, {1, 3, 5000, 1}, {1, 1, 1, 1}};
    static const double levels[] = {0, 1, 0.2, 0.6};
    job j = {run_of(t, 1), .options = pel_default_options()};
    const size_t turn = t->stream.seed % 32;
    const pel_vec planes =
        pel_vec_host(&j.run, turn < PEL_COUNT(extremes) ? extremes[turn] : any_shape(t, 400));
    const double level = ONE_OF(t, levels);
    describe(t, " flat %g", level);
    pel_vec_fill(planes, level);
    take_picture(t, &j, planes);
    choose_measurement(t, &j);
    j.options.extras.unrounded = true;

    pel_result result;
    pel_error error = {0};
    const pel_status status = restore(&result, t, &j, builtin_prior(), &error);
    expect(t, status == PEL_OK, "refused: %s", error.message);
    double worst = 0;
    for (size_t i = 0; i < values_in(result.image); i++)
        worst = fmax(worst, fabs(result.image.data[i] / top_of(j.y.depth) - level));
    expect_at_most(t, "the largest change", worst, 0.01);
    pel_result_free(&result);
    expect_success(t, &j.run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROPERTY(the_default_gives_a_picture_and_bounds, 60),
        PROPERTY(larger_pictures_are_assessed, 20),
        PROPERTY(every_method_gives_a_picture, 52),
        PROPERTY(methods_take_any_range_and_count, 40),
        PROPERTY(samples_are_pictures, 10),
        PROPERTY(flat_pictures_come_back, 32),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
