#include "support/check.h"

#include "pellucid/metrics.h"

/* Structure at several scales, plus noise of the given strength. */
static pel_image pattern(pel_run *run, size_t h, size_t w, size_t channels, double noise)
{
    const pel_vec v = random_vec(run, (pel_shape){1, 1, h, w * channels});
    for (size_t i = 0; i < pel_vec_size(v); i++)
        v.data[i] = (float)(0.5 + 0.3 * sin(1e-5 * (double)(i * i)) + noise * v.data[i]);
    return (pel_image){v.data, h, w, channels, PEL_DEPTH_FLOAT, false};
}

/* Wang et al. 2004, eq. 13, one window at a time. */
static double plain_ssim(const pel_image *a, const pel_image *b, size_t side, double sd, double bessel)
{
    double taps[11], total = 0, windows = 0;
    for (size_t i = 0; i < side; i++)
        taps[i] = exp(-0.5 * pow(((double)i - (double)(side - 1) / 2) / sd, 2));
    const size_t row = a->width * a->channels;
    for (size_t top = 0; top + side <= a->height; top++) {
        for (size_t left = 0; left + (side - 1) * a->channels < row; left++, windows++) {
            double n = 0, x = 0, y = 0, xx = 0, yy = 0, xy = 0;
            for (size_t i = 0; i < side * side; i++) {
                const size_t at = (top + i / side) * row + left + i % side * a->channels;
                const double w = taps[i / side] * taps[i % side], p = a->data[at], q = b->data[at];
                n += w, x += w * p, y += w * q, xx += w * p * p, yy += w * q * q, xy += w * p * q;
            }
            x /= n, y /= n;
            total += (2 * x * y + 1e-4) * (2 * bessel * (xy / n - x * y) + 9e-4) /
                     ((x * x + y * y + 1e-4) * (bessel * (xx / n - x * x + yy / n - y * y) + 9e-4));
        }
    }
    return total / windows;
}

static pel_comparison compare(const pel_image *a, const pel_image *b, pel_compare_options options)
{
    pel_comparison c;
    assert_int_equal(pel_compare(&c, a, b, &options, NULL), PEL_OK);
    return c;
}

TEST(scores_match_their_definitions_across_tile_edges)
{
    const size_t sizes[][3] = {{11, 11, 1}, {54, 128, 1}, {61, 135, 3}, {120, 20, 2}, {13, 270, 1}};
    pel_run run = pel_run_begin(1);
    for (size_t i = 0; i < PEL_COUNT(sizes); i++) {
        const size_t h = sizes[i][0], w = sizes[i][1], c = sizes[i][2];
        const pel_image a = pattern(&run, h, w, c, 0.05), b = pattern(&run, h, w, c, 0.01);
        const pel_scores got = compare(&a, &b, (pel_compare_options){.threads = 3}).whole;
        double squares = 0;
        for (size_t j = 0; j < h * w * c; j++)
            squares += pow(a.data[j] - b.data[j], 2);
        assert_near(got.psnr, 10 * log10((double)(h * w * c) / squares), 1e-5);
        assert_near(got.ssim, plain_ssim(&a, &b, 7, INFINITY, 49. / 48), 1e-5);
        assert_near(got.ssim_gaussian, plain_ssim(&a, &b, 11, 1.5, 1), 1e-5);
        assert_true(got.ssim == compare(&a, &b, (pel_compare_options){.threads = 1}).whole.ssim);
    }
    assert_run_succeeded(&run);
}

TEST(depth_and_opacity_do_not_change_a_score)
{
    const pel_image truth = {(float[]){0, 51, 102, 255}, 2, 2, 1, PEL_DEPTH_8, false};
    const pel_image images[] = {
        {(float[]){51, 51, 102, 255}, 2, 2, 1, PEL_DEPTH_8, false},
        {(float[]){51, 0, 51, 9, 102, 99, 255, 255}, 2, 2, 2, PEL_DEPTH_8, true},
        {(float[]){13107, 13107, 26214, 65535}, 2, 2, 1, PEL_DEPTH_16, false},
        {(float[]){0.2F, 0.2F, 0.4F, 1}, 2, 2, 1, PEL_DEPTH_FLOAT, false},
        {(float[]){51, 51, 102, 255}, 2, 2, 1, PEL_DEPTH_FLOAT, false},
    };
    for (size_t i = 0; i < PEL_COUNT(images); i++) {
        const pel_scores got = compare(&images[i], &truth, (pel_compare_options){0}).whole;
        assert_near(got.psnr, 20, 1e-4); /* One value in four is off by 0.2. */
        assert_true(isnan(got.ssim));
    }
    assert_near(compare(&images[0], &truth, (pel_compare_options){.white = 2550}).whole.psnr, 40, 1e-4);
    assert_true(compare(&truth, &truth, (pel_compare_options){0}).whole.psnr == INFINITY);
}

TEST(a_hole_that_is_too_bright_shows_in_its_own_scores)
{
    const pel_rect holes[] = {{5, 3, 12, 14}, {0, 6, 12, 14}, {18, 0, 12, 14}};
    pel_run run = pel_run_begin(1);
    for (size_t k = 0; k < PEL_COUNT(holes); k++) {
        const pel_image truth = pattern(&run, 20, 30, 3, 0), image = pattern(&run, 20, 30, 3, 0);
        for (size_t y = 0; y < 14; y++)
            for (size_t x = 0; x < 36; x++)
                image.data[(holes[k].y + y) * 90 + holes[k].x * 3 + x] += 0.1F;
        const pel_comparison got = compare(&image, &truth, (pel_compare_options){.hole = holes[k]});
        assert_near(got.hole.psnr, 20, 1e-4);
        assert_near(got.whole.psnr, 20 + 10 * log10(600. / 168), 1e-4);
        assert_near(got.bge, 0.1, 1e-6);
    }
    assert_run_succeeded(&run);
}

TEST(bad_input_is_refused)
{
    const pel_image good = {(float[]){0, 1}, 1, 2, 1, PEL_DEPTH_FLOAT, false};
    pel_image bad = {(float[]){0, NAN}, 1, 2, 1, PEL_DEPTH_FLOAT, false};
    pel_comparison c;
    assert_int_equal(pel_compare(&c, &bad, &good, NULL, NULL), PEL_ERR_NUMERIC);
    bad.width = 1;
    assert_int_equal(pel_compare(&c, &bad, &good, NULL, NULL), PEL_ERR_SHAPE);
    const pel_compare_options outside = {.hole = {SIZE_MAX, 0, 2, 1}};
    assert_int_equal(pel_compare(&c, &good, &good, &outside, NULL), PEL_ERR_SHAPE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scores_match_their_definitions_across_tile_edges),
        cmocka_unit_test(depth_and_opacity_do_not_change_a_score),
        cmocka_unit_test(a_hole_that_is_too_bright_shows_in_its_own_scores),
        cmocka_unit_test(bad_input_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
