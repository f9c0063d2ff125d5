/* A network's answer on random shapes, however the picture is cut up and whatever the thread count. */
#include "models/cases.h"
#include "priors/tiles.h"
#include "properties/trial.h"

static pel_network_prior *local, *global;

static int load(__attribute__((unused)) void **state)
{
    local = case_prior_named("drunet_colour");
    global = case_prior_named("diffusers_variance");
    return 0;
}

static int unload(__attribute__((unused)) void **state)
{
    pel_prior_free(&local->base);
    pel_prior_free(&global->base);
    return 0;
}

static pel_vec denoised_within(pel_network_prior *prior, pel_vec z, double bytes, unsigned keep)
{
    const pel_vec x = pel_vec_like(z);
    prior->placement.activation_bytes = (size_t)bytes;
    prior->base.ops->denoise(&prior->base, x, z, 0.3, (pel_request){.keep = keep});
    return x;
}

static double largest_difference(pel_vec a, pel_vec b)
{
    double largest = 0;
    for (size_t i = 0; i < pel_vec_size(a); i++)
        largest = fabsf(a.data[i] - b.data[i]) <= largest ? largest : fabsf(a.data[i] - b.data[i]);
    return isfinite(pel_vec_norm(a) + pel_vec_norm(b)) ? largest : NAN;
}

/* Pixel by pixel, since a seam is too thin to show in a norm. Tiles move the blocks of the fast convolution,
 * so they round otherwise. */
static void tile_size_changes_only_rounding(trial *t)
{
    const size_t pixels = between(t, 90000, 130000), one = awkward_side(t, 500), other = pixels / one;
    const pel_shape shape = one_in(t, 2) ? (pel_shape){1, 3, one, other} : (pel_shape){1, 3, other, one};
    const double tile_pixels = (double)between(t, 1, pixels - 1);
    const pel_tiling tiling = pel_tiling_with_halo(shape.h, shape.w, &local->geometry, tile_pixels);
    describe(t, " %zux%zu in tiles of %zux%zu", shape.h, shape.w, tiling.rows.side, tiling.columns.side);
    expect(t, pel_tiling_count(&tiling) > 1, "it was not cut");

    pel_run run = run_of(t, between(t, 1, 3));
    const pel_vec z = random_vec(&run, shape), whole = denoised_within(local, z, 1e9, PEL_KEEP_NOTHING);
    const pel_vec tiled =
        denoised_within(local, z, tile_pixels * local->geometry.bytes[false], PEL_KEEP_NOTHING);
    const double typical = pel_vec_norm(whole) / sqrt((double)pel_vec_size(whole));
    expect_at_most(t, "the largest change, as a share", largest_difference(tiled, whole) / typical, 2e-4);
    expect_success(t, &run);
}

/* The tiles of a network with attention have one size, and memory only sets how many go at once. */
static void memory_and_threads_change_no_bit(trial *t)
{
    const pel_shape shape = any_shape(t, 400);
    describe(t, " %zux%zux%zu", shape.h, shape.w, shape.c);
    pel_run run = run_of(t, 1);
    const pel_vec z = random_vec(&run, shape), w = random_vec(&run, shape);
    pel_vec x[2], gradient[2];
    for (int i = 0; i < 2; i++) {
        run.threads = i ? between(t, 2, 5) : 1;
        x[i] = denoised_within(global, z, i ? log_uniform(t, 1e3, 1e6) : 1e9, PEL_KEEP_GRADIENT);
        gradient[i] = pel_vec_like(w);
        global->base.ops->gradient(&global->base, gradient[i], w);
    }
    expect_at_most(t, "the change in D", largest_difference(x[0], x[1]), 0);
    expect_at_most(t, "the change in its gradient", largest_difference(gradient[0], gradient[1]), 0);
    expect_success(t, &run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROPERTY(tile_size_changes_only_rounding, 4),
        PROPERTY(memory_and_threads_change_no_bit, 12),
    };
    return cmocka_run_group_tests(tests, load, unload);
}
