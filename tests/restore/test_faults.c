/* Whichever allocation fails, a job ends with a clear error, holds nothing, and leaves the prior usable. The
 * linker sends the library's allocations through the functions below. */
#include "models/cases.h"
#include "restore/scenes.h"
#include "science/specimen.h"
#include "support/check.h"

#include <errno.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define FILES TESTS_FOLDER "/models/files/"

static atomic_long until_failure = -1;
static bool may_go_on;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __real_posix_memalign(void **memory, size_t alignment, size_t size);

int __wrap_posix_memalign(void **memory, size_t alignment, size_t size)
{
    return atomic_fetch_sub(&until_failure, 1) == 0 ? ENOMEM : __real_posix_memalign(memory, alignment, size);
}

/* Graphs and their programs use these two. An estimate of memory goes on without the program that it could
 * not make. */
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);

void *__wrap_calloc(size_t count, size_t size)
{
    const bool fails = atomic_fetch_sub(&until_failure, 1) == 0;
    may_go_on |= fails;
    return fails ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *memory, size_t size)
{
    return atomic_fetch_sub(&until_failure, 1) == 0 ? NULL : __real_realloc(memory, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* Does a job and frees what it gives. On failure it checks that it was given nothing. */
typedef pel_status job_fn(const void *context, pel_error *err);

/* Leaks are for the sanitizers to find. As for the properties, PELLUCID_TRIALS multiplies how many are tried.
 */
static void fail_allocations_of(job_fn *job, const void *context, double usual_stride)
{
    const char *factor = getenv("PELLUCID_TRIALS");
    const long stride = (long)ceil(usual_stride / (factor ? strtod(factor, NULL) : 1));
    long allocation = 0;
    for (bool met = true; met; allocation += stride) {
        pel_error error;
        may_go_on = false;
        until_failure = allocation;
        const pel_status status = job(context, &error);
        met = atomic_exchange(&until_failure, -1) < 0;
        if (status == PEL_OK && may_go_on)
            continue;
        if (status != (met ? PEL_ERR_MEMORY : PEL_OK) || (met && !strstr(error.message, "memory")))
            fail_msg("allocation %ld: status %d, %s", allocation, status, status ? error.message : "");
    }
    assert_true(allocation > stride);
}

static void fail_each_allocation_of(job_fn *job, const void *context)
{
    fail_allocations_of(job, context, 1);
}

typedef struct problem {
    pel_image y;
    const pel_prior *prior; /* NULL for a simulation. */
    pel_options options;
} problem;

static pel_status solve(const void *context, pel_error *err)
{
    const problem *p = context;
    pel_result result;
    const pel_status status = p->prior ? pel_restore(&result, &p->y, p->prior, &p->options, err)
                                       : pel_degrade(&result, &p->y, &p->options, err);
    assert_true(status == PEL_OK || !result.image.data);
    pel_result_free(&result);
    return status;
}

/* Each restoration builds and runs the estimators' networks, so it fails every seventh allocation. */
static void fail_each_allocation(pel_image y, const pel_prior *prior, pel_options options)
{
    options.threads = 1;
    fail_allocations_of(solve, &(problem){y, prior, options}, prior ? 7 : 1);
}

TEST(of_a_simulation)
{
    fail_each_allocation(leaves(13, 12, 3), NULL, options_of("blur random-shake scale 2 camera true"));
    fail_each_allocation(leaves(13, 12, 1), NULL, options_of("blur disk:2 gain 0.01 read-noise 0.01"));
}

static pel_status average_beads(const void *picture, pel_error *err)
{
    pel_image psf;
    const pel_status status = pel_measure_psf(&psf, NULL, picture, 0, err);
    pel_image_free(&psf);
    return status;
}

TEST(of_a_volume)
{
    pel_run run = pel_run_begin(1);
    exposure e = expose_volume(&run, (pel_shape){1, 1, 6, 7, 4}, 10);
    pel_image y = image_of_volume(e.y);
    e.options.extras.bounds = e.options.extras.residual = true;
    e.options.problem.blur.voxel = (pel_voxel){0.1, 0.3};
    e.options.problem.voxel = (pel_voxel){0.15, 0.2};
    fail_each_allocation_of(solve, &(problem){y, idle_prior(), e.options});
    y.slices = y.channels = 2;
    fail_each_allocation(y, idle_prior(), options_of("blur confocal:1,500+600,1.33 voxel 0.2,0.5 calls 1"));

    const pel_vec bead = hourglass(&run, 5, 31);
    pel_vec_add_noise(bead, 1e-5);
    y = image_of_volume(bead);
    fail_each_allocation_of(average_beads, &y);
    assert_run_succeeded(&run);
}

TEST(of_the_assessment_and_the_solves)
{
    const pel_image x = leaves(48, 48, 1), bright = scaled(x, 900, -200, PEL_DEPTH_FLOAT);
    const pel_image lit = scaled(degraded(bright, options_of("blur disk:3 range 0,255")), 1, 0, PEL_DEPTH_8);
    fail_each_allocation(lit, idle_prior(), options_of("blur disk:3 calls 2 light linear"));
    fail_each_allocation(degraded(x, options_of("blur gaussian:2 noise 0.01")), idle_prior(),
                         options_of("blur gaussian:auto calls 2"));
    fail_each_allocation(leaves(12, 13, 3), idle_prior(),
                         options_of("blur disk:1 gain 0.01 boundary mirror calls 2"));

    pel_options everything = options_of("scale 2 calls 2 crop 1,1,10,9");
    everything.problem.blur = (pel_blur){PEL_BLUR_KERNEL, .kernel = leaves(9, 9, 3)};
    everything.problem.mask = flat_image(12, 13, 1, 0);
    everything.problem.mask.data[70] = 1;
    everything.extras.residual = true;
    pel_image with_alpha = leaves(12, 13, 4);
    with_alpha.alpha = true;
    fail_each_allocation(with_alpha, idle_prior(), everything);
}

TEST(of_a_blur_that_varies)
{
    pel_options stated = options_of("blur-grid 2x1 calls 2");
    stated.problem.blur = (pel_blur){PEL_BLUR_KERNEL, .kernel = flat_image(3, 6, 1, 1)};
    stated.problem.only = leaves(12, 13, 1);
    fail_each_allocation(leaves(12, 13, 1), NULL, stated);
    fail_each_allocation(leaves(12, 13, 1), idle_prior(), stated);
    fail_each_allocation(leaves(12, 13, 1), NULL, options_of("blur random-turn blur-grid 2x2"));
    fail_each_allocation(leaves(56, 56, 1), idle_prior(),
                         options_of("blur disk:3 calls 2")); /* It is sharp. */
}

/* These are slow, and fail only some of their allocations. */
TEST(of_a_night_scene_and_a_picture_in_parts)
{
    const pel_image streaked = degraded(night(2, 2, 4), options_of("blur line:15,30 camera true range 0,1"));
    fail_allocations_of(solve, &(problem){streaked, idle_prior(), options_of("blur auto calls 1 threads 1")},
                        211);
    const pel_image large = flat_image(200, 10560, 1, 0.5F);
    fail_allocations_of(solve, &(problem){large, linear_prior(), options_of("noise 0.02 threads 1")}, 23);
}

TEST(of_every_method)
{
    pel_prior *small;
    pel_result result;
    const pel_image y = leaves(8, 8, 1);
    const pel_options warm_up = options_of("blur disk:1 boundary periodic noise 0.02 method dps calls 2");
    assert_int_equal(pel_prior_load(&small, FILES "drunet.safetensors",
                                    &(pel_prior_options){PEL_PRECISION_EXACT, PEL_DEVICE_CPU, .threads = 1},
                                    NULL),
                     PEL_OK);
    assert_int_equal(pel_restore(&result, &y, small, &warm_up, NULL), PEL_OK); /* Packs the weights. */
    pel_result_free(&result);
    for (pel_method method = PEL_METHOD_IMEX; method <= PEL_METHOD_PC; method++) {
        pel_options options = options_of("blur disk:1 boundary periodic noise 0.02 preset paper calls 10");
        options.sampling.method = method;
        const bool needs_gradient = method == PEL_METHOD_DPS || method == PEL_METHOD_MGPS;
        options.sampling.calls = method == PEL_METHOD_DPS ? 2 : 10;
        fail_each_allocation(leaves(8, 8, 1), needs_gradient ? small : idle_prior(), options);
    }
    pel_prior_free(small);
}

TEST(of_the_built_in_prior)
{
    pel_options options = options_of("noise 0.05");
    options.extras.bounds = true;
    restored(leaves(8, 8, 1),
             options); /* Packs the weights, which would otherwise change the count as it goes. */
    fail_each_allocation(leaves(8, 8, 1), builtin_prior(), options);
}

TEST(of_samples)
{
    fail_each_allocation(leaves(6, 6, 1), idle_prior(),
                         options_of("blur disk:1 boundary periodic noise 0.05 samples 2"));
}

/* With the first call, which packs the weights. */
static pel_status call_once(pel_prior *prior, pel_error *err)
{
    pel_run run = pel_run_begin(1);
    const pel_vec z = pel_vec_new(&run, (pel_shape){1, 3, 2, 2}), x = pel_vec_like(z);
    pel_vec_noise(z, 1);
    prior->ops->denoise(prior, x, z, 0.5, (pel_request){.keep = PEL_KEEP_VARIANCE});
    const pel_status status = pel_run_end(&run, err);
    pel_prior_free(prior);
    return status;
}

static pel_status load_prior(const void *path, pel_error *err)
{
    pel_prior *prior;
    const pel_status status =
        pel_prior_load(&prior, path, &(pel_prior_options){.device = PEL_DEVICE_CPU, .threads = 1}, err);
    assert_true((status == PEL_OK) == (prior != NULL));
    return prior ? call_once(prior, err) : status;
}

static pel_status parse_weights(const void *path, pel_error *err)
{
    pel_weights *weights;
    const pel_status status = pel_weights_open(&weights, path, err);
    assert_true((status == PEL_OK) == (weights != NULL));
    pel_weights_close(weights);
    return status;
}

static pel_status build_case(const void *description, pel_error *err)
{
    pel_prior *prior;
    return case_prior(&prior, description, NULL, err) ? err->status : call_once(prior, err);
}

TEST(of_loading_a_prior)
{
    fail_each_allocation_of(load_prior, NULL);
    fail_each_allocation_of(load_prior, FILES "drunet.safetensors");
    fail_each_allocation_of(load_prior, FILES "drunet.pt");
    const char *const files[] = {FILES "legacy2.pt", FILES "legacy4.pt", FILES "zip2.pt", FILES "zip4.pt"};
    for (size_t i = 0; i < PEL_COUNT(files); i++)
        fail_each_allocation_of(parse_weights, files[i]);
    for (const char *const *name = (const char *const[]){"adm_small", "diffusers_grey", NULL}; *name;
         name++) {
        json_t *description = case_load(*name);
        fail_each_allocation_of(build_case, description);
        json_decref(description);
    }
}

static pel_status calibrate(const void *context, pel_error *err)
{
    const problem *p = context;
    pel_calibrator *calibrator;
    pel_calibration *fitted = NULL;
    pel_status status = pel_calibrator_create(&calibrator, p->prior, &p->options, 4, 4, err);
    for (int i = 0; i < 4 && status == PEL_OK; i++)
        status = pel_calibrator_add(calibrator, &p->y, err);
    if (status == PEL_OK)
        status = pel_calibrator_fit(&fitted, calibrator, err);
    assert_true((status == PEL_OK) == (fitted != NULL));
    pel_calibration_free(fitted);
    pel_calibrator_free(calibrator);
    return status;
}

static pel_status load_calibration(const void *path, pel_error *err)
{
    pel_calibration *calibration;
    const pel_status status = pel_calibration_load(&calibration, path, err);
    assert_true((status == PEL_OK) == (calibration != NULL));
    pel_calibration_free(calibration);
    return status;
}

TEST(of_a_calibration)
{
    fail_each_allocation_of(calibrate,
                            &(problem){leaves(16, 16, 1), idle_prior(), options_of("noise 0.05 threads 1")});

    char path[] = "/tmp/pellucid-test-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "w");
    assert_true(file && fputs(builtin_prior()->calibration, file) >= 0 && fclose(file) == 0);
    fail_each_allocation_of(load_calibration, path);
    remove(path);
}

static pel_status run_trial(const void *task, pel_error *err)
{
    float values[16 * 16];
    for (size_t i = 0; i < PEL_COUNT(values); i++)
        values[i] = (float)i;
    const pel_image picture = {values, 16, 16, 1, PEL_DEPTH_8, false};
    const pel_options options = options_of("calls 2 threads 1");
    pel_measurement measurement;
    pel_trial trial = {0};
    pel_status status =
        pel_measure(&measurement, &picture, &options, &(pel_protocol){task, "a", .blur_scale = 0.1}, err);
    if (status == PEL_OK)
        status = pel_trial_run(&trial, &measurement, idle_prior(), &options, NULL, err);
    assert_true(status == PEL_OK || !trial.result.image.data);
    pel_result_free(&trial.result);
    pel_measurement_free(&measurement);
    return status;
}

TEST(of_an_experiment_and_its_scores)
{
    fail_each_allocation_of(run_trial, "motion");
    fail_each_allocation_of(run_trial, "box");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(of_a_volume),
        cmocka_unit_test(of_a_simulation),
        cmocka_unit_test(of_the_assessment_and_the_solves),
        cmocka_unit_test(of_a_night_scene_and_a_picture_in_parts),
        cmocka_unit_test(of_every_method),
        cmocka_unit_test(of_the_built_in_prior),
        cmocka_unit_test(of_samples),
        cmocka_unit_test(of_loading_a_prior),
        cmocka_unit_test(of_a_blur_that_varies),
        cmocka_unit_test(of_a_calibration),
        cmocka_unit_test(of_an_experiment_and_its_scores),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
