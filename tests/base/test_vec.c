#include "base/filter.h"
#include "support/check.h"

#include <complex.h>
#include <stdlib.h>

TEST(edges_continue_as_named)
{
    static const ptrdiff_t want[][9] = {
        [PEL_EDGE_ZERO] = {-1, -1, -1, 0, 1, 2, -1, -1, -1},
        [PEL_EDGE_PERIODIC] = {0, 1, 2, 0, 1, 2, 0, 1, 2},
        [PEL_EDGE_MIRROR] = {1, 2, 1, 0, 1, 2, 1, 0, 1},
        [PEL_EDGE_SYMMETRIC] = {2, 1, 0, 0, 1, 2, 2, 1, 0},
    };
    pel_run run = pel_run_begin(1);
    const pel_vec in = pel_vec_wrap(&run, (float[]){1, 2, 3}, (pel_shape){1, 1, 1, 3}),
                  out = pel_vec_resized(in, 1, 9);
    for (pel_edge edge = PEL_EDGE_ZERO; edge <= PEL_EDGE_SYMMETRIC; edge++) {
        pel_vec_window(out, in, 0, -3, edge);
        for (size_t i = 0; i < 9; i++)
            assert_near(out.data[i], want[edge][i] + 1, 0);
    }
    assert_run_succeeded(&run);
}

TEST(an_extreme_spreads_over_its_square)
{
    enum { H = 23, W = 31 };
    pel_run run = pel_run_begin(1);
    const pel_vec in = random_vec(&run, (pel_shape){1, 1, H, W});
    for (int radius = 0; radius < 16; radius++) {
        const pel_vec out = pel_vec_clone(in);
        pel_vec_spread_extreme(out, (size_t)radius, -1);
        for (int i = 0; i < H * W; i++) {
            float least = INFINITY;
            for (int j = 0; j < H * W; j++)
                if (abs(i / W - j / W) <= radius && abs(i % W - j % W) <= radius)
                    least = fminf(least, in.data[j]);
            assert_near(out.data[i], least, 0);
        }
    }
    assert_run_succeeded(&run);
}

TEST(fft_matches_the_definition_and_keeps_dot_products)
{
    static const pel_shape shapes[] = {{1, 1, 1, 1}, {1, 2, 37, 6}, {2, 1, 4, 41}};
    pel_run run = pel_run_begin(2);
    for (size_t s = 0; s < PEL_COUNT(shapes); s++) {
        const size_t h = shapes[s].h, w = shapes[s].w, columns = w / 2 + 1;
        const pel_vec x = random_vec(&run, shapes[s]), back = pel_vec_like(x);
        const pel_vec spectrum = pel_vec_host(&run, pel_spectrum_shape(x.shape));
        pel_vec_fft(spectrum, x);
        for (size_t k = 0; k < h * columns; k++) {
            const size_t u = k % columns, v = k / columns;
            double complex want = 0;
            for (size_t y = 0; y < h; y++)
                for (size_t i = 0; i < w; i++)
                    want +=
                        x.data[y * w + i] * cexp(-2 * M_PI * I * ((double)(u * i) / w + (double)(v * y) / h));
            want *= sqrt(pel_spectrum_multiplicity(u, w) / (double)(h * w));
            assert_at_most(cabs(spectrum.data[2 * k] + I * spectrum.data[2 * k + 1] - want), 3e-6);
        }
        assert_near(pel_vec_norm(spectrum) / pel_vec_norm(x), 1, 1e-6);
        pel_vec_ifft(back, spectrum);
        assert_at_most(vec_error(back, x), 1e-6);
    }
    assert_run_succeeded(&run);
}

TEST(noise_is_standard_gaussian_and_white)
{
    pel_run run = pel_run_begin(2);
    const pel_vec v = random_vec(&run, (pel_shape){1, 1, 1000, 1000}), next = pel_vec_like(v);
    const double count = 1e6, limit = 4 / sqrt(count); /* Four standard errors. */
    for (int k = -3; k <= 3; k++) {
        PEL_MAP(next, ABOVE, .a = v, .p = k);
        const double want = erfc(k / M_SQRT2) / 2;
        assert_near(pel_vec_mean(next), want, limit * sqrt(want * (1 - want)));
    }
    assert_near(pel_vec_dot(v, v) / count, 1, M_SQRT2 * limit);
    for (ptrdiff_t lag = 1; lag <= 4; lag++) {
        pel_vec_window(next, v, 0, lag, PEL_EDGE_PERIODIC);
        assert_near(pel_vec_dot(v, next) / count, 0, limit);
    }
    pel_vec_noise(next, 1);
    assert_near(pel_vec_dot(v, next) / count, 0, limit);
    assert_run_succeeded(&run);
}

TEST(scalar_functions_match_the_c_library)
{
    for (int i = -800; i <= 800; i++) {
        const float t = 0.1F * (float)i + 0.013F, x = expf(t);
        assert_near(pel_expf(t) / exp((double)t), 1, 4e-7);
        assert_near(pel_logf(x), log((double)x), 2e-7 * fmax(1, fabsf(t)));
    }
    assert_near(pel_srgb_decode(0.5F), 0.21404114, 1e-6);
    assert_near(pel_srgb_encode(0.21404114F), 0.5, 1e-6);
}

static double busy_sum(size_t threads)
{
    pel_run run = pel_run_begin(threads);
    const pel_vec x = random_vec(&run, (pel_shape){1, 3, 301, 199});
    const pel_vec spectrum = pel_vec_host(&run, pel_spectrum_shape(x.shape));
    pel_vec_fft(spectrum, x);
    pel_vec_complex_multiply(spectrum, spectrum, spectrum, false);
    pel_vec_ifft(x, spectrum);
    const double sum = pel_vec_dot(x, x);
    assert_run_succeeded(&run);
    return sum;
}

TEST(threads_change_no_bit)
{
    assert_near(busy_sum(2), busy_sum(1), 0);
    assert_near(busy_sum(5), busy_sum(1), 0);
}

TEST(released_memory_is_reused_and_the_first_error_sticks)
{
    pel_run run = pel_run_begin(1);
    const pel_mark mark = pel_run_mark(&run);
    const pel_vec first = pel_vec_new(&run, (pel_shape){1, 1, 30, 30});
    pel_run_release(&run, mark);
    const pel_vec second = pel_vec_new(&run, (pel_shape){1, 1, 29, 30});
    assert_ptr_equal(first.data, second.data);

    pel_vec_fill(second, 1);
    assert_null(pel_run_alloc(&run, SIZE_MAX, 2));
    pel_vec_fill(second, 2);
    assert_near(second.data[0], 1, 0);
    pel_run_fail(&run, PEL_CANCELLED, "later");
    assert_int_equal(pel_run_end(&run, NULL), PEL_ERR_MEMORY);
}

TEST(a_volume_is_its_slices_within_each_channel)
{
    pel_run run = pel_run_begin(1);
    const pel_vec v = random_vec(&run, (pel_shape){1, 2, 4, 6, .slices = 3}), second = pel_vec_channel(v, 1);
    assert_int_equal(pel_vec_size(second), 3 * 4 * 6);
    assert_ptr_equal(second.data, pel_vec_plane(v, 3).data);

    const pel_vec product = pel_vec_like(v), corner = pel_vec_resized(v, 1, 1);
    pel_vec_multiply(product, v, second); /* One volume serves every channel. */
    pel_vec_window(corner, product, 0, 0, PEL_EDGE_ZERO);
    for (size_t i = 0; i < 6; i++)
        assert_near(corner.data[i], v.data[24 * i] * v.data[24 * (3 + i % 3)], 0);

    const pel_vec spectrum = pel_vec_shaped(v, pel_spectrum_shape(v.shape));
    pel_vec_fft(spectrum, v);
    assert_near(pel_vec_norm(spectrum), pel_vec_norm(v), 1e-4);
    assert_run_succeeded(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_volume_is_its_slices_within_each_channel),
        cmocka_unit_test(edges_continue_as_named),
        cmocka_unit_test(an_extreme_spreads_over_its_square),
        cmocka_unit_test(fft_matches_the_definition_and_keeps_dot_products),
        cmocka_unit_test(noise_is_standard_gaussian_and_white),
        cmocka_unit_test(scalar_functions_match_the_c_library),
        cmocka_unit_test(threads_change_no_bit),
        cmocka_unit_test(released_memory_is_reused_and_the_first_error_sticks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
