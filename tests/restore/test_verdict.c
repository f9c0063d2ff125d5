/* The verdict, and the strength with which a user answers it. */
#include "restore/scenes.h"
#include "support/check.h"

TEST(the_verdict_names_what_is_wrong)
{
    const pel_image y = degraded(leaves(96, 96, 1), options_of("blur line:9,0 noise 0.02"));
    assert_int_equal(restored(y, options_of("blur line:9,0"))->verdict, PEL_VERDICT_OK);
    assert_int_equal(restored(y, options_of("blur line:9,90"))->verdict, PEL_VERDICT_KERNEL);

    assert_int_equal(restored(y, options_of("blur line:9,0 noise 0.06"))->verdict, PEL_VERDICT_CLEANER);
    const pel_image grainy = degraded(leaves(48, 48, 1), options_of("noise 0.04"));
    assert_int_equal(restored(grainy, options_of("noise 0.04"))->verdict, PEL_VERDICT_OK);
    assert_int_equal(restored(grainy, options_of("noise 0.02"))->verdict, PEL_VERDICT_NOISIER);
    const pel_image soft = degraded(leaves(96, 96, 1), options_of("blur gaussian:2 noise 0.02"));
    assert_int_equal(restored(soft, options_of("blur gaussian:4 noise 0.02"))->verdict, PEL_VERDICT_KERNEL);
    assert_int_equal(restored(soft, options_of("blur gaussian:2 noise 0.01"))->verdict, PEL_VERDICT_NOISIER);
}

TEST(a_wrong_kernel_is_seen_in_counts_and_under_a_scale)
{
    static const char *const cases[][2] = {{"blur line:9,0 gain 0.001", "blur line:9,90 gain 0.001"},
                                           {"blur line:15,0 scale 2 noise 0.01", "blur line:15,90 scale 2"}};
    for (size_t i = 0; i < PEL_COUNT(cases); i++) {
        const pel_image y = degraded(leaves(128, 128, 1), options_of(cases[i][0]));
        assert_int_equal(restored(y, options_of(cases[i][0]))->verdict, PEL_VERDICT_OK);
        assert_int_equal(restored(y, options_of(cases[i][1]))->verdict, PEL_VERDICT_KERNEL);
    }
}

TEST(a_corner_that_the_blur_does_not_match_is_named)
{
    enum { SIDE = 256 };
    const pel_image x = leaves(SIDE, SIDE, 1), y = degraded(x, options_of("blur disk:4 noise 0.005"));
    const pel_image sharp = degraded(x, options_of("noise 0.005"));
    for (size_t i = 0; i < values_in(y); i++)
        y.data[i] = i / SIDE < 70 && i % SIDE >= SIDE - 70 ? sharp.data[i] : y.data[i];
    const pel_result *result = assessed(y, options_of("blur disk:4"));
    assert_int_equal(result->verdict, PEL_VERDICT_KERNEL);
    assert_non_null(strstr(result->advice, "top right"));
}

/* The root mean square of the departure from the ground, far to the left of the middle. */
static double ghosts_in(pel_image image, double ground)
{
    double squares = 0, count = 0;
    for (size_t y = image.height / 3; y < 2 * image.height / 3; y++)
        for (size_t x = 0; x < image.width / 4; x++, count++)
            squares += pow(image.data[y * image.width + x] - ground, 2);
    return sqrt(squares / count);
}

TEST(ghosts_on_an_empty_ground_are_removed_or_reported)
{
    enum { HEIGHT = 300, WIDTH = 400 };
    const pel_image x = flat_image(HEIGHT, WIDTH, 1, 0.5F);
    for (size_t i = 0; i < values_in(x); i++) {
        const size_t row = i / WIDTH;
        x.data[i] += 0.35F * (hypot((double)row - 150, (double)(i % WIDTH) - 200) < 45);
    }
    const pel_image y = degraded(x, options_of("blur line:36,0 noise 0.003"));
    const pel_result *bold = restored(y, options_of("blur line:40,0 calls 6"));
    assert_at_most(0.03, ghosts_in(bold->image, 0.5));
    assert_int_not_equal(bold->verdict, PEL_VERDICT_OK);
    assert_at_most(ghosts_in(restored(y, options_of("blur line:40,0"))->image, 0.5), 0.015);
    assert_int_equal(restored(y, options_of("blur line:36,0"))->calls, 6);
}

TEST(what_was_not_checked_is_not_ok)
{
    assert_int_equal(restored(leaves(8, 8, 1), options_of("noise 0.02"))->verdict, PEL_VERDICT_UNCHECKED);
    assert_int_equal(restored(leaves(32, 32, 1), options_of("noise 0"))->verdict, PEL_VERDICT_UNCHECKED);
}

TEST(strength_mixes_the_result_with_the_input)
{
    const pel_image y = degraded(leaves(48, 48, 3), options_of("blur disk:2 noise 0.02"));
    const pel_image full = restored(y, options_of("blur disk:2"))->image;
    const pel_image part = restored(y, options_of("blur disk:2 strength 0.25"))->image;
    for (size_t i = 0; i < values_in(y); i++)
        assert_near(part.data[i], 0.25 * full.data[i] + 0.75 * y.data[i], 1e-6);
    assert_memory_equal(restored(y, options_of("blur disk:2 strength 0"))->image.data, y.data,
                        values_in(y) * sizeof(float));
}

TEST(more_strength_moves_further_from_the_input)
{
    static const char *const problems[] = {"", "blur disk:2"};
    for (size_t i = 0; i < PEL_COUNT(problems); i++) {
        pel_options options = options_of(problems[i]), simulation = options;
        simulation.problem.noise = 0.02;
        const pel_image y = degraded(leaves(48, 48, 1), simulation);
        const double usual = psnr(restored(y, options)->image, y);
        options.strength = 2;
        assert_at_most(psnr(restored(y, options)->image, y) + 0.3, usual);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_verdict_names_what_is_wrong),
        cmocka_unit_test(a_wrong_kernel_is_seen_in_counts_and_under_a_scale),
        cmocka_unit_test(a_corner_that_the_blur_does_not_match_is_named),
        cmocka_unit_test(ghosts_on_an_empty_ground_are_removed_or_reported),
        cmocka_unit_test(what_was_not_checked_is_not_ok),
        cmocka_unit_test(strength_mixes_the_result_with_the_input),
        cmocka_unit_test(more_strength_moves_further_from_the_input),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
