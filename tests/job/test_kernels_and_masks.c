/* An exact kernel is used as given, a measured one loses only its background, and a mask hides all damage. */
#include "restore/scenes.h"
#include "support/check.h"

typedef double shape(double x, double y, double size);

static double disk(double x, double y, double size)
{
    return hypot(x, y) <= size;
}

static double octagon(double x, double y, double size)
{
    return fabs(x) + fabs(y) <= size;
}

static double ring(double x, double y, double size)
{
    return disk(x, y, size) - disk(x, y, size / 2);
}

static double gaussian(double x, double y, double size)
{
    return exp(-(x * x + y * y) / (2 * size * size));
}

static double moffat(double x, double y, double size)
{
    return pow(1 + (x * x + y * y) / (size * size), -1.5);
}

static double shifted_moffat(double x, double y, double size)
{
    return moffat(x - 0.7, 1.3 * y + 0.4, size);
}

static double halo(double x, double y, double size)
{
    return gaussian(x, y, 1) + 0.003 * gaussian(x, y, size);
}

static double airy(double x, double y, double size)
{
    const double r = hypot(x, y) / size;
    return r > 0 ? pow(2 * j1(r) / r, 2) : 1;
}

/* A pendulum lingers at its ends. */
static double swing(double x, double y, double size)
{
    return x == y ? 0.1 + pow(fabs(x) / size, 4) : 0;
}

static pel_image drawn(shape *draw, size_t side, double size)
{
    const pel_image kernel = flat_image(side, side, 1, 0);
    const size_t middle = side / 2;
    for (size_t y = 0; y < side; y++)
        for (size_t x = 0; x < side; x++)
            kernel.data[y * side + x] =
                (float)draw((double)x - (double)middle, (double)y - (double)middle, size);
    return kernel;
}

static double sum_of(pel_image kernel)
{
    double sum = 0;
    for (size_t i = 0; i < values_in(kernel); i++)
        sum += kernel.data[i];
    return sum;
}

/* The share of the weight that is not where `truth` has it. */
static double weight_moved(pel_image given, pel_image truth)
{
    pel_options options = options_of("noise 0.01");
    options.problem.blur = (pel_blur){PEL_BLUR_KERNEL, .kernel = given};
    const pel_image used = assessed(leaves(8, 8, 1), options)->kernel;
    const double sum = sum_of(truth);
    double shared = 0;
    for (size_t i = 0; i < values_in(used); i++) {
        const size_t y = i / used.width + truth.height / 2 - used.height / 2,
                     x = i % used.width + truth.width / 2 - used.width / 2;
        if (y < truth.height && x < truth.width)
            shared += fmin(used.data[i], truth.data[y * truth.width + x] / sum);
    }
    return 1 - shared;
}

TEST(exact_kernels_are_used_as_given)
{
    static const struct {
        shape *draw;
        size_t side;
        double size;
    } exact[] = {{disk, 5, 2.3},   {disk, 7, 3.7},   {disk, 15, 9.5}, {disk, 21, 10},
                 {octagon, 7, 4},  {octagon, 11, 9}, {ring, 11, 5.5}, {gaussian, 5, 5},
                 {gaussian, 9, 2}, {moffat, 31, 2},  {moffat, 16, 2}, {moffat, 9, 3},
                 {halo, 31, 20},   {halo, 21, 8},    {airy, 15, 0.6}, {shifted_moffat, 21, 2},
                 {airy, 33, 2},    {swing, 9, 4},    {swing, 31, 15}};
    for (size_t i = 0; i < PEL_COUNT(exact); i++) {
        const pel_image k = drawn(exact[i].draw, exact[i].side, exact[i].size);
        if (!(fmax(weight_moved(k, k), weight_moved(scaled(k, 1 / sum_of(k), 0, PEL_DEPTH_FLOAT), k)) < 1e-5))
            fail_msg("kernel %zu was altered", i);
    }
    const pel_image wide = drawn(halo, 31, 60), rounded = scaled(drawn(moffat, 19, 2), 255, 0, PEL_DEPTH_8);
    assert_at_most(weight_moved(scaled(wide, 1 / sum_of(wide), 0, PEL_DEPTH_FLOAT), wide), 1e-5);
    assert_at_most(weight_moved(rounded, rounded), 1e-5);
}

TEST(a_noisy_star_loses_its_sky_and_keeps_its_wings)
{
    const pel_image star = drawn(moffat, 41, 1.5), sky = scaled(star, 0.5, 0.3, PEL_DEPTH_FLOAT);
    const pel_image seen = degraded(sky, options_of("noise 0.001 range 0,1"));
    /* Beyond three times the noise, which is a radius of 8, lies 13% of its weight. */
    assert_at_most(weight_moved(seen, star), 0.1);
    assert_at_most(weight_moved(scaled(seen, -1, 1, PEL_DEPTH_FLOAT), star), 0.1);
}

TEST(a_wide_kernel_laid_out_for_an_fft_is_rolled)
{
    enum { SIDE = 9 };
    const pel_image kernel = drawn(gaussian, SIDE, 1.3), wrapped = flat_image(SIDE, SIDE, 1, 0);
    for (size_t i = 0; i < values_in(kernel); i++)
        wrapped.data[i] = kernel.data[(i / SIDE + SIDE / 2) % SIDE * SIDE + (i + SIDE / 2) % SIDE];
    assert_at_most(weight_moved(wrapped, kernel), 1e-5);
}

enum { SIDE = 33 };

static const pel_result *filled(pel_image picture, pel_image mask)
{
    pel_options options = options_of("noise 0 range 0,1");
    options.problem.mask = mask;
    return restored(picture, options);
}

TEST(a_feathered_mask_leaves_no_ghost)
{
    const pel_image soft = drawn(gaussian, SIDE, 2.5);
    const pel_image out = filled(scaled(soft, 0.7, 0.3, PEL_DEPTH_FLOAT), soft)->image;
    for (size_t i = 0; i < values_in(out); i++)
        assert_near(out.data[i], 0.3, 0.02);
}

TEST(ripples_around_a_hard_mask_hide_nothing)
{
    const pel_image hard = drawn(disk, SIDE, 5), rippled = degraded(hard, options_of("noise 0.03 range 0,1"));
    assert_string_equal(filled(leaves(SIDE, SIDE, 1), rippled)->notes,
                        filled(leaves(SIDE, SIDE, 1), hard)->notes);
}

TEST(a_filled_hole_is_as_opaque_as_its_surroundings)
{
    const pel_image hole = drawn(disk, SIDE, 5);
    for (int quarters = 2; quarters <= 4; quarters += 2) {
        pel_image erased = flat_image(SIDE, SIDE, 2, 0.25F * (float)quarters);
        erased.alpha = true;
        for (size_t i = 0; i < values_in(hole); i++)
            erased.data[2 * i + 1] *= 1 - hole.data[i];
        const pel_image out = filled(erased, hole)->image;
        for (size_t i = 0; i < values_in(hole); i++)
            assert_near(out.data[2 * i + 1], 0.25 * quarters, 0);
    }
}

TEST(only_a_mask_that_keeps_little_but_strokes_looks_inverted)
{
    const pel_image picture = leaves(SIDE, SIDE, 1), stroke = drawn(swing, SIDE, INFINITY);
    const pel_image scattered = degraded(flat_image(SIDE, SIDE, 1, 0.5F), options_of("noise 0.1 range 0,1"));
    for (size_t i = 0; i < values_in(scattered); i++)
        scattered.data[i] = scattered.data[i] > 0.4F; /* 84% are missing. */
    assert_non_null(strstr(filled(picture, scaled(stroke, -10, 1, PEL_DEPTH_FLOAT))->notes, "inverted"));
    assert_null(strstr(filled(picture, stroke)->notes, "inverted"));
    assert_null(strstr(filled(picture, scattered)->notes, "inverted"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exact_kernels_are_used_as_given),
        cmocka_unit_test(a_noisy_star_loses_its_sky_and_keeps_its_wings),
        cmocka_unit_test(a_wide_kernel_laid_out_for_an_fft_is_rolled),
        cmocka_unit_test(a_feathered_mask_leaves_no_ghost),
        cmocka_unit_test(ripples_around_a_hard_mask_hide_nothing),
        cmocka_unit_test(a_filled_hole_is_as_opaque_as_its_surroundings),
        cmocka_unit_test(only_a_mask_that_keeps_little_but_strokes_looks_inverted),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
