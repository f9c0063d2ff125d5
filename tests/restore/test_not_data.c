/* What is no measurement has no effect, and extreme values have none far from them. */
#include "restore/scenes.h"
#include "support/check.h"

enum { SIDE = 80 };

static pel_image copy_of(pel_image image)
{
    return scaled(image, 1, 0, image.depth);
}

/* The PSNR of one channel over the columns from `first` on. */
static double psnr_from(size_t first, pel_image image, pel_image truth)
{
    double squares = 0;
    for (size_t i = 0; i < values_in(truth); i++)
        squares += i % truth.width >= first ? pow(image.data[i] - truth.data[i], 2) : 0;
    return -10 * log10(squares / (double)(truth.height * (truth.width - first)));
}

static pel_image with_bar(pel_image y, size_t width, float value)
{
    y = copy_of(y);
    for (size_t i = 0; i < values_in(y); i++)
        y.data[i] = i % y.width < width ? value : y.data[i];
    return y;
}

TEST(blanks_and_bars_come_back_and_harm_nothing)
{
    static const char *const blurs[] = {"", "blur gaussian:1.5"};
    static const float marks[] = {NAN, INFINITY, -9999, 0};
    const pel_image x = leaves(SIDE, SIDE, 1);
    for (size_t b = 0; b < PEL_COUNT(blurs); b++) {
        pel_options options = options_of(blurs[b]), simulation = options;
        simulation.problem.noise = 0.02;
        options.problem.file = (pel_file_facts){.has_no_data = true, .no_data = -9999};
        const pel_image y = degraded(x, simulation);
        const double whole = psnr_from(30, restored(y, options)->image, x);
        for (size_t m = 0; m < PEL_COUNT(marks); m++) {
            const pel_image barred = with_bar(y, 30, marks[m]), got = restored(barred, options)->image;
            assert_near(psnr_from(30, got, x), whole, 0.5);
            for (size_t row = 0; row < SIDE; row++)
                assert_memory_equal(got.data + row * SIDE, barred.data + row * SIDE, 30 * sizeof(float));
        }
    }
    assert_refused(flat_image(8, 8, 1, NAN), options_of(""), PEL_ERR_ARGUMENT, "holds no data");
}

TEST(lamps_are_found_beside_a_blank)
{
    const pel_image x = scaled(leaves(SIDE, 2 * SIDE, 1), 0.4, 0, PEL_DEPTH_FLOAT);
    for (size_t i = 0; i < 9; i++)
        x.data[(40 + i / 3) * x.width + 100 + i % 3] = 4;
    const pel_image y = degraded(x, options_of("blur disk:4 camera true range 0,1"));
    const pel_options options = options_of("blur disk:4 light linear");
    const pel_result *whole = restored(y, options), *barred = restored(with_bar(y, 30, NAN), options);
    assert_non_null(strstr(barred->notes, "blown-out lights"));
    assert_at_most(35, psnr_from(60, barred->image, whole->image));
}

TEST(a_mask_fills_a_blank_and_changes_nothing_else)
{
    const pel_image y = degraded(leaves(SIDE, SIDE, 1), options_of("noise 0.05"));
    pel_options options = options_of("");
    options.problem.mask = flat_image(SIDE, SIDE, 1, 0);
    options.problem.mask.data[1000] = 1;
    y.data[1000] = y.data[2000] = NAN;
    const pel_result *result = restored(y, options);
    assert_near(result->image.data[1000], y.data[1001], 0.3);
    y.data[1000] = result->image.data[1000];
    assert_memory_equal(result->image.data, y.data, values_in(y) * sizeof(float));
    assert_int_equal(result->verdict, PEL_VERDICT_UNCHECKED);
}

TEST(the_colour_of_clear_pixels_has_no_effect)
{
    static const char *const problems[] = {"scale 2", "blur gaussian:1.5"};
    for (size_t i = 0; i < PEL_COUNT(problems); i++) {
        pel_image cut_outs[2];
        for (size_t k = 0; k < 2; k++) {
            cut_outs[k] = leaves(40, 40, 2);
            cut_outs[k].alpha = true;
            for (size_t p = 0; p < 40 * 40; p++) {
                cut_outs[k].data[2 * p + 1] = p % 40 > 12;
                cut_outs[k].data[2 * p] = p % 40 > 12 ? cut_outs[0].data[2 * p] : (float)k;
            }
        }
        const pel_image first = restored(cut_outs[0], options_of(problems[i]))->image;
        const pel_image second = restored(cut_outs[1], options_of(problems[i]))->image;
        for (size_t p = 0; p < first.height * first.width; p++)
            assert_near(first.data[2 * p + 1] * (first.data[2 * p] - second.data[2 * p]), 0, 0);
    }
}

TEST(an_extreme_pixel_changes_nothing_far_from_it)
{
    static const char *const problems[] = {"", "blur disk:2", "scale 2"};
    const pel_image x = leaves(SIDE, SIDE, 1);
    for (size_t i = 0; i < PEL_COUNT(problems); i++) {
        pel_options simulation = options_of(problems[i]);
        simulation.problem.noise = 0.02;
        const pel_image y = degraded(x, simulation);
        const double usual = psnr_from(40, restored(y, options_of(problems[i]))->image, x);
        for (int sign = -1; sign <= 1; sign += 2) {
            y.data[5 * y.width + 5] = 5000.F * (float)sign;
            assert_near(psnr_from(40, restored(y, options_of(problems[i]))->image, x), usual, 0.2);
        }
    }
}

TEST(a_point_that_the_kernel_explains_is_not_stuck)
{
    const pel_image x = flat_image(48, 48, 1, 0.1F);
    x.data[24 * 48 + 24] = 2;
    const pel_image y = degraded(x, options_of("blur gaussian:0.6 noise 0.002 range 0,1"));
    assert_null(strstr(assessed(y, options_of("blur gaussian:0.6"))->notes, "hot"));
    assert_non_null(strstr(assessed(y, options_of("blur gaussian:2"))->notes, "1 hot"));
}

TEST(faint_noise_beside_bright_things_is_still_removed)
{
    const pel_image x = flat_image(SIDE, SIDE, 1, 0.002F);
    for (size_t i = 0; i < values_in(x); i++)
        x.data[i] += 0.6F * expf(-powf(hypotf((float)(i % SIDE) - 10, floorf((float)i / SIDE) - 40) / 4, 2));
    const pel_image y = degraded(x, options_of("noise 0.0001 range 0,1"));
    assert_at_most(psnr_from(40, y, x) + 10, psnr_from(40, restored(y, options_of(""))->image, x));
}

TEST(scaling_and_shifting_floats_does_the_same_to_the_result)
{
    const pel_image y = degraded(leaves(64, 64, 1), options_of("blur disk:2 noise 0.02"));
    const pel_image first = restored(scaled(y, 1000, 0, PEL_DEPTH_FLOAT), options_of("blur disk:2"))->image;
    const pel_image second = restored(scaled(y, 30, -500, PEL_DEPTH_FLOAT), options_of("blur disk:2"))->image;
    assert_at_most(70, psnr(scaled(first, 1e-3, 0, PEL_DEPTH_FLOAT),
                            scaled(second, 1. / 30, 500. / 30, PEL_DEPTH_FLOAT)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blanks_and_bars_come_back_and_harm_nothing),
        cmocka_unit_test(lamps_are_found_beside_a_blank),
        cmocka_unit_test(a_mask_fills_a_blank_and_changes_nothing_else),
        cmocka_unit_test(the_colour_of_clear_pixels_has_no_effect),
        cmocka_unit_test(an_extreme_pixel_changes_nothing_far_from_it),
        cmocka_unit_test(a_point_that_the_kernel_explains_is_not_stuck),
        cmocka_unit_test(faint_noise_beside_bright_things_is_still_removed),
        cmocka_unit_test(scaling_and_shifting_floats_does_the_same_to_the_result),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
