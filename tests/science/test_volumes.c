/* Whole jobs on simulated volumes. */
#include "operators/convolution.h"
#include "operators/richardson_lucy.h"
#include "restore/scenes.h"
#include "restore/volume/volume.h"
#include "science/specimen.h"
#include "support/check.h"

static const pel_shape FRAME = {1, 1, 30, 30, 14}, TINY = {1, 1, 14, 14, 8};

static double distance(pel_vec a, pel_vec b)
{
    const pel_vec difference = pel_vec_like(a);
    pel_vec_combine(difference, 1, a, -1, b);
    return pel_vec_norm(difference);
}

static pel_vec restored_volume(const exposure *e)
{
    return volume_of_image(e->y.run, restored(image_of_volume(e->y), e->options)->image);
}

/* Accelerated, told the camera's offset, and stopped with the truth in hand. */
static double least_error_of_lucy(const exposure *e)
{
    pel_run *run = e->y.run;
    const pel_vec psf = volume_of_image(run, e->options.problem.blur.kernel), light = pel_vec_like(e->y),
                  x = pel_vec_like(light);
    const pel_linop *a = pel_convolution(run, e->y.shape, psf, PEL_BOUNDARY_UNKNOWN);
    const pel_vec scene = pel_vec_host(run, a->domain);
    PEL_MAP(light, RESCALE, .a = e->y, .p = 100, .q = 1);
    PEL_MAP(light, CLAMP, .a = light, .p = 0, .q = INFINITY);
    double least = INFINITY;
    for (size_t iterations = 6; iterations < 50; iterations += iterations / 3) {
        pel_vec_fill(scene, pel_vec_mean(light));
        pel_lucy_iterate(scene, &(pel_lucy){a, iterations, light, .accelerated = true});
        pel_vec_box(x, scene, pel_blur_corner(psf.shape), PEL_EDGE_ZERO);
        PEL_MAP(x, AFFINE, .a = x, .p = 1, .q = 100);
        least = fmin(least, distance(x, e->truth));
    }
    return least;
}

TEST(it_beats_richardson_lucy_and_finds_the_camera)
{
    for (int peak = 50; peak <= 1000; peak *= 20) {
        pel_run run = pel_run_begin(1);
        exposure e = expose_volume(&run, FRAME, peak);
        e.options.extras.bounds = e.options.extras.residual = true;
        const pel_result *r = restored(image_of_volume(e.y), e.options);
        const pel_vec x = volume_of_image(&run, r->image);
        assert_at_most(distance(x, e.truth), least_error_of_lucy(&e));
        assert_near(r->problem.photons.gain, 2, 0.3);
        assert_int_equal(r->verdict, PEL_VERDICT_OK);
        assert_near(pel_vec_mean(volume_of_image(&run, r->residual)), 0, 1e-3 * (pel_vec_mean(e.y) - 100));
        double held = 0;
        for (size_t i = 0; i < pel_vec_size(x); i++) {
            assert_true(r->lower.data[i] <= x.data[i] && x.data[i] <= r->upper.data[i] && x.data[i] > 95);
            held += r->lower.data[i] <= e.truth.data[i] && e.truth.data[i] <= r->upper.data[i];
        }
        assert_near(held / (double)pel_vec_size(x), 0.9, 0.09);
        assert_run_succeeded(&run);
    }
}

TEST(units_and_threads_change_nothing)
{
    pel_run run = pel_run_begin(1);
    exposure e = expose_volume(&run, TINY, 300);
    const pel_vec x = restored_volume(&e);
    e.options.threads = 3;
    assert_memory_equal(restored_volume(&e).data, x.data, pel_vec_size(x) * sizeof(float));
    pel_vec_scale(e.y, 1e-9, e.y);
    pel_vec_scale(x, 1e-9, x);
    assert_at_most(vec_error(restored_volume(&e), x), 5e-3);
    assert_run_succeeded(&run);
}

TEST(blocks_leave_no_seams)
{
    pel_run run = pel_run_begin(1);
    const exposure e = expose_volume(&run, (pel_shape){1, 1, 16, 96, 10}, 500);
    const pel_vec whole = restored_volume(&e);
    const pel_image y = image_of_volume(e.y);
    pel_volume_tuning tuning = pel_usual_volume_tuning();
    tuning.block_voxels = 30000;
    pel_result r;
    assert_int_equal(pel_restore_volume_with(&r, &y, idle_prior(), &e.options, &tuning, NULL), PEL_OK);
    assert_non_null(strstr(r.notes, "overlapping blocks"));
    assert_at_most(distance(volume_of_image(&run, r.image), whole), 0.15 * distance(whole, e.truth));
    pel_result_free(&r);
    assert_run_succeeded(&run);
}

TEST(padding_and_nan_stay_and_spoil_nothing)
{
    pel_run run = pel_run_begin(1);
    const exposure e = expose_volume(&run, FRAME, 200);
    const pel_vec clean = restored_volume(&e);
    for (size_t i = 0; i < pel_vec_size(e.y); i++)
        e.y.data[i] = i % FRAME.w < 3 ? 0 : i % 101 == 0 ? NAN : e.y.data[i];
    const pel_vec x = restored_volume(&e);
    for (size_t i = 0; i < pel_vec_size(x); i++) {
        if (e.y.data[i] > 0)
            continue;
        assert_true(isnan(e.y.data[i]) ? isnan(x.data[i]) : x.data[i] == 0);
        x.data[i] = clean.data[i] = e.truth.data[i];
    }
    assert_at_most(distance(x, e.truth), 1.15 * distance(clean, e.truth));
    assert_run_succeeded(&run);
}

TEST(saturated_peaks_are_inferred)
{
    pel_run run = pel_run_begin(1);
    const exposure e = expose_volume(&run, FRAME, 2000);
    const double unclipped = distance(restored_volume(&e), e.truth);
    PEL_MAP(e.y, CLAMP, .a = e.y, .p = 0, .q = 2047);
    assert_at_most(distance(restored_volume(&e), e.truth), 1.3 * unclipped);
    assert_run_succeeded(&run);
}

TEST(hot_voxels_are_left_out)
{
    pel_run run = pel_run_begin(1);
    const exposure e = expose_volume(&run, FRAME, 200);
    const double clean = distance(restored_volume(&e), e.truth);
    for (size_t z = 0; z < FRAME.slices; z++)
        pel_vec_plane(e.y, z).data[7 * FRAME.w + 20] += 3000;
    assert_at_most(distance(restored_volume(&e), e.truth), 1.1 * clean);
    assert_run_succeeded(&run);
}

TEST(no_noise_gives_a_better_result)
{
    pel_run run = pel_run_begin(1);
    const exposure e = expose_volume(&run, FRAME, 1000);
    const double noisy = distance(restored_volume(&e), e.truth);
    pel_convolve(e.y, e.truth, volume_of_image(&run, e.options.problem.blur.kernel), PEL_BOUNDARY_MIRROR);
    assert_at_most(distance(restored_volume(&e), e.truth), noisy);
    assert_run_succeeded(&run);
}

TEST(the_verdict_names_a_wrong_psf_or_noise)
{
    pel_run run = pel_run_begin(1);
    const exposure e = expose_volume(&run, TINY, 2000);
    pel_options wide = e.options, quiet = e.options, loud = e.options;
    const pel_vec box = hourglass(&run, 7, 7);
    pel_vec_fill(box, 1);
    wide.problem.blur.kernel = image_of_volume(box);
    quiet.problem.photons = (pel_photons){0.2, 100, 0};
    loud.problem.photons = (pel_photons){30, 100, 0};
    assert_int_equal(restored(image_of_volume(e.y), wide)->verdict, PEL_VERDICT_KERNEL);
    assert_int_equal(restored(image_of_volume(e.y), quiet)->verdict, PEL_VERDICT_NOISIER);
    assert_int_equal(restored(image_of_volume(e.y), loud)->verdict, PEL_VERDICT_CLEANER);
    assert_run_succeeded(&run);
}

TEST(other_methods_and_boundaries_sharpen_too)
{
    static const char *const settings[] = {"method richardson-lucy iterations 40", "calls 4",
                                           "boundary mirror", "boundary periodic noise 0.01"};
    pel_run run = pel_run_begin(1);
    const exposure e = expose_volume(&run, TINY, 1000);
    for (size_t i = 0; i < PEL_COUNT(settings); i++) {
        pel_options options = options_of(settings[i]);
        options.problem.blur = e.options.problem.blur;
        if (options.problem.boundary) {
            const pel_vec psf = volume_of_image(&run, options.problem.blur.kernel);
            pel_convolve(e.y, e.truth, psf, options.problem.boundary);
            pel_vec_add_noise(e.y, 20);
        }
        const pel_vec x = volume_of_image(&run, restored(image_of_volume(e.y), options)->image);
        assert_at_most(distance(x, e.truth), 0.95 * distance(e.y, e.truth));
    }
    assert_run_succeeded(&run);
}

TEST(flat_and_thin_volumes_stay_flat)
{
    static const size_t sides[][3] = {{2, 1, 1}, {2, 9, 1}, {3, 3, 3}, {9, 8, 7}};
    pel_run run = pel_run_begin(1);
    pel_options options = pel_default_options();
    options.problem.blur = (pel_blur){PEL_BLUR_KERNEL, .kernel = image_of_volume(hourglass(&run, 5, 5))};
    for (size_t i = 0; i < 3 * PEL_COUNT(sides); i++) {
        const float value = (float[]){0, 700, -3}[i % 3];
        const pel_vec y =
            pel_vec_host(&run, (pel_shape){1, 1, sides[i / 3][1], sides[i / 3][2], sides[i / 3][0]});
        pel_vec_fill(y, value);
        const pel_result *r = restored(image_of_volume(y), options);
        for (size_t k = 0; k < pel_vec_size(y); k++)
            assert_near(r->image.data[k], value, 1e-3 * (1 + fabsf(value)));
    }
    assert_run_succeeded(&run);
}

TEST(what_a_volume_cannot_do_is_refused)
{
    static const char *const cases[][2] = {{"scale 2", "a scale"},
                                           {"samples 2", "samples"},
                                           {"light linear", "proportion"},
                                           {"blur disk:2", "slices"}};
    pel_run run = pel_run_begin(1);
    const exposure e = expose_volume(&run, TINY, 100);
    pel_image y = image_of_volume(e.y);
    for (size_t i = 0; i < PEL_COUNT(cases); i++) {
        pel_options options = options_of(cases[i][0]);
        options.problem.blur = options.problem.blur.kind ? options.problem.blur : e.options.problem.blur;
        assert_refused(y, options, PEL_ERR_UNSUPPORTED, cases[i][1]);
    }
    assert_refused(y, options_of("blur widefield:1.4,520,1.515"), PEL_ERR_ARGUMENT, "--voxel");
    assert_refused(y, options_of("blur widefield:1.4,520,1.33 voxel 0.1,0.3"), PEL_ERR_ARGUMENT,
                   "below the immersion");
    assert_refused(y, options_of("blur widefield:1.4,0.52,1.515 voxel 0.1,0.3"), PEL_ERR_ARGUMENT,
                   "nanometres");
    assert_refused(y, options_of("blur confocal:1.4,520,1.515 voxel 100,300"), PEL_ERR_ARGUMENT,
                   "micrometres");
    assert_refused(y, options_of("blur confocal:auto voxel 0.1,0.3"), PEL_ERR_ARGUMENT,
                   "aperture is not known");
    y.slices = y.height = y.width = 2048;
    assert_refused(y, e.options, PEL_ERR_LIMIT, "voxels");
    assert_run_succeeded(&run);
}

TEST(a_large_stack_needs_under_8_gb)
{
    const pel_image y = {NULL, 2048, 2048, 1, .slices = 100};
    const pel_options options = options_of("blur widefield:1.45,461,1.512 voxel 0.13,0.3");
    assert_at_most(pel_restore_memory(&y, builtin_prior(), &options) + 4.0 * 2048 * 2048 * 100, 7.5e9);
}

TEST(optics_come_back_as_they_were_written)
{
    static const char *const good[] = {"widefield:1.45,461,1.512", "confocal:auto,461+525.5,auto,0.5"};
    static const char *const bad[] = {"widefield:1.4,520", "widefield:1.4,520,1.5,1",
                                      "confocal:1.4,auto+520,1.5", "confocal:-1,520,1.5",
                                      "widefield:1,1+2+3+4+5+6+7+8+9,2"};
    pel_options options = pel_default_options();
    for (size_t i = 0; i < PEL_COUNT(good); i++) {
        assert_int_equal(pel_options_set(&options, "blur", good[i], NULL), PEL_OK);
        assert_string_equal(pel_options_get(&options, "blur").text, good[i]);
    }
    for (size_t i = 0; i < PEL_COUNT(bad); i++)
        assert_int_equal(pel_options_set(&options, "blur", bad[i], NULL), PEL_ERR_ARGUMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_beats_richardson_lucy_and_finds_the_camera),
        cmocka_unit_test(units_and_threads_change_nothing),
        cmocka_unit_test(blocks_leave_no_seams),
        cmocka_unit_test(padding_and_nan_stay_and_spoil_nothing),
        cmocka_unit_test(saturated_peaks_are_inferred),
        cmocka_unit_test(hot_voxels_are_left_out),
        cmocka_unit_test(no_noise_gives_a_better_result),
        cmocka_unit_test(the_verdict_names_a_wrong_psf_or_noise),
        cmocka_unit_test(other_methods_and_boundaries_sharpen_too),
        cmocka_unit_test(flat_and_thin_volumes_stay_flat),
        cmocka_unit_test(what_a_volume_cannot_do_is_refused),
        cmocka_unit_test(a_large_stack_needs_under_8_gb),
        cmocka_unit_test(optics_come_back_as_they_were_written),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
