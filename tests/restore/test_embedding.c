/* What an application relies on, through the public API alone. The sanitizers' runs of this file show that
 * cancelled jobs leak nothing and that threads share a prior safely. */
#include "pellucid/pellucid.h"
#include "support/check.h"

#include <pthread.h>
#include <string.h>

enum { SIDE = 24, AREA = SIDE * SIDE, CALLS = 3, THREADS = 3 };

static float pixels[AREA];
static const pel_image picture = {.data = pixels, .height = SIDE, .width = SIDE, .channels = 1};
static pel_prior *builtin;

static pel_options deblurring(void)
{
    pel_options options = pel_default_options();
    options.problem.blur = (pel_blur){.kind = PEL_BLUR_GAUSSIAN, .size = 1};
    options.problem.noise = 0.02;
    options.sampling.calls = CALLS;
    options.threads = 2;
    return options;
}

static void *restore_into(void *result)
{
    const pel_options options = deblurring();
    pel_restore(result, &picture, builtin, &options, NULL);
    return NULL;
}

static void assert_same_image(pel_result *result, const pel_result *expected)
{
    assert_non_null(result->image.data);
    assert_memory_equal(result->image.data, expected->image.data, sizeof pixels);
    pel_result_free(result);
}

TEST(threads_share_a_prior)
{
    pel_result alone, together[THREADS];
    pthread_t threads[THREADS];
    restore_into(&alone);
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, restore_into, &together[i]), 0);
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        assert_same_image(&together[i], &alone);
    }
    pel_result_free(&alone);
}

typedef struct watcher {
    size_t stop_at, previews;
    bool stopped, called_again;
} watcher;

static int watch(void *context, const pel_progress *progress)
{
    watcher *w = context;
    w->called_again |= w->stopped;
    pel_image preview;
    if (pel_progress_preview(&preview, progress, NULL) == PEL_OK)
        w->previews += preview.height == SIDE && preview.width == SIDE;
    pel_image_free(&preview);
    return w->stopped = progress->calls >= w->stop_at;
}

TEST(a_job_can_be_previewed_and_cancelled_and_leaves_no_trace)
{
    pel_result expected, result;
    restore_into(&expected);
    for (size_t stop_at = 0; stop_at <= CALLS + 1; stop_at++) {
        watcher w = {.stop_at = stop_at};
        pel_options options = deblurring();
        options.progress = watch;
        options.progress_context = &w;
        const pel_status status = pel_restore(&result, &picture, builtin, &options, NULL);
        assert_int_equal(status, stop_at <= CALLS ? PEL_CANCELLED : PEL_OK);
        assert_true((result.image.data == NULL) == (status == PEL_CANCELLED) && !w.called_again);
        if (status == PEL_OK)
            assert_int_equal(w.previews, CALLS);
    }
    assert_same_image(&result, &expected);
    pel_result_free(&expected);
}

/* Both callbacks fail once the count in their context runs out. */
static int reverse(void *context, float *out, const float *in)
{
    for (size_t i = 0; i < AREA; i++)
        out[i] = 1000 * in[AREA - 1 - i];
    return --*(long *)context < 0;
}

static int keep(void *context, float *x, const float *z, size_t channels, size_t height, size_t width,
                __attribute__((unused)) double tau)
{
    memcpy(x, z, channels * height * width * sizeof *x);
    return --*(long *)context < 0;
}

TEST(any_call_of_an_operator_or_a_denoiser_may_fail)
{
    long left;
    pel_prior *prior;
    assert_int_equal(pel_prior_from_denoiser(&prior, &(pel_denoiser){keep, &left, 1e-5, 1e-4}, NULL), PEL_OK);
    pel_options options = pel_default_options();
    options.problem.custom =
        (pel_operator){reverse, reverse, &left, .height = SIDE, .width = SIDE, .channels = 1};
    options.problem.noise = 0;
    options.sampling.calls = CALLS;

    pel_result result;
    pel_status status = PEL_ERR_CALLBACK;
    for (long allowed = 0; status == PEL_ERR_CALLBACK; allowed++) {
        left = allowed;
        status = pel_restore(&result, &picture, prior, &options, NULL);
        assert_int_equal(left, status == PEL_OK ? 0 : -1);
    }
    assert_int_equal(status, PEL_OK);
    for (size_t i = 0; i < AREA; i++)
        assert_near(1000 * result.image.data[AREA - 1 - i], pixels[i], 1e-2);
    pel_result_free(&result);
    pel_prior_free(prior);
}

int main(void)
{
    for (size_t i = 0; i < AREA; i++)
        pixels[i] = i % SIDE < SIDE / 3 ? 0.2F : 0.7F;
    if (pel_prior_load(&builtin, NULL, NULL, NULL))
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_share_a_prior),
        cmocka_unit_test(a_job_can_be_previewed_and_cancelled_and_leaves_no_trace),
        cmocka_unit_test(any_call_of_an_operator_or_a_denoiser_may_fail),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    pel_prior_free(builtin);
    return failures;
}
