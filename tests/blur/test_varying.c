/* Blurs that vary across the picture, found or stated, through the public API. */
#include "restore/scenes.h"
#include "support/check.h"

#include <string.h>

enum { SIDE = 192, MIDDLE = SIDE / 2, ANGLES = 25 };

static double from_middle(size_t i)
{
    const size_t row = i / SIDE;
    return hypot((double)row - MIDDLE, (double)(i % SIDE) - MIDDLE);
}

/* A disk of 4 pixels acts on the ring between those distances from the middle. */
static pel_image defocused(pel_image x, double from, double to)
{
    pel_options options = options_of("blur disk:4 noise 0.005");
    options.problem.only = flat_image(SIDE, SIDE, 1, 0);
    for (size_t i = 0; i < values_in(x); i++)
        options.problem.only.data[i] = (float)(from <= from_middle(i) && from_middle(i) < to);
    return degraded(x, options);
}

/* The root mean square of a - b in such a ring. */
static double error_in(pel_image a, pel_image b, double from, double to)
{
    double squares = 0, count = 0;
    for (size_t i = 0; i < values_in(a); i++) {
        const bool inside = from <= from_middle(i) && from_middle(i) < to;
        squares += inside * pow(a.data[i] - b.data[i], 2);
        count += inside;
    }
    return sqrt(squares / count);
}

/* The subject fills pi 64^2 / 192^2 = 35% of the picture. It gains 3 dB, and the rest stays. */
static void expect_subject(const pel_result *result, pel_image x, pel_image y)
{
    assert_at_most(error_in(result->image, x, 0, 64), error_in(y, x, 0, 64) / sqrt(2));
    assert_at_most(error_in(result->image, y, 84, SIDE), 1e-6);
    assert_near(result->blur_map.data[MIDDLE * SIDE + MIDDLE], 4, 0.3);
    assert_near(result->blur_map.data[0], 0, 0);
    const char *percent = strchr(result->advice, '%');
    assert_non_null(percent);
    assert_near(10 * (percent[-2] - '0') + percent[-1] - '0', 65, 6);
}

TEST(a_defocused_subject_is_found)
{
    const pel_image x = leaves(SIDE, SIDE, 1), y = defocused(x, 0, 64);
    const pel_result *result = restored(y, options_of("blur auto"));
    expect_subject(result, x, y);
    assert_int_equal(result->verdict, PEL_VERDICT_OK);
}

TEST(a_stated_kernel_spares_what_it_does_not_fit)
{
    const pel_image x = leaves(SIDE, SIDE, 1), y = defocused(x, 0, 64);
    pel_options options = options_of("blur disk:4");
    options.extras.bounds = true;
    const pel_result *result = restored(y, options);
    expect_subject(result, x, y);
    assert_int_equal(result->verdict, PEL_VERDICT_KERNEL);

    /* What is spared keeps its noise, and its bounds say so. */
    size_t held = 0;
    for (size_t i = 0; i < SIDE * 10; i++) {
        assert_true(result->lower.data[i] <= result->image.data[i] &&
                    result->image.data[i] <= result->upper.data[i]);
        held += result->lower.data[i] <= x.data[i] && x.data[i] <= result->upper.data[i];
    }
    assert_at_most(0.8 * SIDE * 10, (double)held);
}

TEST(a_kernel_that_fits_or_is_taken_at_its_word_acts_everywhere)
{
    const pel_image x = leaves(SIDE, SIDE, 1), partly = defocused(x, 0, 64);
    assert_null(assessed(defocused(x, 0, SIDE), options_of("blur disk:4"))->blur_map.data);
    assert_null(assessed(partly, options_of("blur disk:4 noise 0.005"))->blur_map.data);
    assert_null(restored(partly, options_of("blur disk:4 preset paper calls 2 correctors 0"))->blur_map.data);
}

TEST(a_soft_background_stays_soft)
{
    const pel_image y = defocused(leaves(SIDE, SIDE, 1), 64, SIDE);
    const pel_result *result = assessed(y, options_of("blur auto"));
    assert_int_equal(result->problem.blur.kind, PEL_BLUR_NONE);
}

/* The mean over turns about the middle, which move the corners by so many pixels in all. It is cut from a
 * larger scene, with bilinear interpolation. */
static pel_image rolled(pel_image scene, double pixels)
{
    const pel_image y = flat_image(SIDE, SIDE, 1, 0);
    const double centre = (SIDE - 1) / 2., offset = ((double)scene.width - 1) / 2;
    for (int step = 0; step < ANGLES; step++) {
        const double angle = ((step + 0.5) / ANGLES - 0.5) * pixels / (MIDDLE * M_SQRT2);
        for (size_t i = 0; i < values_in(y); i++) {
            const size_t row = i / SIDE;
            const double down = (double)row - centre, right = (double)(i % SIDE) - centre;
            const double v = offset + down * cos(angle) + right * sin(angle),
                         u = offset + right * cos(angle) - down * sin(angle);
            const float *p = scene.data + (size_t)v * scene.width + (size_t)u, *q = p + scene.width;
            const double a = u - floor(u), b = v - floor(v);
            y.data[i] +=
                (float)(((1 - b) * (p[0] + a * (p[1] - p[0])) + b * (q[0] + a * (q[1] - q[0]))) / ANGLES);
        }
    }
    return y;
}

TEST(a_roll_is_found)
{
    const pel_image scene = leaves(SIDE + 20, SIDE + 20, 1), x = rolled(scene, 0);
    const pel_image y = degraded(rolled(scene, 12), options_of("noise 0.005"));
    const pel_result *result = restored(y, options_of("blur auto"));
    assert_at_most(psnr(y, x) + 3, psnr(result->image, x));
    assert_int_equal(result->kernel.width % result->problem.blur_grid.columns, 0);

    /* A line of length L spreads light as far as a disk of radius L / sqrt(6). */
    const size_t inset = 24;
    assert_near(result->blur_map.data[inset * SIDE + inset], 12 * 0.75 / sqrt(6), 0.4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_defocused_subject_is_found),
        cmocka_unit_test(a_stated_kernel_spares_what_it_does_not_fit),
        cmocka_unit_test(a_kernel_that_fits_or_is_taken_at_its_word_acts_everywhere),
        cmocka_unit_test(a_soft_background_stays_soft),
        cmocka_unit_test(a_roll_is_found),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
