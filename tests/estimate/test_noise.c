/* The measured noise, against the simulation that made it. */
#include "base/filter.h"
#include "estimate/noise.h"
#include "restore/scenes.h"
#include "support/check.h"

static pel_vec planes_of(pel_run *run, pel_image image)
{
    const pel_vec planes = pel_vec_host(run, (pel_shape){1, image.channels, image.height, image.width});
    pel_vec_from_pixels(planes, image.data, image.channels);
    PEL_MAP(planes, AFFINE, .a = planes, .p = 2, .q = -1);
    return planes;
}

TEST(white_noise_is_measured_under_any_blur)
{
    static const char *const blurs[] = {"", "blur gaussian:2", "blur line:11,20"};
    for (size_t channels = 1; channels <= 3; channels += 2) {
        for (size_t i = 0; i < PEL_COUNT(blurs); i++) {
            pel_options simulation = options_of(blurs[i]);
            simulation.problem.noise = 0.06 / (double)(1 + i * i);
            const pel_result *result =
                assessed(degraded(leaves(128, 128, channels), simulation), options_of(blurs[i]));
            assert_near(result->problem.noise / simulation.problem.noise, 1, 0.08);
            assert_int_equal(result->problem.light, PEL_LIGHT_STORED);
        }
    }
}

TEST(each_channel_and_brightness_gets_its_own_level)
{
    pel_run run = pel_run_begin(1);
    const pel_vec x = planes_of(&run, leaves(192, 192, 3)), noise = pel_vec_like(x),
                  deviation = pel_vec_like(x);
    pel_vec_noise(noise, 1);
    PEL_MAP(deviation, AFFINE, .a = x, .p = -0.03, .q = 0.06);
    pel_vec_scale(pel_vec_plane(deviation, 2), 1.6, pel_vec_plane(deviation, 2));
    PEL_MAP(x, ADD_PRODUCT, .a = x, .b = noise, .c = deviation);
    const pel_noise found = pel_estimate_noise(x, (pel_vec){0});
    /* The truths are 1.6 and 1.5. The network reads only a part of such differences. */
    const pel_noise_model *m = &found.model;
    assert_near(pel_noise_at(m, 2, 0) / pel_noise_at(m, 0, 0), 1.4, 0.35);
    assert_near(pel_noise_at(m, 0, -0.4) / pel_noise_at(m, 0, 0.4), 1.35, 0.3);
    assert_near(m->typical / (0.06 * sqrt((2 + 1.6 * 1.6) / 3)), 1, 0.15);
    assert_run_succeeded(&run);
}

/* The filter (t, 1 - 2 t, t) along both axes leaves the sum of its squares of white noise, and has the gain
 * 1 - 2 t (1 - cos(2 pi f)). At t = 1/4 nothing is left of the highest frequency, as after resampling. */
TEST(correlated_noise_is_seen_with_its_spectrum)
{
    for (int parts = 4; parts <= 6; parts += 2) {
        const float t = 1.F / (float)parts;
        const double tolerance = parts == 4 ? 0.35 : 0.2; /* Such noise is read too low. */
        pel_run run = pel_run_begin(1);
        const pel_vec x = planes_of(&run, leaves(192, 192, 1)), white = pel_vec_like(x),
                      grain = pel_vec_like(x);
        pel_vec_noise(white, 0.15);
        pel_vec_filter(grain, white, pel_vec_taps(x, (const float[]){t, 1 - 2 * t, t}, 3), 1);
        pel_vec_combine(x, 1, x, 1, grain);
        const pel_noise found = pel_estimate_noise(x, (pel_vec){0});
        assert_near(found.model.typical / (0.15 * (2 * t * t + pow(1 - 2 * t, 2))), 1, tolerance);
        assert_near(found.white / (0.15 * (1 - 2 * t * (1 - cos(M_PI / 4)))), 1, tolerance);
        assert_at_most(0.5, pel_noise_correlation(&found.model));
        assert_run_succeeded(&run);
    }
}

TEST(a_camera_s_noise_is_allowed_for)
{
    const pel_image x = leaves(96, 96, 3), y = degraded(x, options_of("blur disk:3 camera true"));
    const pel_result *result = restored(y, options_of("blur disk:3"));
    assert_non_null(strstr(result->notes, "larger than a pixel"));
    assert_at_most(psnr(y, x) + 3, psnr(result->image, x));
}

TEST(a_clean_code_is_no_noise)
{
    const pel_image code = flat_image(64, 64, 1, 0),
                    chance = degraded(flat_image(32, 32, 1, 0), options_of("noise 0.1"));
    for (size_t i = 0; i < values_in(code); i++)
        code.data[i] = chance.data[i / 128 * 32 + i % 64 / 2] > 0;
    assert_at_most(45, psnr(restored(code, options_of(""))->image, code));
}

TEST(the_rounding_is_read_from_the_values)
{
    const pel_image bytes =
        scaled(degraded(leaves(48, 48, 1), options_of("blur gaussian:2")), 255, 0, PEL_DEPTH_8);
    const pel_image stored[] = {bytes, scaled(bytes, 1. / 255, 0, PEL_DEPTH_FLOAT),
                                scaled(bytes, 257, 0, PEL_DEPTH_16)};
    for (size_t i = 0; i < PEL_COUNT(stored); i++)
        assert_near(assessed(stored[i], options_of("blur disk:2 noise 0"))->problem.noise * 255 * sqrt(12), 1,
                    1e-3);
    const pel_image coarse = scaled(scaled(bytes, 1. / 4, 0, PEL_DEPTH_8), 4, 0, PEL_DEPTH_8);
    assert_near(assessed(coarse, options_of("blur disk:2 noise 0"))->problem.noise * 255 * sqrt(12), 4, 4e-3);
}

TEST(noise_is_found_in_one_row_and_under_a_dense_mask)
{
    const pel_image row = degraded(leaves(1, 256, 1), options_of("blur gaussian:1.5 noise 0.02"));
    assert_near(log(assessed(row, options_of("blur gaussian:1.5"))->problem.noise / 0.02), 0, log(2));

    pel_options options = options_of("blur gaussian:1.5");
    options.problem.mask = degraded(flat_image(128, 128, 1, 0), options_of("noise 0.1 seed 5"));
    for (size_t i = 0; i < values_in(options.problem.mask); i++)
        options.problem.mask.data[i] = options.problem.mask.data[i] < 0.128F; /* Nine tenths. */
    const pel_image y = degraded(leaves(128, 128, 1), options_of("blur gaussian:1.5 noise 0.05"));
    assert_near(log(assessed(y, options)->problem.noise / 0.05), 0, log(1.6));
}

TEST(a_jpeg_s_tables_count_as_noise_unless_a_level_is_stated)
{
    const pel_image y = scaled(leaves(64, 64, 1), 255, 0, PEL_DEPTH_8);
    pel_options options = options_of("");
    for (size_t i = 0; i < 64; i++)
        options.problem.file.jpeg_tables[0][i] = 100;
    assert_near(assessed(y, options)->problem.noise * 255, 0.8 * sqrt(100), 0.5);
    options.problem.noise = 0.01;
    assert_near(assessed(y, options)->problem.noise, 0.01, 0);
}

TEST(an_inexact_kernel_is_allowed_for_and_an_exact_one_costs_nothing)
{
    const pel_image x = leaves(128, 128, 1), y = degraded(x, options_of("blur line:15,30 noise 0.003"));
    assert_at_most(psnr(restored(y, options_of("blur line:15,30 noise 0.003"))->image, x) - 0.1,
                   psnr(restored(y, options_of("blur line:15,30"))->image, x));
    assert_at_most(psnr(restored(y, options_of("blur line:16,35 noise 0.003"))->image, x) + 1.5,
                   psnr(restored(y, options_of("blur line:16,35"))->image, x));
}

/* With next to no noise, the error that the probe sees is the least of it. */
TEST(a_slightly_wrong_kernel_is_allowed_for_in_a_picture_without_noise)
{
    const pel_image x = leaves(128, 128, 1), y = degraded(x, options_of("blur line:15,30 noise 0"));
    double best = 0;
    for (int i = 0; i < 4; i++) {
        pel_options stated = options_of("blur line:15.6,33");
        stated.problem.noise = ldexp(0.002, i);
        best = fmax(best, psnr(restored(y, stated)->image, x));
    }
    assert_at_most(best - 0.5, psnr(restored(y, options_of("blur line:15.6,33"))->image, x));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(white_noise_is_measured_under_any_blur),
        cmocka_unit_test(each_channel_and_brightness_gets_its_own_level),
        cmocka_unit_test(correlated_noise_is_seen_with_its_spectrum),
        cmocka_unit_test(a_camera_s_noise_is_allowed_for),
        cmocka_unit_test(a_clean_code_is_no_noise),
        cmocka_unit_test(the_rounding_is_read_from_the_values),
        cmocka_unit_test(noise_is_found_in_one_row_and_under_a_dense_mask),
        cmocka_unit_test(a_jpeg_s_tables_count_as_noise_unless_a_level_is_stated),
        cmocka_unit_test(an_inexact_kernel_is_allowed_for_and_an_exact_one_costs_nothing),
        cmocka_unit_test(a_slightly_wrong_kernel_is_allowed_for_in_a_picture_without_noise),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
