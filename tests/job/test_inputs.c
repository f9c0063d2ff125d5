/* Kernels, masks and units as people have them. */
#include "restore/scenes.h"
#include "support/check.h"

enum { SIDE = 21 };

/* offset + gain * (a lopsided blob centred `down` and `right` of the middle, wrapping around). */
static pel_image blob(size_t side, int down, int right, float gain, float offset)
{
    const pel_image kernel = flat_image(side, side, 1, offset);
    static const float taps[3][3] = {{1, 2, 0}, {3, 8, 3}, {0, 2, 1}};
    for (int y = 0, n = (int)side; y < 3; y++)
        for (int x = 0; x < 3; x++)
            kernel.data[(n + n / 2 + down + y - 1) % n * n + (n + n / 2 + right + x - 1) % n] +=
                gain * taps[y][x] / 20;
    return kernel;
}

static pel_options with_kernel(pel_image kernel)
{
    pel_options options = options_of("noise 0.01");
    options.problem.blur = (pel_blur){PEL_BLUR_KERNEL, .kernel = kernel};
    return options;
}

TEST(every_form_of_a_kernel_is_cleaned_to_the_same)
{
    const struct {
        pel_image kernel;
        const char *note;
    } forms[] = {
        {blob(SIDE, 0, 0, 1, 0), ""},
        {blob(SIDE + 1, 0, 0, 1, 0), ""},
        {blob(SIDE, 0, 0, 5000, 0), "its sum"},
        {blob(SIDE, 0, 0, 5000, 100), "background"},
        {blob(SIDE, 0, 0, -500, 255), "dark on"},
        {blob(SIDE, -SIDE / 2, -SIDE / 2, 1, 0), "corner"},
        {blob(SIDE, -SIDE / 2, -SIDE / 2, 900, 30), "corner"},
        {blob(SIDE, 6, -5, 1, 0), "not shifted"},
    };
    const pel_image want = blob(3, 0, 0, 1, 0);
    for (size_t i = 0; i < PEL_COUNT(forms); i++) {
        const pel_result *result = assessed(leaves(8, 8, 1), with_kernel(forms[i].kernel));
        assert_int_equal(values_in(result->kernel), 9);
        assert_at_most(relative_error(result->kernel.data, want.data, 9), 1e-5);
        assert_non_null(strstr(result->notes, forms[i].note));
    }
}

TEST(boxes_cut_off_tails_and_small_offsets_are_left_alone)
{
    const pel_image wide = flat_image(9, 9, 1, 0);
    float sum = 0;
    for (int y = 0; y < 9; y++)
        for (int x = 0; x < 9; x++)
            sum += wide.data[9 * y + x] = expf((float)((y - 4) * (y - 4) + (x - 4) * (x - 4)) / -12);
    const pel_image kernels[] = {flat_image(7, 7, 1, 1.F / 49), scaled(wide, 1 / sum, 0, PEL_DEPTH_FLOAT),
                                 blob(5, 1, 1, 1, 0)};
    for (size_t i = 0; i < PEL_COUNT(kernels); i++) {
        const pel_result *result = assessed(leaves(8, 8, 1), with_kernel(kernels[i]));
        assert_int_equal(values_in(result->kernel), values_in(kernels[i]));
        assert_at_most(relative_error(result->kernel.data, kernels[i].data, values_in(kernels[i])), 1e-5);
    }
}

TEST(shapes_have_their_closed_forms)
{
    const pel_image y = leaves(8, 8, 1), gaussian = assessed(y, options_of("blur gaussian:3"))->kernel;
    assert_int_equal(gaussian.width, 25);
    assert_near(gaussian.data[12 * 25 + 12], 0.0176848875, 1e-8); /* SciPy's gaussian_filter. */
    const pel_image disk = assessed(y, options_of("blur disk:4.3"))->kernel;
    assert_near(disk.data[values_in(disk) / 2] * M_PI * 4.3 * 4.3, 1, 1e-3);
    const pel_image line = assessed(y, options_of("blur line:9,45"))->kernel;
    const size_t middle = values_in(line) / 2;
    assert_true(line.data[middle - 2 * line.width + 2] > 0.05F); /* Up and to the right. */
    assert_near(line.data[middle + 2 * line.width + 2], 0, 0);
}

static pel_image square_hole(size_t side, size_t channels, float outside, float inside)
{
    const pel_image mask = flat_image(side, side, channels, outside);
    for (size_t y = 8; y < 16; y++)
        for (size_t x = 8; x < 16; x++)
            mask.data[(y * side + x + 1) * channels - 1] = inside;
    return mask;
}

TEST(every_form_of_a_mask_hides_the_same_pixels_whose_values_do_not_matter)
{
    const pel_image x = leaves(32, 32, 1), y = scaled(x, 1, 0, PEL_DEPTH_FLOAT),
                    plain = square_hole(32, 1, 0, 1);
    pel_options options = options_of("");
    options.problem.mask = plain;
    const pel_image want = restored(x, options)->image;
    for (size_t i = 0; i < values_in(x); i++) {
        if (plain.data[i] == 0)
            assert_near(want.data[i], x.data[i], 0);
        y.data[i] = plain.data[i] == 0 ? x.data[i] : i % 2 ? NAN : 1e9F;
    }

    pel_image strokes = square_hole(32, 2, 0, 255), erased = square_hole(32, 2, 255, 0);
    strokes.alpha = erased.alpha = true;
    for (size_t i = 0; i < values_in(x); i++)
        erased.data[2 * i] = 255 * x.data[i];
    const pel_image forms[] = {plain, square_hole(32, 1, 9, 250), square_hole(32, 3, 0, 255), strokes,
                               erased};
    for (size_t i = 0; i < PEL_COUNT(forms); i++) {
        options.problem.mask = forms[i];
        const pel_result *result = restored(y, options);
        assert_non_null(strstr(result->notes, "6.25%"));
        assert_memory_equal(result->image.data, want.data, values_in(x) * sizeof(float));
    }
}

TEST(any_units_restore_as_well_as_any_other)
{
    static const struct {
        double gain, offset;
        pel_depth depth;
    } units[] = {{255, 0, PEL_DEPTH_8},      {4095, 0, PEL_DEPTH_16},    {65535, 0, PEL_DEPTH_16},
                 {1e-9, 0, PEL_DEPTH_FLOAT}, {3e6, 0, PEL_DEPTH_FLOAT},  {2000, -1000, PEL_DEPTH_FLOAT},
                 {20, 280, PEL_DEPTH_FLOAT}, {0.04, 0, PEL_DEPTH_FLOAT}, {1500, 20000, PEL_DEPTH_16}};
    const pel_image x = leaves(48, 48, 1), y = degraded(x, options_of("blur disk:2 noise 0.02"));
    const double usual = psnr(restored(y, options_of("blur disk:2"))->image, x);
    assert_at_most(psnr(y, x) + 3, usual);
    for (size_t i = 0; i < PEL_COUNT(units); i++) {
        const double gain = units[i].gain, offset = units[i].offset;
        const pel_image out =
            restored(scaled(y, gain, offset, units[i].depth), options_of("blur disk:2"))->image;
        assert_int_equal(out.depth, units[i].depth);
        assert_near(psnr(scaled(out, 1 / gain, -offset / gain, PEL_DEPTH_FLOAT), x), usual, 0.5);
    }
}

TEST(flat_and_tiny_pictures_stay_as_they_are)
{
    static const char *const problems[] = {"", "blur disk:2", "blur line:5,30 boundary mirror",
                                           "blur gaussian:1 boundary periodic scale 2", "scale 3"};
    static const size_t sizes[][2] = {{1, 1}, {1, 70}, {50, 49}};
    for (size_t i = 0; i < PEL_COUNT(problems); i++) {
        for (size_t j = 0; j < PEL_COUNT(sizes); j++) {
            const float value = 0.5F * (float)((i + j) % 3);
            const pel_image out =
                restored(flat_image(sizes[j][0], sizes[j][1], 1, value), options_of(problems[i]))->image;
            assert_at_most(35, psnr(out, flat_image(out.height, out.width, 1, value)));
        }
    }
}

TEST(bad_input_is_refused_with_its_cause)
{
    const pel_image y = leaves(16, 16, 3), slope = flat_image(1, 2, 1, 1);
    slope.data[0] = -1;
    assert_refused(y, with_kernel(flat_image(5, 5, 1, 0)), PEL_ERR_ARGUMENT, "all zero");
    assert_refused(y, with_kernel(flat_image(5, 5, 1, NAN)), PEL_ERR_ARGUMENT, "NaN");
    assert_refused(y, with_kernel(slope), PEL_ERR_ARGUMENT, "not a blur");
    assert_refused(y, with_kernel(leaves(20, 20, 2)), PEL_ERR_SHAPE, "2 channels");
    assert_refused(y, with_kernel(flat_image(1, 1100, 1, 1)), PEL_ERR_LIMIT, "1023");
    assert_refused(y, options_of("blur gaussian:500"), PEL_ERR_LIMIT, "1023");
    assert_refused(y, options_of("blur disk:auto"), PEL_ERR_SHAPE, "too small");
    assert_refused(y, options_of("crop 10,10,7,2"), PEL_ERR_SHAPE, "crop");
    assert_refused(y, options_of("gain 2 noise 0.1"), PEL_ERR_ARGUMENT, "photons");
    assert_refused(flat_image(4, 4, 1, INFINITY), options_of(""), PEL_ERR_ARGUMENT, "infinite");
    assert_refused((pel_image){y.data, 20000, 20000, 3, PEL_DEPTH_8, false}, options_of(""), PEL_ERR_LIMIT,
                   "megapixels");

    pel_options masked = options_of("");
    masked.problem.mask = flat_image(16, 15, 1, 0);
    assert_refused(y, masked, PEL_ERR_SHAPE, "15x16");
    masked.problem.mask = flat_image(16, 16, 1, 1);
    assert_refused(y, masked, PEL_ERR_ARGUMENT, "every pixel");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_a_kernel_is_cleaned_to_the_same),
        cmocka_unit_test(boxes_cut_off_tails_and_small_offsets_are_left_alone),
        cmocka_unit_test(shapes_have_their_closed_forms),
        cmocka_unit_test(every_form_of_a_mask_hides_the_same_pixels_whose_values_do_not_matter),
        cmocka_unit_test(any_units_restore_as_well_as_any_other),
        cmocka_unit_test(flat_and_tiny_pictures_stay_as_they_are),
        cmocka_unit_test(bad_input_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
