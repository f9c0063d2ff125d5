/* Blurs are simulated with known kernels, and found again through the public API. */
#include "restore/scenes.h"
#include "support/check.h"

#include "estimate/blur/support.h"
#include "operators/shake.h"

#include <string.h>

enum { SIDE = 160, SHAKE_SIDE = 25 };

/* The shake of that seed about its centre of mass. It stays valid until the next call. */
static pel_options shaking(uint64_t seed, const char *settings)
{
    static float taps[SHAKE_SIDE * SHAKE_SIDE];
    pel_run run = pel_run_begin(1);
    const pel_vec kernel = pel_shake_kernel_sized(&run, seed, SHAKE_SIDE);
    const pel_vec centred = pel_resize_kernel(kernel, 1, SHAKE_SIDE, SHAKE_SIDE / 2);
    assert_non_null(centred.data);
    memcpy(taps, centred.data, sizeof taps);
    assert_run_succeeded(&run);
    pel_options options = options_of(settings);
    options.problem.blur =
        (pel_blur){PEL_BLUR_KERNEL, .kernel = {taps, SHAKE_SIDE, SHAKE_SIDE, .channels = 1}};
    return options;
}

typedef struct spot {
    double sum, y, x, spread; /* Its place counts from the middle pixel. */
} spot;

static spot spot_of(pel_image kernel)
{
    spot s = {0};
    for (size_t row = 0; row < kernel.height; row++) {
        for (size_t column = 0; column < kernel.width; column++) {
            const double k = kernel.data[row * kernel.width + column];
            const double y = (double)row - ((double)kernel.height - 1) / 2,
                         x = (double)column - ((double)kernel.width - 1) / 2;
            assert_true(k >= 0);
            s = (spot){s.sum + k, s.y + k * y, s.x + k * x, s.spread + k * (y * y + x * x)};
        }
    }
    s.spread = sqrt(s.spread - s.y * s.y - s.x * s.x);
    return s;
}

/* The cosine between two kernels, at the best shift by whole pixels. */
static double likeness(pel_image a, pel_image b)
{
    double best = 0, aa = 0, bb = 0;
    for (size_t i = 0; i < values_in(a); i++)
        aa += a.data[i] * a.data[i];
    for (size_t i = 0; i < values_in(b); i++)
        bb += b.data[i] * b.data[i];
    for (size_t down = 0; down < a.height + b.height; down++) {
        for (size_t right = 0; right < a.width + b.width; right++) {
            double ab = 0;
            for (size_t i = 0; i < values_in(a); i++) {
                const size_t y = i / a.width + down - a.height, x = i % a.width + right - a.width;
                ab += y < b.height && x < b.width ? a.data[i] * b.data[y * b.width + x] : 0;
            }
            best = fmax(best, ab);
        }
    }
    return best / sqrt(aa * bb);
}

static void expect_kernel(const pel_result *result, const pel_options *truth)
{
    assert_int_equal(result->problem.blur.kind, PEL_BLUR_KERNEL);
    assert_ptr_equal(result->problem.blur.kernel.data, result->kernel.data);
    assert_at_most(0.85, likeness(result->kernel, truth->problem.blur.kernel));
    const spot found = spot_of(result->kernel);
    assert_near(found.sum, 1, 1e-4);
    assert_at_most(fmax(fabs(found.y), fabs(found.x)), 0.5);
}

TEST(a_shake_is_found_and_removed)
{
    const pel_options truth = shaking(5, "noise 0.005");
    const pel_image x = leaves(SIDE, SIDE, 1), y = degraded(x, truth);
    const pel_result *result = restored(y, options_of("blur auto"));
    expect_kernel(result, &truth);
    assert_at_most(psnr(y, x) + 4, psnr(result->image, x));
}

TEST(a_shake_is_found_through_a_camera_and_a_mask)
{
    pel_options truth = shaking(5, "noise 0.005 camera true"), options = options_of("blur auto calls 1");
    options.problem.mask = flat_image(SIDE, SIDE, 1, 0);
    const pel_image y = degraded(leaves(SIDE, SIDE, 3), truth);
    for (size_t i = 0; i < values_in(y); i++) { /* Sharp white stripes, which would pass for edges. */
        const bool hidden = i / 3 % SIDE % 50 < 3;
        options.problem.mask.data[i / 3] = hidden;
        y.data[i] = hidden ? 1 : y.data[i];
    }
    expect_kernel(restored(y, options), &truth);
}

TEST(a_sharp_picture_is_left_alone)
{
    const pel_image y = degraded(leaves(SIDE, SIDE, 3), options_of("noise 0.01"));
    const pel_result *result = restored(y, options_of("blur auto"));
    assert_int_equal(result->problem.blur.kind, PEL_BLUR_NONE);
    assert_int_equal(result->verdict, PEL_VERDICT_OK);
    for (size_t i = 0; i < values_in(y); i++)
        assert_near(result->image.data[i], y.data[i], 1e-6);
}

TEST(a_picture_without_evidence_is_left_alone)
{
    const pel_image flat = flat_image(64, 64, 1, 0.5F), noise = degraded(flat, options_of("noise 0.05"));
    assert_int_equal(assessed(flat, options_of("blur auto"))->problem.blur.kind, PEL_BLUR_NONE);
    assert_int_equal(assessed(noise, options_of("blur auto"))->problem.blur.kind, PEL_BLUR_NONE);
}

TEST(a_defocus_is_named)
{
    const pel_image y = degraded(leaves(SIDE, SIDE, 3), options_of("blur disk:6.4 noise 0.005 camera true"));
    const pel_blur found = assessed(y, options_of("blur auto"))->problem.blur;
    assert_int_equal(found.kind, PEL_BLUR_DISK);
    assert_near(found.size, 6.4, 0.2);
}

TEST(a_blur_under_a_scale_is_in_the_scenes_pixels)
{
    const pel_image x = leaves(2 * SIDE, 2 * SIDE, 1);
    const pel_image y = degraded(x, options_of("blur disk:9 scale 2 noise 0.005"));
    assert_near(assessed(y, options_of("blur disk:auto scale 2 calls 1"))->problem.blur.size, 9, 0.3);

    const pel_options truth = shaking(5, "scale 2 noise 0.005");
    const pel_result *result = restored(degraded(x, truth), options_of("blur auto scale 2 calls 1"));
    assert_near(spot_of(result->kernel).spread / spot_of(truth.problem.blur.kernel).spread, 1, 0.2);
}

TEST(the_thread_count_changes_no_byte)
{
    const pel_image y = degraded(leaves(96, 96, 1), shaking(3, "noise 0.005"));
    const pel_image one = restored(y, options_of("blur auto calls 1 threads 1"))->kernel;
    const pel_image three = restored(y, options_of("blur auto calls 1 threads 3"))->kernel;
    assert_at_most(9, (double)values_in(one));
    assert_int_equal(values_in(one), values_in(three));
    assert_memory_equal(one.data, three.data, values_in(one) * sizeof(float));
}

static int stop_while_analysing(__attribute__((unused)) void *context, const pel_progress *progress)
{
    return progress->total_calls == 0;
}

TEST(the_search_can_be_cancelled)
{
    pel_options options = options_of("blur auto");
    options.progress = stop_while_analysing;
    assert_refused(degraded(leaves(SIDE, SIDE, 1), shaking(3, "")), options, PEL_CANCELLED, "cancelled");
}

TEST(a_shake_at_night_is_read_from_its_lamps)
{
    const pel_options truth = shaking(2, "camera true range 0,1");
    const pel_result *result = restored(degraded(night(2, 2, 4.5F), truth), options_of("blur auto calls 1"));
    assert_non_null(strstr(result->notes, "streaks of lamps"));
    assert_at_most(0.75, likeness(result->kernel, truth.problem.blur.kernel));
    assert_int_equal(result->problem.light, PEL_LIGHT_LINEAR);
}

TEST(lit_windows_are_no_streaks)
{
    const pel_image y = degraded(night(12, 4, 1), options_of("blur disk:0.8 camera true range 0,1"));
    const pel_image kernel = restored(y, options_of("blur auto calls 1"))->kernel;
    assert_at_most(kernel.data ? spot_of(kernel).spread : 0, 2.2); /* A window has 3.6. */
}

TEST(noise_alone_has_no_blur)
{
    const pel_image y = degraded(flat_image(200, 240, 1, 0.5F), options_of("noise 0.09"));
    assert_int_equal(restored(y, options_of("blur auto"))->problem.blur.kind, PEL_BLUR_NONE);
}

TEST(a_small_picture_is_refused)
{
    assert_refused(leaves(40, 200, 1), options_of("blur auto"), PEL_ERR_SHAPE, "too small");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_shake_is_found_and_removed),
        cmocka_unit_test(a_shake_is_found_through_a_camera_and_a_mask),
        cmocka_unit_test(a_sharp_picture_is_left_alone),
        cmocka_unit_test(a_picture_without_evidence_is_left_alone),
        cmocka_unit_test(a_defocus_is_named),
        cmocka_unit_test(a_blur_under_a_scale_is_in_the_scenes_pixels),
        cmocka_unit_test(the_thread_count_changes_no_byte),
        cmocka_unit_test(the_search_can_be_cancelled),
        cmocka_unit_test(a_shake_at_night_is_read_from_its_lamps),
        cmocka_unit_test(lit_windows_are_no_streaks),
        cmocka_unit_test(noise_alone_has_no_blur),
        cmocka_unit_test(a_small_picture_is_refused),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
