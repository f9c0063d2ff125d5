#include "support/check.h"

#include "operators/shake.h"

#include <stdlib.h>

enum { DRAWS = 200 };

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void assert_quantiles(double *values, double low, double median, double high)
{
    qsort(values, DRAWS, sizeof *values, ascending);
    assert_near(values[DRAWS / 10] / low, 1, 0.25);
    assert_near(values[DRAWS / 2] / median, 1, 0.12);
    assert_near(values[DRAWS * 9 / 10] / high, 1, 0.12);
}

static double rms_radius(pel_vec k)
{
    double x = 0, y = 0, squares = 0;
    for (size_t row = 0; row < k.shape.h; row++) {
        for (size_t column = 0; column < k.shape.w; column++) {
            const double w = k.data[row * k.shape.w + column];
            x += w * (double)column;
            y += w * (double)row;
            squares += w * (double)(row * row + column * column);
        }
    }
    return sqrt(squares - x * x - y * y);
}

/* The expected deciles are those of 500 kernels from the `motionblur` package. */
TEST(kernels_have_the_statistics_of_the_original)
{
    pel_run run = pel_run_begin(1);
    double taps[DRAWS] = {0}, radius[DRAWS], norm[DRAWS];
    for (size_t seed = 0; seed < DRAWS; seed++) {
        const pel_vec k = pel_shake_kernel(&run, seed);
        assert_near(pel_vec_mean(k) * 61 * 61, 1, 1e-6);
        for (size_t i = 0; i < pel_vec_size(k); i++) {
            assert_true(k.data[i] >= 0);
            taps[seed] += k.data[i] > 0;
        }
        radius[seed] = rms_radius(k);
        norm[seed] = pel_vec_norm(k);
    }
    assert_quantiles(taps, 56, 144, 233);
    assert_quantiles(radius, 4.3, 11.1, 17.7);
    assert_quantiles(norm, 0.089, 0.111, 0.181);
    assert_run_succeeded(&run);
}

TEST(a_smaller_kernel_is_the_same_shake_scaled)
{
    pel_run run = pel_run_begin(1);
    for (size_t seed = 0; seed < 8; seed++) {
        const double full = rms_radius(pel_shake_kernel(&run, seed));
        assert_near(rms_radius(pel_shake_kernel_sized(&run, seed, 15)), full * 15 / 61, 0.5);
    }
    assert_run_succeeded(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_have_the_statistics_of_the_original),
        cmocka_unit_test(a_smaller_kernel_is_the_same_shake_scaled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
