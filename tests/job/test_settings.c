#include "support/check.h"

#include "pellucid/settings.h"

#include <string.h>

static pel_options with(const char *name, const char *text)
{
    pel_options options = pel_default_options();
    pel_error error;
    if (pel_options_set(&options, name, text, &error))
        fail_msg("%s", error.message);
    return options;
}

TEST(text_reaches_the_right_field)
{
    const pel_blur line = with("blur", "line:15.5, -30").problem.blur;
    assert_true(line.kind == PEL_BLUR_LINE && line.size == 15.5 && line.angle == -30);
    const pel_blur disk = with("blur", "disk:auto").problem.blur;
    assert_true(disk.kind == PEL_BLUR_DISK && isnan(disk.size));
    const pel_rect crop = with("crop", "1,2,3,4").problem.crop;
    assert_true(crop.x == 1 && crop.y == 2 && crop.width == 3 && crop.height == 4);
    assert_true(with("noise", "25/255").problem.noise == 25.0 / 255);
    assert_true(with("range", "-5,4095").problem.black == -5);
    assert_true(with("read_noise", "1e1").problem.photons.read_noise == 10);
    assert_true(isinf(with("tau-c", "inf").sampling.tau_c));
    assert_true(with("direct", NULL).sampling.direct);
    assert_true(with("seed", "18446744073709551615").sampling.seed == UINT64_MAX);
    assert_int_equal(with("method", "red-diff").sampling.method, PEL_METHOD_RED_DIFF);
    assert_int_equal(with("method", "pc").sampling.method, PEL_METHOD_PC);
    assert_int_equal(with("boundary", "mirror").problem.boundary, PEL_BOUNDARY_MIRROR);
    assert_int_equal(with("light", "stored").problem.light, PEL_LIGHT_STORED);

    pel_prior_options prior = {0};
    assert_int_equal(pel_prior_options_set(&prior, "device", "cuda", NULL), PEL_OK);
    assert_int_equal(prior.device, PEL_DEVICE_CUDA);
}

TEST(bad_values_are_named_and_change_nothing)
{
    static const char *const cases[][2] = {
        {"noise", "25"},       {"noise", "-0.1"},      {"noise", "nan"},   {"noise", "0,02"},
        {"noise", ""},         {"noise", "1/0"},       {"noise", NULL},    {"scale", "0"},
        {"scale", "2.5"},      {"scale", "33"},        {"calls", "0"},     {"calls", "100001"},
        {"seed", "-1"},        {"blur", "gaussian:0"}, {"blur", "line:5"}, {"blur", "disk:inf"},
        {"blur", "magic"},     {"blur", ""},           {"range", "1,1"},   {"crop", "0,0,0,5"},
        {"crop", "0,0,1.5,5"}, {"level", "90"},        {"level", "1"},     {"method", "magic"},
        {"direct", "maybe"},   {"device", "cpu"},      {"nosie", "0.1"},   {"seed", "18446744073709551616"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        pel_options options = pel_default_options();
        pel_error error;
        if (pel_options_set(&options, cases[i][0], cases[i][1], &error) != PEL_ERR_ARGUMENT)
            fail_msg("%s accepted '%s'", cases[i][0], cases[i][1]);
        assert_ptr_equal(strstr(error.message, cases[i][0]), error.message);
        assert_string_equal(pel_options_describe(&options, NULL).text, "");
    }
}

TEST(every_default_can_be_read_and_set_again)
{
    const pel_options defaults = pel_default_options();
    const pel_setting *setting;
    for (size_t i = 0; (setting = pel_setting_at(i)); i++) {
        if (setting->groups & PEL_SETTINGS_PRIOR)
            continue;
        const pel_options options = with(setting->name, pel_options_get(&defaults, setting->name).text);
        assert_string_equal(pel_options_describe(&options, NULL).text, "");
    }
}

TEST(description_is_exact_and_leaves_out_threads)
{
    pel_options options = with("blur", "line:9,22.5");
    options.problem.noise = 0.1 + 0.2;
    options.sampling.direct = true;
    options.threads = 5;
    const pel_prior_options prior = {.precision = PEL_PRECISION_EXACT};
    assert_string_equal(pel_options_describe(&options, &prior).text,
                        "--blur line:9,22.5 --noise 0.30000000000000004 --direct --precision exact");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_reaches_the_right_field),
        cmocka_unit_test(bad_values_are_named_and_change_nothing),
        cmocka_unit_test(every_default_can_be_read_and_set_again),
        cmocka_unit_test(description_is_exact_and_leaves_out_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
