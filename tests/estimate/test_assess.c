/* What restoring finds out by itself, against the simulation that made the picture. */
#include "base/scalar.h"
#include "restore/scenes.h"
#include "support/check.h"

static pel_image in_8_bits(pel_image image)
{
    return scaled(image, 255, 0, PEL_DEPTH_8);
}

TEST(linear_light_is_recognised_and_pays)
{
    const pel_image x = leaves(96, 96, 1),
                    y = degraded(x, options_of("blur disk:3 noise 0.003 light linear"));
    const pel_result *result = restored(y, options_of("blur disk:3"));
    assert_int_equal(result->problem.light, PEL_LIGHT_LINEAR);
    assert_at_most(psnr(restored(y, options_of("blur disk:3 light stored"))->image, x) + 2,
                   psnr(result->image, x));
    assert_int_equal(restored(y, options_of("blur disk:3 preset paper calls 2"))->problem.light,
                     PEL_LIGHT_STORED);
}

TEST(the_right_kernel_passes_in_linear_light)
{
    const pel_image x = scaled(leaves(96, 96, 1), 1.3, -0.25, PEL_DEPTH_FLOAT);
    for (size_t i = 0; i < values_in(x); i++)
        x.data[i] = pel_clampf(x.data[i], 0.03F, 0.95F);
    const pel_image y = degraded(x, options_of("blur line:11,30 noise 0.004 light linear"));
    assert_int_equal(restored(y, options_of("blur line:11,30 light linear"))->verdict, PEL_VERDICT_OK);
    assert_int_equal(restored(y, options_of("blur line:11,60 light linear"))->verdict, PEL_VERDICT_KERNEL);
}

TEST(stating_a_mirror_boundary_pays_at_low_noise)
{
    const pel_image x = leaves(64, 64, 1), y = degraded(x, options_of("blur line:15,30 noise 0.001"));
    assert_at_most(psnr(restored(y, options_of("blur line:15,30 noise 0.001"))->image, x) + 0.5,
                   psnr(restored(y, options_of("blur line:15,30 noise 0.001 boundary mirror"))->image, x));
}

TEST(no_noise_is_no_worse_than_a_little)
{
    static const char *const problems[] = {"blur line:11,30", "blur disk:3", "blur line:11,30 scale 2",
                                           "blur disk:3 light linear"};
    const pel_image x = leaves(96, 96, 1);
    for (size_t i = 0; i < PEL_COUNT(problems); i++) {
        pel_options options = options_of(problems[i]);
        const pel_image y = degraded(x, options);
        assert_int_equal(restored(y, options)->verdict, PEL_VERDICT_OK);
        options.problem.noise = 0.002;
        const double cautious = psnr(restored(y, options)->image, x);
        options.problem.noise = 0;
        assert_at_most(cautious - 0.5, psnr(restored(y, options)->image, x));
    }
}

TEST(bounds_lie_where_the_frame_does)
{
    const pel_image x = leaves(96, 96, 1), y = degraded(x, options_of("blur disk:4 noise 0.01"));
    pel_options options = options_of("blur disk:4");
    options.extras.bounds = true;
    const pel_result *result = restored(y, options);
    double covered = 0;
    for (size_t i = 0; i < values_in(x); i++) {
        assert_true(result->lower.data[i] <= result->image.data[i] &&
                    result->image.data[i] <= result->upper.data[i]);
        covered += result->lower.data[i] <= x.data[i] && x.data[i] <= result->upper.data[i];
    }
    assert_at_most(0.8, covered / (double)values_in(x));
}

TEST(the_paper_s_sampler_survives_an_iterative_solve)
{
    const pel_image x = leaves(32, 32, 1);
    const pel_options exact = options_of("blur disk:2 noise 0.01 boundary periodic preset paper calls 40");
    pel_options iterative = exact;
    iterative.problem.boundary = PEL_BOUNDARY_MIRROR;
    assert_near(psnr(restored(degraded(x, iterative), iterative)->image, x),
                psnr(restored(degraded(x, exact), exact)->image, x), 2);
}

TEST(specks_are_filled_as_well_from_patches)
{
    enum { SIDE = 250 };
    const pel_image x = leaves(SIDE, SIDE, 3);
    pel_options options = options_of("noise 0");
    options.problem.mask = flat_image(SIDE, SIDE, 1, 0);
    static const size_t corners[] = {0, 92 * SIDE + 60, (SIDE - 7) * SIDE + SIDE - 7};
    for (size_t i = 0; i < PEL_COUNT(corners) * 49; i++)
        options.problem.mask.data[corners[i / 49] + i % 49 / 7 * SIDE + i % 7] = 1;
    const pel_image y = degraded(x, options), patched = restored(y, options)->image;
    options.sampling.calls = 6; /* The usual number. Stating it has the whole picture denoised. */
    const pel_image whole = restored(y, options)->image;
    assert_at_most(psnr(whole, x) + 10, psnr(patched, whole));
    assert_at_most(psnr(patched, whole), 200);
}

TEST(blurs_are_fitted)
{
    static const char *const cases[][2] = {{"blur disk:4.3 noise 0.01", "blur disk:auto"},
                                           {"blur line:13,62 noise 0.01", "blur line:auto"},
                                           {"blur gaussian:1.8 noise 0.01", "blur gaussian:auto"}};
    for (size_t i = 0; i < PEL_COUNT(cases); i++) {
        const pel_options truth = options_of(cases[i][0]);
        const pel_blur found =
            assessed(degraded(leaves(96, 96, 1), truth), options_of(cases[i][1]))->problem.blur;
        assert_near(found.size / truth.problem.blur.size, 1, found.kind == PEL_BLUR_GAUSSIAN ? 0.15 : 0.04);
        assert_near(found.angle, truth.problem.blur.angle, 2);
    }
}

TEST(a_fit_that_finds_no_blur_says_so)
{
    const pel_result *result =
        restored(degraded(leaves(96, 96, 1), options_of("noise 0.01")), options_of("blur line:auto"));
    assert_int_equal(result->verdict, PEL_VERDICT_KERNEL);
    assert_non_null(strstr(result->advice, "No blur of this shape"));
}

TEST(a_lamp_survives_and_does_not_ring)
{
    const pel_image x = leaves(64, 64, 1), plain = scaled(x, 1, 0, PEL_DEPTH_FLOAT);
    const pel_options camera = options_of("blur disk:4 noise 0.005 light linear range 0,1");
    const size_t lamp = 30 * 64 + 30;
    for (size_t i = 0; i < 9; i++)
        x.data[lamp - 65 + i / 3 * 64 + i % 3] = pel_srgb_encode(30);
    const pel_options how = options_of("blur disk:4 light linear");
    const pel_image lit = restored(in_8_bits(degraded(x, camera)), how)->image;
    const pel_image unlit = restored(in_8_bits(degraded(plain, camera)), how)->image;
    assert_at_most(250, lit.data[lamp]);
    double change = 0, count = 0; /* Outside the lamp's own disk of light. */
    for (int row = 0; row < 64; row++)
        for (int column = 0; column < 64; column++)
            if (hypot(row - 30, column - 30) > 7) {
                change += pow(lit.data[row * 64 + column] - unlit.data[row * 64 + column], 2);
                count++;
            }
    assert_at_most(sqrt(change / count), 4);
}

static double total(pel_image image, double offset)
{
    double sum = 0;
    for (size_t i = 0; i < values_in(image); i++)
        sum += image.data[i] - offset;
    return sum;
}

TEST(photon_counts_keep_their_flux_and_lose_their_hot_pixels)
{
    const pel_image light = leaves(128, 128, 1);
    for (size_t i = 0; i < values_in(light); i++)
        light.data[i] = powf(light.data[i], 5) * (float)(i % 128 > 40);
    const pel_image x = scaled(light, 1000, 100, PEL_DEPTH_FLOAT);
    const pel_image y = degraded(x, options_of("blur gaussian:1.5 gain 4 offset 100 read-noise 3"));
    const double flux = total(y, 100);
    y.data[50 * 128 + 20] = y.data[90 * 128 + 90] = 4000;

    assert_near(assessed(y, options_of("blur gaussian:1.5"))->problem.photons.gain, 4, 0.5);
    const pel_result *result = restored(y, options_of("blur gaussian:1.5 offset 100 boundary mirror"));
    assert_near(result->problem.photons.read_noise, 3, 0.5);
    pel_options again = pel_default_options();
    again.problem = result->problem;
    assert_memory_equal(restored(y, again)->image.data, result->image.data, values_in(y) * sizeof(float));
    assert_non_null(strstr(result->notes, "2 hot or dead pixels"));
    assert_near(total(result->image, 100) / flux, 1, 0.005);
    for (size_t i = 0; i < values_in(y); i++)
        assert_at_most(100 - 1e-3, result->image.data[i]);
    assert_at_most(result->image.data[50 * 128 + 20], 110);
    assert_at_most(psnr(degraded(x, options_of("blur gaussian:1.5")), x) + 2, psnr(result->image, x));
}

TEST(photons_need_no_offset_where_none_can_be_seen)
{
    const pel_image x = scaled(leaves(48, 48, 1), 1000, 0, PEL_DEPTH_FLOAT);
    pel_options options = options_of("gain 1 range 0,1000");
    options.problem.mask = flat_image(48, 48, 1, 0);
    for (size_t i = 0; i < values_in(x); i += 5)
        options.problem.mask.data[i] = 1;
    const pel_result *result = restored(degraded(x, options), options);
    assert_near(result->problem.photons.offset, 0, 0);
    assert_near(total(result->image, 0) / total(x, 0), 1, 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(linear_light_is_recognised_and_pays),
        cmocka_unit_test(the_right_kernel_passes_in_linear_light),
        cmocka_unit_test(stating_a_mirror_boundary_pays_at_low_noise),
        cmocka_unit_test(no_noise_is_no_worse_than_a_little),
        cmocka_unit_test(bounds_lie_where_the_frame_does),
        cmocka_unit_test(the_paper_s_sampler_survives_an_iterative_solve),
        cmocka_unit_test(photons_need_no_offset_where_none_can_be_seen),
        cmocka_unit_test(specks_are_filled_as_well_from_patches),
        cmocka_unit_test(blurs_are_fitted),
        cmocka_unit_test(a_fit_that_finds_no_blur_says_so),
        cmocka_unit_test(a_lamp_survives_and_does_not_ring),
        cmocka_unit_test(photon_counts_keep_their_flux_and_lose_their_hot_pixels),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
