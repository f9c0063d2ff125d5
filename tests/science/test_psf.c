#include "pellucid/psf.h"
#include "science/sky.h"
#include "support/check.h"

static const double DOWN = 1.2, ACROSS = 1.7;

TEST(the_psf_is_that_of_the_good_stars_alone)
{
    const pel_image sky = flat_image(200, 200, 1, 100);
    for (size_t i = 0; i < 25; i++) {
        star s = star_on_grid(i, 5, 33, i < 2 ? 2e6 : 2e4 + 2e3 * (double)i);
        add_star(sky, s, DOWN, ACROSS);
        s.row += i < 5 ? 2 : 7;
        if (i >= 2 && i < 7) /* Three doubles that blend, and two that do not. */
            add_star(sky, s, DOWN, ACROSS);
    }
    add_noise(sky, 1, 0);
    for (size_t i = 0; i < values_in(sky); i++)
        sky.data[i] = fminf(sky.data[i], 30000);
    sky.data[50 * 200 + 50] = 20000; /* A hot pixel. */
    sky.data[165 * 200 + 168] = NAN;

    pel_image psf;
    pel_psf_report report;
    assert_int_equal(pel_measure_psf(&psf, &report, &sky, 17, NULL), PEL_OK);
    const pel_image want = flat_image(17, 17, 1, 0);
    add_star(want, (star){8, 8, 1}, DOWN, ACROSS);
    assert_at_most(relative_error(psf.data, want.data, values_in(want)), 0.015);
    assert_int_equal(report.used, 17);
    assert_int_equal(report.saturated, 2);
    assert_int_equal(report.crowded, 4);
    assert_int_equal(report.misshapen, 4);
    assert_near(report.width, 2.355 * sqrt(DOWN * ACROSS), 0.4);
    pel_image_free(&psf);
}

TEST(a_picture_without_stars_is_refused)
{
    const pel_image sky = flat_image(64, 64, 1, 100);
    add_noise(sky, 1, 0);
    pel_image psf;
    pel_error err;
    assert_int_equal(pel_measure_psf(&psf, NULL, &sky, 0, &err), PEL_ERR_ARGUMENT);
    assert_non_null(strstr(err.message, "no isolated star"));
    assert_null(psf.data);
    assert_int_equal(pel_measure_psf(&psf, NULL, &sky, 8, &err), PEL_ERR_ARGUMENT);
    assert_non_null(strstr(err.message, "must be odd"));
    const pel_image tiny = flat_image(1, 2, 1, NAN);
    assert_int_equal(pel_measure_psf(&psf, NULL, &tiny, 0, &err), PEL_ERR_ARGUMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_psf_is_that_of_the_good_stars_alone),
        cmocka_unit_test(a_picture_without_stars_is_refused),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
