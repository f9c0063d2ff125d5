#include "support/check.h"

#include "base/parallel.h"
#include "models/cases.h"
#include "priors/tiles.h"

static pel_network_prior *builtin(void)
{
    pel_prior *prior;
    assert_int_equal(pel_prior_load(&prior, NULL,
                                    &(pel_prior_options){PEL_PRECISION_EXACT, PEL_DEVICE_CPU, .threads = 1},
                                    NULL),
                     PEL_OK);
    return (pel_network_prior *)prior;
}

static pel_vec denoised(const pel_network_prior *prior, pel_vec z, double tau, unsigned keep)
{
    const pel_vec x = pel_vec_like(z);
    prior->base.ops->denoise(&prior->base, x, z, tau, (pel_request){.keep = keep});
    return x;
}

static pel_vec gradient(const pel_network_prior *prior, pel_vec w)
{
    const pel_vec out = pel_vec_like(w);
    prior->base.ops->gradient(&prior->base, out, w);
    return out;
}

/* Pasting every tile where it was cut gives the image back, if the weights sum to 1 at every pixel. */
static void assert_tiles_reassemble(const pel_tiling *tiling, size_t h, size_t w)
{
    pel_run run = pel_run_begin(1);
    const pel_vec image = random_vec(&run, (pel_shape){1, 1, h, w}), sum = pel_vec_like(image);
    const pel_vec piece = pel_vec_resized(image, tiling->rows.side, tiling->columns.side);
    pel_vec_fill(sum, 0);
    for (size_t i = 0; i < pel_tiling_count(tiling); i++) {
        const pel_mark mark = pel_run_mark(&run);
        const pel_tile tile = pel_tiling_tile(tiling, i, &run);
        pel_tile_cut(&tile, piece, image);
        pel_tile_paste(&tile, sum, 1, piece);
        pel_run_release(&run, mark);
    }
    assert_at_most(vec_error(sum, image), 2e-7);
    assert_run_succeeded(&run);
}

TEST(tiles_cover_any_size_once)
{
    for (size_t h = 1; h < 130; h++) {
        const size_t w = 1 + h * 37 % 101;
        const pel_geometry geometry = {.multiple = 1 << h % 4, .halo = 1 + h % 7};
        const pel_tiling fading = pel_tiling_with_fades(h, w, 16, 1 + h % 24);
        const pel_tiling haloed = pel_tiling_with_halo(h, w, &geometry, 30. * (double)h);
        assert_tiles_reassemble(&fading, h, w);
        assert_tiles_reassemble(&haloed, h, w);
        assert_int_equal(haloed.rows.side % geometry.multiple + haloed.columns.side % geometry.multiple, 0);
    }
}

TEST(large_images_waste_little_on_halos)
{
    const pel_geometry geometry = {.multiple = 8, .halo = 88};
    const size_t sizes[][2] = {{3000, 4000}, {6000, 8000}, {8, 1000000}, {1000000, 8}};
    for (size_t i = 0; i < PEL_COUNT(sizes); i++) {
        const pel_tiling t = pel_tiling_with_halo(sizes[i][0], sizes[i][1], &geometry, 2e6);
        assert_at_most(t.rows.side * t.columns.side, 2e6);
        assert_at_most((double)(pel_tiling_count(&t) * t.rows.side * t.columns.side) /
                           (double)(sizes[i][0] * sizes[i][1]),
                       1.27);
    }
}

/* Across an overlap of 16 pixels, the sharpest step from one tile's value to the next's is small. */
TEST(fading_tiles_leave_no_seam)
{
    pel_run run = pel_run_begin(1);
    const pel_tiling tiling = pel_tiling_with_fades(1, 112, 64, 64);
    const pel_vec image = pel_vec_host(&run, (pel_shape){1, 1, 1, 112}),
                  piece = pel_vec_resized(image, 64, 64);
    const pel_tile second = pel_tiling_tile(&tiling, 1, &run);
    pel_vec_fill(image, 0);
    pel_vec_fill(piece, 1);
    pel_tile_paste(&second, image, 1, piece);
    assert_near(image.data[111] - image.data[0], 1, 1e-6);
    for (size_t x = 1; x < 112; x++)
        assert_at_most(fabsf(image.data[x] - image.data[x - 1]), 0.13);
    assert_run_succeeded(&run);
}

TEST(tiles_with_halos_equal_the_whole_image)
{
    pel_network_prior *prior = case_prior_named("drunet_grey");
    const pel_shape shape = {1, 1, 301, 310};
    pel_run run = pel_run_begin(2);
    const pel_vec z = random_vec(&run, shape), w = random_vec(&run, shape);
    const pel_vec whole = denoised(prior, z, 1, PEL_KEEP_GRADIENT), whole_gradient = gradient(prior, w);
    prior->placement.activation_bytes = 1;
    const pel_tiling tiling = pel_tiling_with_halo(shape.h, shape.w, &prior->geometry, 0);
    assert_true(pel_tiling_count(&tiling) > 1);
    assert_at_most(vec_error(denoised(prior, z, 1, PEL_KEEP_GRADIENT), whole), 2e-5);
    /* Rounding flips a few ReLUs, each of which moves the gradient by far more than it moves the value. */
    assert_at_most(vec_error(gradient(prior, w), whole_gradient), 5e-3);
    assert_run_succeeded(&run);
    pel_prior_free(&prior->base);
}

/* A hint buys tiles with a short halo, unless it tells of holes. */
TEST(a_restoration_s_tiles_differ_little_from_the_whole_image)
{
    pel_prior *base;
    assert_int_equal(pel_prior_load(&base, NULL, &(pel_prior_options){.device = PEL_DEVICE_CPU}, NULL),
                     PEL_OK);
    pel_run run = pel_run_begin(1);
    const pel_vec z = random_vec(&run, (pel_shape){1, 1, 64, 200}), whole = pel_vec_like(z),
                  x = pel_vec_like(z);
    for (size_t i = 0; i < pel_vec_size(z); i++)
        z.data[i] = 0.1F * z.data[i] + 0.5F * sinf((float)(i % 200) / 7);
    pel_hint hint = {.traits.last = 1};
    for (int masked = 0; masked < 2; masked++) {
        hint.traits.masked = (float)masked;
        ((pel_network_prior *)base)->placement.activation_bytes = 1 << 30;
        base->ops->denoise(base, whole, z, 0.1, (pel_request){.hint = &hint});
        ((pel_network_prior *)base)->placement.activation_bytes = 1;
        base->ops->denoise(base, x, z, 0.1, (pel_request){.hint = &hint});
        assert_true(masked ? vec_error(x, whole) == 0 : vec_error(x, whole) > 0);
        assert_at_most(vec_error(x, whole), 2e-3);
    }
    assert_run_succeeded(&run);
    pel_prior_free(base);
}

/* Far pixels weigh so little that a short halo could hide in rounding, so this one is worked out by hand.
 * Each level has two 3x3 layers, each end has one, and a halving rounds the reach up to its new pixel. */
TEST(the_halo_is_the_networks_reach)
{
    pel_network_prior *prior = case_prior_named("drunet_grey");
    const size_t at_the_bottom = 16; /* 1 + 2 -> 4, + 4 -> 8, + 8 -> 16 */
    assert_int_equal(prior->geometry.halo, at_the_bottom + 16 + 8 + 4 + 2 + 1);
    assert_int_equal(prior->geometry.multiple, 8);
    pel_prior_free(&prior->base);
}

TEST(the_gradient_passes_through_fades_padding_and_grey)
{
    static const pel_shape shapes[] = {{2, 3, 13, 19}, {1, 1, 5, 11}, {1, 2, 8, 8}};
    pel_network_prior *prior = case_prior_named("diffusers_variance");
    for (size_t i = 0; i < 2 * PEL_COUNT(shapes); i++) {
        prior->placement.activation_bytes =
            i % 2 ? 1 : 1 << 30; /* Each tile anew, or all kept as one batch. */
        pel_run run = pel_run_begin(1);
        const pel_vec z = random_vec(&run, shapes[i / 2]), w = random_vec(&run, z.shape),
                      moved = pel_vec_like(z);
        denoised(prior, z, 0.5, PEL_KEEP_GRADIENT);
        const pel_vec g = gradient(prior, w);
        const double step = 0.02 / pel_vec_norm(g);
        double along[2];
        for (int side = 0; side < 2; side++) {
            pel_vec_combine(moved, 1, z, side ? step : -step, g);
            along[side] = pel_vec_dot(denoised(prior, moved, 0.5, PEL_KEEP_NOTHING), w);
        }
        assert_near((along[1] - along[0]) / (2 * step) / pel_vec_dot(g, g), 1, 1e-3);
        assert_run_succeeded(&run);
    }
    pel_prior_free(&prior->base);
}

TEST(batch_memory_and_threads_change_no_bit)
{
    pel_network_prior *prior = case_prior_named("diffusers_variance");
    pel_run run = pel_run_begin(1);
    const pel_vec z = random_vec(&run, (pel_shape){3, 3, 17, 9}),
                  x = denoised(prior, z, 0.3, PEL_KEEP_VARIANCE);
    const pel_vec v = pel_vec_like(z), last_v = pel_vec_like(pel_vec_item(z, 2));
    prior->base.ops->variance(&prior->base, v);
    prior->placement.activation_bytes = 1;
    run.threads = 3;
    assert_at_most(vec_error(denoised(prior, pel_vec_item(z, 2), 0.3, PEL_KEEP_VARIANCE), pel_vec_item(x, 2)),
                   0);
    prior->base.ops->variance(&prior->base, last_v);
    assert_at_most(vec_error(last_v, pel_vec_item(v, 2)), 0);
    assert_run_succeeded(&run);
    pel_prior_free(&prior->base);
}

TEST(grey_is_three_equal_channels_averaged)
{
    pel_network_prior *priors[] = {builtin(), case_prior_named("drunet_colour")};
    for (size_t i = 0; i < 2; i++) {
        pel_run run = pel_run_begin(1);
        const pel_vec grey = random_vec(&run, (pel_shape){1, 1, 9, 14}), mean = pel_vec_like(grey);
        const pel_vec colour = pel_vec_host(&run, (pel_shape){1, 3, 9, 14});
        pel_vec_scale(colour, 1, grey);
        const pel_vec x = denoised(priors[i], colour, i ? 0.2 * sqrt(3) : 0.2, PEL_KEEP_NOTHING);
        pel_vec_combine3(mean, 1. / 3, pel_vec_plane(x, 0), 1. / 3, pel_vec_plane(x, 1), 1. / 3,
                         pel_vec_plane(x, 2));
        assert_at_most(vec_error(denoised(priors[i], grey, 0.2, PEL_KEEP_NOTHING), mean), 1e-6);
        assert_run_succeeded(&run);
        pel_prior_free(&priors[i]->base);
    }
}

TEST(a_grey_network_takes_colour_plane_by_plane)
{
    pel_network_prior *prior = case_prior_named("drunet_grey");
    pel_run run = pel_run_begin(1);
    const pel_vec z = random_vec(&run, (pel_shape){1, 3, 9, 14}),
                  x = denoised(prior, z, 0.2, PEL_KEEP_NOTHING);
    assert_at_most(
        vec_error(denoised(prior, pel_vec_plane(z, 1), 0.2, PEL_KEEP_NOTHING), pel_vec_plane(x, 1)), 0);
    assert_run_succeeded(&run);
    pel_prior_free(&prior->base);
}

TEST(levels_outside_the_table_use_its_ends)
{
    pel_network_prior *prior = case_prior_named("diffusers_betas");
    pel_run run = pel_run_begin(1);
    const pel_vec z = random_vec(&run, (pel_shape){1, 3, 8, 8}), want = pel_vec_like(z);
    const double low = prior->base.tau_min, high = prior->base.tau_max;
    assert_at_most(vec_error(denoised(prior, z, 0, PEL_KEEP_NOTHING), z), 0);
    pel_vec_combine(want, 0.75, z, 0.25, denoised(prior, z, low, PEL_KEEP_NOTHING));
    assert_at_most(vec_error(denoised(prior, z, low / 2, PEL_KEEP_NOTHING), want), 1e-6);
    pel_vec_scale(want, 4, z);
    assert_at_most(vec_error(denoised(prior, want, 4 * high, PEL_KEEP_NOTHING),
                             denoised(prior, z, high, PEL_KEEP_NOTHING)),
                   1e-6);
    assert_run_succeeded(&run);
    pel_prior_free(&prior->base);
}

/* The share of the noise on a flat grey image that the prior leaves. */
static double noise_left(const pel_network_prior *prior, pel_shape shape)
{
    pel_run run = pel_run_begin(1);
    const pel_vec z = pel_vec_host(&run, shape);
    pel_vec_noise(z, 0.2);
    const double left = pel_vec_norm(denoised(prior, z, 0.2, PEL_KEEP_NOTHING)) / pel_vec_norm(z);
    return pel_run_end(&run, NULL) == PEL_OK ? left : NAN;
}

TEST(the_built_in_prior_takes_any_size)
{
    pel_network_prior *prior = builtin();
    assert_non_null(prior->base.schedule);
    assert_at_most(noise_left(prior, (pel_shape){1, 3, 31, 45}), 0.2);
    assert_at_most(noise_left(prior, (pel_shape){1, 1, 45, 31}), 0.2);
    assert_at_most(noise_left(prior, (pel_shape){1, 3, 1, 1}), 1.5);
    assert_at_most(noise_left(prior, (pel_shape){1, 1, 1, 5000}),
                   0.7); /* 0.84 if the stripes pass for detail. */
    pel_prior_free(&prior->base);
}

/* A white picture is the hardest: the network's whole output is the little noise on a large value. */
TEST(fast_stays_close_to_exact_at_every_level)
{
    pel_network_prior *exact = builtin();
    pel_prior *fast;
    assert_int_equal(pel_prior_load(&fast, NULL, &(pel_prior_options){.device = PEL_DEVICE_CPU}, NULL),
                     PEL_OK);
    pel_run run = pel_run_begin(1);
    const pel_vec z = pel_vec_host(&run, (pel_shape){1, 3, 32, 32}), got = pel_vec_like(z);
    const double taus[] = {0.002, 0.012, 0.02, 0.006, 0.2};
    for (size_t i = 0; i < PEL_COUNT(taus); i++) {
        pel_vec_fill(z, 1);
        pel_vec_add_noise(z, taus[i]);
        const pel_vec want = denoised(exact, z, taus[i], PEL_KEEP_NOTHING);
        fast->ops->denoise(fast, got, z, taus[i], (pel_request){0});
        pel_vec_combine(got, 1, got, -1, z);
        pel_vec_combine(want, 1, want, -1, z);
        assert_at_most(vec_error(got, want), 3e-3);
    }
    assert_run_succeeded(&run);
    pel_prior_free(fast);
    pel_prior_free(&exact->base);
}

typedef struct sharing {
    const pel_network_prior *prior;
    double left[4];
} sharing;

static void share(void *context, size_t index, __attribute__((unused)) size_t worker)
{
    sharing *s = context;
    s->left[index] = noise_left(s->prior, (pel_shape){1, 3, 16, 16});
}

TEST(threads_share_a_prior)
{
    pel_network_prior *prior = case_prior_named("diffusers_variance");
    sharing s = {.prior = prior};
    pel_parallel_for(4, PEL_COUNT(s.left), share, &s);
    for (size_t i = 1; i < PEL_COUNT(s.left); i++)
        assert_near(s.left[i], s.left[0], 0);
    pel_prior_free(&prior->base);
}

TEST(the_fingerprint_follows_the_weights_not_the_format)
{
    pel_prior *torch, *safetensors, *other = &case_prior_named("drunet_grey")->base;
    assert_int_equal(pel_prior_load(&torch, TESTS_FOLDER "/models/files/drunet.pt", NULL, NULL), PEL_OK);
    assert_int_equal(
        pel_prior_load(&safetensors, TESTS_FOLDER "/models/files/drunet.safetensors", NULL, NULL), PEL_OK);
    assert_true(torch->fingerprint == safetensors->fingerprint && torch->fingerprint != other->fingerprint);
    pel_prior_free(torch);
    pel_prior_free(safetensors);
    pel_prior_free(other);
}

/* x = z / tau, which fails above 1. */
static int divide(__attribute__((unused)) void *context, float *x, const float *z, size_t channels,
                  size_t height, size_t width, double tau)
{
    for (size_t i = 0; i < channels * height * width; i++)
        x[i] = z[i] / (float)tau;
    return tau > 1;
}

TEST(a_callers_denoiser_is_called_and_checked)
{
    pel_prior *prior;
    assert_int_equal(pel_prior_from_denoiser(&prior, &(pel_denoiser){divide, NULL, 1, 0.5}, NULL),
                     PEL_ERR_ARGUMENT);
    assert_int_equal(pel_prior_from_denoiser(&prior, &(pel_denoiser){divide, NULL, 0.01, 10}, NULL), PEL_OK);
    const struct {
        double tau;
        pel_status status;
    } calls[] = {{0.5, PEL_OK}, {2, PEL_ERR_CALLBACK}, {0, PEL_ERR_NUMERIC}};
    for (size_t i = 0; i < PEL_COUNT(calls); i++) {
        pel_run run = pel_run_begin(1);
        const pel_vec z = random_vec(&run, (pel_shape){2, 4, 3, 5}), x = pel_vec_like(z);
        prior->ops->denoise(prior, x, z, calls[i].tau, (pel_request){0});
        pel_vec_scale(z, 2, z);
        assert_true(calls[i].status != PEL_OK || vec_error(x, z) == 0);
        assert_int_equal(pel_run_end(&run, NULL), calls[i].status);
    }
    pel_prior_free(prior);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiles_cover_any_size_once),
        cmocka_unit_test(large_images_waste_little_on_halos),
        cmocka_unit_test(fading_tiles_leave_no_seam),
        cmocka_unit_test(tiles_with_halos_equal_the_whole_image),
        cmocka_unit_test(a_restoration_s_tiles_differ_little_from_the_whole_image),
        cmocka_unit_test(the_halo_is_the_networks_reach),
        cmocka_unit_test(the_gradient_passes_through_fades_padding_and_grey),
        cmocka_unit_test(batch_memory_and_threads_change_no_bit),
        cmocka_unit_test(grey_is_three_equal_channels_averaged),
        cmocka_unit_test(a_grey_network_takes_colour_plane_by_plane),
        cmocka_unit_test(levels_outside_the_table_use_its_ends),
        cmocka_unit_test(the_built_in_prior_takes_any_size),
        cmocka_unit_test(fast_stays_close_to_exact_at_every_level),
        cmocka_unit_test(threads_share_a_prior),
        cmocka_unit_test(the_fingerprint_follows_the_weights_not_the_format),
        cmocka_unit_test(a_callers_denoiser_is_called_and_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
