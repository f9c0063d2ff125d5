#include "restore/scenes.h"
#include "support/check.h"

static void assert_blames(pel_image y, pel_options options, const char *subject)
{
    pel_error error;
    assert_int_not_equal(pel_restore(&(pel_result){0}, &y, idle_prior(), &options, &error), PEL_OK);
    assert_non_null(error.subject);
    assert_string_equal(error.subject, subject);
}

TEST(an_error_names_what_is_at_fault)
{
    pel_image y = leaves(32, 32, 1);
    pel_options blurred = pel_default_options(), masked = blurred, counted = blurred;
    blurred.problem.blur = (pel_blur){PEL_BLUR_KERNEL, .kernel = flat_image(5, 5, 1, 0)};
    masked.problem.mask = flat_image(31, 32, 1, 0);
    counted.problem.photons.read_noise = -1;
    assert_blames(y, blurred, "blur");
    assert_blames(y, masked, "mask");
    assert_blames(y, counted, "read-noise");
    assert_blames(y, options_of("crop 30,30,8,8"), "crop");
    assert_blames(y, options_of("method dps tau-c 1"), "tau-c");
    assert_blames(flat_image(8, 8, 1, NAN), pel_default_options(), "image");
    y.height = 16;
    y.slices = 2;
    assert_blames(y, pel_default_options(), "image");
}

TEST(a_later_error_forgets_the_subject)
{
    pel_error error;
    pel_blame(&error, "mask", PEL_ERR_SHAPE, "first");
    pel_fail(&error, PEL_ERR_MEMORY, "second");
    assert_null(error.subject);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_names_what_is_at_fault),
        cmocka_unit_test(a_later_error_forgets_the_subject),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
