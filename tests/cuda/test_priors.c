/* Choosing the device, and whole samplers on the GPU against the CPU. */
#include "cuda/gpu.h"
#include "net/specimen.h"
#include "operators/zoo.h"
#include "pellucid/restore.h"
#include "priors/network.h"
#include "samplers/methods.h"
#include "support/check.h"

#include <stdlib.h>

enum { WIDTH = 8, SIDE = 16 };

static int overflows_to_come;

/* The ideal denoiser for white Gaussian images, to which the network adds a little. */
static pel_scaling prepare(const pel_model *model, float *conditioning, double tau,
                           __attribute__((unused)) const pel_hint *hint, __attribute__((unused)) pel_run *run)
{
    for (size_t i = 0; i < model->graph->conditioning_size; i++)
        conditioning[i] = (float)(1 + 0.1 * log(tau));
    if (overflows_to_come > 0 && overflows_to_come--)
        conditioning[0] = INFINITY;
    const double in = 1 / sqrt(0.25 + tau * tau);
    return (pel_scaling){in, .skip = 0.25 * in * in, .out = 0.05 * tau * in};
}

static pel_model small_model(float gain)
{
    /* A prior wants a weight file for its fingerprint. */
    static const _Alignas(8) char file[] =
        "\x38\0\0\0\0\0\0\0{\"w\":{\"dtype\":\"F32\",\"shape\":[1],\"data_offsets\":[0,4]}}  1234";
    specimen s = specimen_begin(3, 3, SIDE, SIDE);
    pel_graph *g = s.graph;
    pel_feed feed = {pel_graph_conv(g, (pel_feed){.x = PEL_INPUT}, specimen_conv(&s, 3, WIDTH, 3),
                                    (pel_tail){.gain = gain}),
                     .act = PEL_SILU};
    feed.norm = specimen_norm(&s, WIDTH, 2);
    feed.scale = pel_graph_span(g, WIDTH);
    pel_graph_output(g, pel_graph_conv(g, feed, specimen_conv(&s, WIDTH, 3, 3), (pel_tail){0}));
    pel_model model = {.graph = g,
                       .prepare = prepare,
                       .tau_min = 0.002,
                       .tau_max = 160,
                       .channels = 3,
                       .training_h = SIDE,
                       .training_w = SIDE};
    assert_int_equal(pel_weights_parse(&model.weights, file, sizeof file - 1, NULL), PEL_OK);
    return model;
}

static pel_prior *small_prior(pel_device device, pel_precision precision, float gain, pel_error *error)
{
    pel_model model = small_model(gain);
    pel_prior *prior;
    pel_network_prior_create(&prior, &model, &(pel_prior_options){.precision = precision, .device = device},
                             error);
    return prior;
}

TEST(each_rank_takes_its_own_gpu)
{
    if (!gpu_is_emulated())
        skip();
    char name[64];
    setenv("SLURM_LOCALID", "6", 1); /* The emulation has four. */
    assert_true(pel_describe_gpu(name, sizeof name));
    assert_string_equal(name, "cuda:2, emulated");
    setenv("OMPI_COMM_WORLD_LOCAL_RANK", "1",
           1); /* Under mpirun inside a Slurm job, this is the one that counts. */
    assert_true(pel_describe_gpu(name, sizeof name));
    assert_string_equal(name, "cuda:1, emulated");
}

TEST(auto_takes_a_gpu_that_agrees)
{
    pel_prior *automatic = small_prior(PEL_DEVICE_AUTO, PEL_PRECISION_FAST, 1, NULL);
    pel_prior *cpu = small_prior(PEL_DEVICE_CPU, PEL_PRECISION_FAST, 1, NULL);
    assert_ptr_equal(automatic->backend, test_gpu()->backend);
    assert_memory_equal(pel_prior_device(automatic), "cuda:", 5);
    assert_string_equal(pel_prior_device(cpu), "cpu");
    pel_prior_free(automatic);
    pel_prior_free(cpu);
}

TEST(a_gpu_that_fails_the_check_is_passed_over_with_the_reason)
{
    pel_error error; /* No two answers that are not numbers agree. */
    assert_null(small_prior(PEL_DEVICE_CUDA, PEL_PRECISION_FAST, NAN, &error));
    assert_non_null(strstr(error.message, "differs from the CPU's"));
    pel_prior *prior = small_prior(PEL_DEVICE_AUTO, PEL_PRECISION_FAST, NAN, NULL);
    assert_ptr_equal(prior->backend, &pel_cpu_backend);
    assert_non_null(strstr(pel_prior_device(prior), "cpu, because the GPU's answer differs"));
    pel_prior_free(prior);
}

TEST(the_check_sees_one_wrong_weight)
{
    pel_model model = small_model(1);
    const pel_prior_options options = {.device = PEL_DEVICE_CUDA};
    pel_run run = pel_run_begin(1);
    pel_placement placement;
    assert_int_equal(pel_place_model(&placement, &model, &options, &run), PEL_OK);
    *(float *)model.graph->nodes[model.graph->outputs[0]].conv.weight +=
        0.5F; /* The GPU keeps its old copy. */
    assert_int_equal(pel_check_placement(&placement, &model, &options, NULL), PEL_ERR_DEVICE);
    placement.net->ops->destroy(placement.net);
    pel_model_free(&model);
    assert_run_succeeded(&run);
}

TEST(a_prior_that_overflows_half_precision_stays_on_the_gpu)
{
    pel_prior *prior = small_prior(PEL_DEVICE_CUDA, PEL_PRECISION_FAST, 1e6F, NULL);
    assert_non_null(prior);
    pel_prior_free(prior);
}

static void guess(__attribute__((unused)) const pel_likelihood *l, pel_solver *solver, pel_vec x)
{
    pel_vec_copy(x, solver->y);
}

static pel_likelihood from_the_data = {.guess = guess};

/* Two pictures that are larger than the prior's tile. */
static pel_vec deblur(const pel_prior *prior, pel_method method, pel_run *run)
{
    const pel_shape one = {1, 3, SIDE / 2, SIDE + 3}, two = {2, one.c, one.h, one.w};
    run->backend = prior->backend;
    const pel_linop *a =
        pel_convolution(run, one, random_kernel(run, (pel_shape){1, 1, 3, 3}), PEL_BOUNDARY_PERIODIC);
    const pel_vec x = pel_vec_new(run, two), y = pel_vec_like(x);
    assert_non_null(a);
    pel_vec_noise(x, 0.5);
    pel_linop_forward(a, y, x);
    pel_posterior p = {run, prior, pel_solver_begin(a, y, 0.1), .tuning = &pel_tunings[PEL_TASK_SHAKE],
                       .likelihood = &from_the_data};
    pel_sampling settings = pel_default_options().sampling;
    settings.method = method;
    settings.calls = 20;
    pel_method_sampler(method)(x, &p, &settings);
    return x;
}

TEST(every_sampler_agrees)
{
    pel_prior *on_cpu = small_prior(PEL_DEVICE_CPU, PEL_PRECISION_EXACT, 1, NULL);
    int misses = 0;
    for (pel_precision precision = PEL_PRECISION_FAST; precision <= PEL_PRECISION_EXACT; precision++) {
        pel_prior *on_gpu = small_prior(PEL_DEVICE_CUDA, precision, 1, NULL);
        assert_non_null(on_gpu);
        /* Richardson-Lucy, the last, calls no prior and needs a whole likelihood. */
        for (pel_method method = 0; method < PEL_METHOD_RICHARDSON_LUCY; method++) {
            pel_run cpu = pel_run_begin(1), gpu = pel_run_begin(1);
            const double error = vec_error(deblur(on_gpu, method, &gpu), deblur(on_cpu, method, &cpu));
            misses += count_miss(error, precision == PEL_PRECISION_FAST ? 1e-2 : 2e-4, "%s, precision %d %s",
                                 pel_method_names[method], precision, gpu.error.message);
            pel_run_end(&gpu, NULL);
            assert_run_succeeded(&cpu);
        }
        pel_prior_free(on_gpu);
    }
    pel_prior_free(on_cpu);
    assert_int_equal(misses, 0);
}

enum { PICTURE = SIDE };

/* Job `index` touches one of the parts of pel_restore, none of which may read a GPU's vector in place. */
static bool job_options(pel_options *options, int index)
{
    static float holes[PICTURE * PICTURE];
    for (int i = 0; i < PICTURE * PICTURE; i++)
        holes[i] = i % 7 == 0 || i / PICTURE == 5;
    const pel_image mask = {holes, PICTURE, PICTURE, .channels = 1};
    const pel_blur gaussian = {PEL_BLUR_GAUSSIAN, .size = 1}, line = {PEL_BLUR_LINE, 3, .angle = 30};
    const pel_problem problems[] = {
        {.scale = 1},
        {gaussian, 1, .light = PEL_LIGHT_STORED},
        {line, 1, .light = PEL_LIGHT_LINEAR},
        {line, 1, .boundary = PEL_BOUNDARY_MIRROR},
        {gaussian, 2, .boundary = PEL_BOUNDARY_PERIODIC},
        {.scale = 2},
        {.scale = 1, .mask = mask},
        {gaussian, 1, .mask = mask},
    };
    const pel_problem *p = &problems[index % PEL_COUNT(problems)];
    *options = pel_default_options();
    options->problem.blur = p->blur;
    options->problem.scale = p->scale;
    options->problem.mask = p->mask;
    options->problem.boundary = p->boundary;
    options->problem.light = p->light;
    options->problem.noise = 0.03;
    options->extras.residual = true;
    return index < (int)PEL_COUNT(problems);
}

static pel_result restored(const pel_prior *prior, const pel_options *options)
{
    float pixels[PICTURE * PICTURE * 3];
    for (size_t i = 0; i < PEL_COUNT(pixels); i++)
        pixels[i] = 0.5F + 0.3F * sinf(0.07F * (float)i) * cosf(0.004F * (float)i);
    pel_result result;
    pel_error error;
    if (pel_restore(&result, &(pel_image){pixels, PICTURE, PICTURE, .channels = 3}, prior, options, &error) !=
        PEL_OK)
        fail_msg("%s", error.message);
    return result;
}

static double image_error(const pel_image *got, const pel_image *want)
{
    return want->data ? relative_error(got->data, want->data, want->height * want->width * want->channels)
                      : 0;
}

static double difference(const pel_prior *a, const pel_prior *b, const pel_options *options)
{
    pel_result got = restored(a, options), want = restored(b, options);
    double error = image_error(&got.image, &want.image) + image_error(&got.upper, &want.upper);
    for (size_t i = 0; i < want.sample_count; i++)
        error += image_error(&got.samples[i], &want.samples[i]);
    pel_result_free(&got);
    pel_result_free(&want);
    return error;
}

TEST(whole_restorations_agree)
{
    pel_prior *on_cpu = small_prior(PEL_DEVICE_CPU, PEL_PRECISION_EXACT, 1, NULL);
    pel_prior *on_gpu = small_prior(PEL_DEVICE_CUDA, PEL_PRECISION_EXACT, 1, NULL);
    pel_options options;
    int misses = 0;
    for (int index = 0; job_options(&options, index); index++)
        misses += count_miss(difference(on_gpu, on_cpu, &options), 1e-3, "job %d", index);
    pel_prior_free(on_gpu);
    pel_prior_free(on_cpu);
    assert_int_equal(misses, 0);
}

TEST(the_built_in_prior_agrees_with_its_bounds_and_samples)
{
    if (gpu_is_emulated())
        skip();
    pel_prior *on_cpu, *on_gpu;
    assert_int_equal(
        pel_prior_load(&on_cpu, NULL,
                       &(pel_prior_options){.precision = PEL_PRECISION_EXACT, .device = PEL_DEVICE_CPU},
                       NULL),
        PEL_OK);
    assert_int_equal(pel_prior_load(&on_gpu, NULL, &(pel_prior_options){.device = PEL_DEVICE_CUDA}, NULL),
                     PEL_OK);
    pel_options options;
    job_options(&options, 1);
    options.extras.bounds = on_cpu->calibration != NULL;
    options.extras.samples = 1;
    assert_at_most(difference(on_gpu, on_cpu, &options), 1e-2);
    pel_prior_free(on_gpu);
    pel_prior_free(on_cpu);
}

/* Denoising is one call, so the overflow comes to light only with the result. */
TEST(a_job_that_overflows_is_repeated_in_float32)
{
    pel_prior *on_cpu = small_prior(PEL_DEVICE_CPU, PEL_PRECISION_EXACT, 1, NULL);
    pel_prior *on_gpu = small_prior(PEL_DEVICE_CUDA, PEL_PRECISION_FAST, 1, NULL);
    pel_options options;
    job_options(&options, 0);
    overflows_to_come = 1;
    assert_at_most(difference(on_gpu, on_cpu, &options), 1e-6);
    assert_int_equal(overflows_to_come, 0);
    pel_prior_free(on_gpu);
    pel_prior_free(on_cpu);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(auto_takes_a_gpu_that_agrees),
        cmocka_unit_test(a_gpu_that_fails_the_check_is_passed_over_with_the_reason),
        cmocka_unit_test(the_check_sees_one_wrong_weight),
        cmocka_unit_test(a_prior_that_overflows_half_precision_stays_on_the_gpu),
        cmocka_unit_test(every_sampler_agrees),
        cmocka_unit_test(whole_restorations_agree),
        cmocka_unit_test(the_built_in_prior_agrees_with_its_bounds_and_samples),
        cmocka_unit_test(a_job_that_overflows_is_repeated_in_float32),
        cmocka_unit_test(each_rank_takes_its_own_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
