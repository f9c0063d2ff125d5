/* With white pictures the error of a denoising is Gaussian with a known spread, and so are the
 * right bounds. */
#include "pellucid/pellucid.h"
#include "restore/white.h"
#include "support/check.h"
#include "uncertainty/calibration.h"

#include <jansson.h>
#include <stdlib.h>

static const double NOISE = 0.05;

static pel_prior *prior;
static pel_calibration *calibration;

static pel_options denoising(void)
{
    pel_options options = pel_default_options();
    options.problem.noise = NOISE;
    options.problem.black = 0;
    options.problem.white = 1;
    options.extras.bounds = true;
    options.extras.calibration = calibration;
    return options;
}

static int calibrate(__attribute__((unused)) void **state)
{
    enum { PICTURES = 4 };
    prior = white_prior();
    const pel_options options = denoising();
    pel_calibrator *calibrator;
    assert_int_equal(pel_calibrator_create(&calibrator, prior, &options, PICTURES, 2 * PICTURES, NULL),
                     PEL_OK);
    for (size_t i = 0; i < PICTURES; i++) {
        assert_int_equal(pel_calibrator_fit(&calibration, calibrator, NULL), PEL_ERR_ARGUMENT);
        pel_image picture = white_picture(150, 150, 1, i);
        assert_int_equal(pel_calibrator_add(calibrator, &picture, NULL), PEL_OK);
        pel_image_free(&picture);
    }
    assert_int_equal(pel_calibrator_fit(&calibration, calibrator, NULL), PEL_OK);
    pel_calibrator_free(calibrator);
    return 0;
}

static int release(__attribute__((unused)) void **state)
{
    pel_calibration_free(calibration);
    pel_prior_free(prior);
    return 0;
}

static size_t size_of(const pel_image *image)
{
    return image->height * image->width * image->channels;
}

static pel_status restore(pel_result *result, const pel_image *truth, const pel_options *options,
                          pel_error *err)
{
    pel_options simulation = denoising();
    simulation.problem = options->problem;
    pel_result measured;
    assert_int_equal(pel_degrade(&measured, truth, &simulation, NULL), PEL_OK);
    const pel_status status = pel_restore(result, &measured.image, prior, options, err);
    pel_result_free(&measured);
    return status;
}

static double share_held(const pel_result *result, const pel_image *truth)
{
    double held = 0;
    for (size_t i = 0; i < size_of(truth); i++) {
        assert_true(result->lower.data[i] <= result->image.data[i] &&
                    result->image.data[i] <= result->upper.data[i]);
        held += result->lower.data[i] <= truth->data[i] && truth->data[i] <= result->upper.data[i];
    }
    return held / (double)size_of(truth);
}

TEST(bounds_are_the_gaussian_ones)
{
    static const struct {
        double level, quantile, tolerance;
    } cases[] = {{0.2, 0.25335, 0.03}, {0.5, 0.67449, 0.03}, {0.9, 1.64485, 0.015}, {0.99, 2.57583, 0.006}};
    const double posterior_sd = 1 / hypot(1 / WHITE_SD, 1 / NOISE);
    pel_image truth = white_picture(97, 131, 2, 100);
    for (size_t k = 0; k < PEL_COUNT(cases); k++) {
        pel_options options = denoising();
        options.extras.level = cases[k].level;
        pel_result result;
        assert_int_equal(restore(&result, &truth, &options, NULL), PEL_OK);
        double width = 0;
        for (size_t i = 0; i < size_of(&truth); i++)
            width += (result.upper.data[i] - result.lower.data[i]) / (double)size_of(&truth);
        assert_near(share_held(&result, &truth), cases[k].level, cases[k].tolerance);
        assert_near(width / (2 * cases[k].quantile * posterior_sd), 1, 0.15);
        assert_int_equal(result.calls, 2);
        pel_result_free(&result);
    }
    pel_image_free(&truth);
}

/* With bounds of about 4 steps either way, rounding them to the nearest would hold 94%. */
TEST(whole_numbers_keep_the_level)
{
    pel_image truth = white_picture(128, 128, 1, 101);
    truth.depth = PEL_DEPTH_8;
    for (size_t i = 0; i < size_of(&truth); i++)
        truth.data[i] = roundf(100 + 50 * truth.data[i]);
    pel_options options = denoising();
    options.problem.black = 100;
    options.problem.white = 150;
    pel_result result;
    assert_int_equal(restore(&result, &truth, &options, NULL), PEL_OK);
    assert_int_equal(result.lower.depth, PEL_DEPTH_8);
    assert_near(share_held(&result, &truth), 0.9, 0.018);
    pel_result_free(&result);
    pel_image_free(&truth);
}

TEST(asking_for_bounds_or_threads_changes_nothing_else)
{
    pel_image truth = white_picture(150, 140, 1, 102);
    pel_result results[3];
    for (size_t i = 0; i < 3; i++) {
        pel_options options = denoising();
        options.extras.bounds = i > 0;
        options.threads = i + 1;
        assert_int_equal(restore(&results[i], &truth, &options, NULL), PEL_OK);
    }
    assert_null(results[0].lower.data);
    assert_memory_equal(results[0].image.data, results[1].image.data, size_of(&truth) * sizeof(float));
    assert_memory_equal(results[1].upper.data, results[2].upper.data, size_of(&truth) * sizeof(float));
    for (size_t i = 0; i < 3; i++)
        pel_result_free(&results[i]);
    pel_image_free(&truth);
}

static void assert_refused(const pel_options *options, pel_status status, const char *words)
{
    pel_image truth = white_picture(64, 64, 1, 103);
    pel_result result;
    pel_error error;
    assert_int_equal(restore(&result, &truth, options, &error), status);
    assert_non_null(strstr(error.message, words));
    pel_image_free(&truth);
}

TEST(no_bounds_are_made_up)
{
    pel_options options = denoising();
    options.extras.calibration = NULL;
    assert_refused(&options, PEL_ERR_UNSUPPORTED, "no calibration");

    pel_calibration foreign = *calibration;
    foreign.fingerprint++;
    options.extras.calibration = &foreign;
    assert_refused(&options, PEL_ERR_UNSUPPORTED, "another prior");

    options = denoising();
    options.sampling.method = PEL_METHOD_DIFFPIR;
    assert_refused(&options, PEL_ERR_UNSUPPORTED, "not for --method diffpir");

    options = denoising();
    options.problem.noise = 2 * NOISE;
    assert_refused(&options, PEL_ERR_UNSUPPORTED, "less noise");
    options.problem.noise = NOISE / 2;
    assert_refused(&options, PEL_ERR_UNSUPPORTED, "more noise");

    options = denoising();
    options.extras.level = 0.99999;
    assert_refused(&options, PEL_ERR_ARGUMENT, "level");
}

static void assert_unreadable_with(const char *key, json_t *value, const char *words)
{
    json_t *root = json_loads(pel_calibration_text(calibration), 0, NULL);
    json_object_set_new(root, key, value);
    char *text = json_dumps(root, 0);
    pel_calibration *read;
    pel_error error;
    assert_int_equal(pel_calibration_parse(&read, text, strlen(text), &error), PEL_ERR_FORMAT);
    assert_null(read);
    assert_non_null(strstr(error.message, words));
    free(text);
    json_decref(root);
}

TEST(the_text_gives_the_same_calibration_or_a_reason)
{
    const char *text = pel_calibration_text(calibration);
    pel_calibration *read;
    assert_int_equal(pel_calibration_parse(&read, text, strlen(text), NULL), PEL_OK);
    assert_memory_equal(&read->model, &calibration->model, sizeof read->model);
    pel_calibration_free(read);

    assert_int_equal(pel_calibration_parse(&read, text, strlen(text) / 2, NULL), PEL_ERR_FORMAT);
    assert_unreadable_with("version", json_integer(3), "version 3");
    assert_unreadable_with("method", json_string("new"), "method");
    assert_unreadable_with("format", json_string("other"), "not a calibration");
    assert_unreadable_with("prior", json_string("xyz"), "prior");
    assert_unreadable_with("weights", json_pack("[f]", 1.), "weights");
}

TEST(a_calibration_of_version_1_opens_but_is_not_used)
{
    pel_calibration *old;
    assert_int_equal(pel_calibration_load(&old, TESTS_FOLDER "/uncertainty/version1.json", NULL), PEL_OK);
    pel_options options = denoising();
    options.extras.calibration = old;
    assert_refused(&options, PEL_ERR_UNSUPPORTED, "run 'pellucid calibrate' again");
    pel_calibration_free(old);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bounds_are_the_gaussian_ones),
        cmocka_unit_test(whole_numbers_keep_the_level),
        cmocka_unit_test(asking_for_bounds_or_threads_changes_nothing_else),
        cmocka_unit_test(no_bounds_are_made_up),
        cmocka_unit_test(the_text_gives_the_same_calibration_or_a_reason),
        cmocka_unit_test(a_calibration_of_version_1_opens_but_is_not_used),
    };
    return cmocka_run_group_tests(tests, calibrate, release);
}
