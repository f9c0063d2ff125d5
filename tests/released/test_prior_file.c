/* A prior as release 0.1.0 wrote it, with its schedules and its calibration, and what that release restored
 * with it. record.py made the files. That release's calibration file is opened in uncertainty/test_bounds.c,
 * and its evaluation folder in cli/test_evaluate.py. */
#include "restore/scenes.h"
#include "support/check.h"

#include <stdio.h>
#include <string.h>

#define RECORDED TESTS_FOLDER "/released/0.1.0/"

enum { SIDE = 24 };

static const char PROBLEM[] = "blur gaussian:1.5 boundary periodic light stored noise 0.02 range 0,1";

static pel_image recorded(const char *path)
{
    const pel_image image = flat_image(SIDE, SIDE, 3, 0);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    const size_t count = fread(image.data, sizeof(float), values_in(image), file);
    fclose(file);
    assert_int_equal(count, values_in(image));
    return image;
}

static pel_status restore_with_old_prior(pel_result *result, pel_options options, pel_error *err)
{
    const pel_prior_options exact = {.precision = PEL_PRECISION_EXACT, .device = PEL_DEVICE_CPU};
    pel_prior *prior;
    assert_int_equal(pel_prior_load(&prior, RECORDED "prior.safetensors", &exact, NULL), PEL_OK);
    const pel_image y = recorded(RECORDED "blurred.f32");
    const pel_status status = pel_restore(result, &y, prior, &options, err);
    pel_prior_free(prior);
    return status;
}

TEST(it_restores_as_it_did)
{
    pel_result result;
    assert_int_equal(restore_with_old_prior(&result, options_of(PROBLEM), NULL), PEL_OK);
    const pel_image want = recorded(RECORDED "restored.f32");
    assert_at_most(relative_error(result.image.data, want.data, values_in(want)), 1e-5);
    pel_result_free(&result);
}

TEST(its_calibration_is_refused_with_the_upgrade_step)
{
    pel_options options = options_of(PROBLEM);
    options.extras.bounds = true;
    pel_result result;
    pel_error err;
    assert_int_equal(restore_with_old_prior(&result, options, &err), PEL_ERR_UNSUPPORTED);
    assert_non_null(strstr(err.message, "run 'pellucid calibrate' again for this prior"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_restores_as_it_did),
        cmocka_unit_test(its_calibration_is_refused_with_the_upgrade_step),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
