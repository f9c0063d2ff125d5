/* Times a prior on the GPU at 256x256, and prints the figures as one JSON object. gpu.py runs it.
 *
 *     gpu_calls PRIOR|builtin fast|exact [BATCH...]
 *
 * Times are medians, in milliseconds, of rounds that end by waiting for the GPU. */
#include "job/kernel.h"
#include "operators/operators.h"
#include "priors/network.h"
#include "samplers/methods.h"

#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 256, ROUNDS = 7, PAPER_CALLS = 100 };
static const double TAU = 0.5, SIGMA = 0.05;

typedef struct setting {
    const pel_network_prior *prior;
    pel_run *run;
    pel_vec z, x;
    int calls;
    pel_vec measured; /* On the host. */
} setting;

static pel_shape images(size_t count)
{
    return (pel_shape){count, 3, SIDE, SIDE};
}

static void wait_for(pel_vec v)
{
    v.shape = (pel_shape){1, 1, 1, 1};
    float value;
    pel_vec_copy(pel_vec_wrap(v.run, &value, v.shape), v);
}

/* The network alone, with its conditioning at hand. */
static void bare_calls(const setting *s)
{
    const pel_model *model = &s->prior->model;
    const pel_graph *g = model->graph;
    const pel_net *net = s->prior->placement.net;
    const size_t batch = s->z.shape.n;
    const pel_vec in = pel_vec_new(s->run, (pel_shape){batch, pel_graph_channels(g, PEL_INPUT), SIDE, SIDE});
    const pel_vec out =
        pel_vec_new(s->run, (pel_shape){batch, pel_graph_channels(g, g->outputs[0]), SIDE, SIDE});
    float *conditioning = pel_run_alloc(s->run, g->conditioning_size, sizeof *conditioning);
    pel_vec_noise(in, 1);
    pel_net_plan *plan;
    if (net->ops->plan(&plan, net, (pel_net_plan_spec){(int)batch, SIDE, SIDE, false}, s->run) != PEL_OK)
        return;
    model->prepare(model, conditioning, TAU, NULL, s->run);
    for (int i = 0; i < s->calls; i++)
        net->ops->forward(plan, &out.data, in.data, conditioning, s->run);
    net->ops->plan_destroy(plan);
    wait_for(out);
}

/* The whole denoiser, which includes the time embedding, as PyTorch's call does. */
static void denoiser_calls(const setting *s)
{
    for (int i = 0; i < s->calls; i++)
        s->prior->base.ops->denoise(&s->prior->base, s->x, s->z, TAU + 1e-3 * i, (pel_request){0});
    wait_for(s->x);
}

static void gradient_calls(const setting *s)
{
    for (int i = 0; i < s->calls; i++) {
        s->prior->base.ops->denoise(&s->prior->base, s->x, s->z, TAU + 1e-3 * i,
                                    (pel_request){.keep = PEL_KEEP_GRADIENT});
        s->prior->base.ops->gradient(&s->prior->base, s->x, s->z);
    }
    wait_for(s->x);
}

/* The paper's Gaussian deblurring as a job of its own: from a measurement on the host to a result there. */
static void paper_run(const setting *s)
{
    pel_run run = pel_run_begin(0);
    run.backend = s->run->backend;
    const pel_vec kernel = pel_shaped_kernel(&run, &(pel_blur){PEL_BLUR_GAUSSIAN, .size = 3});
    const pel_linop *a = pel_convolution(&run, images(1), kernel, PEL_BOUNDARY_PERIODIC);
    const pel_vec y = pel_vec_wrap(&run, s->measured.data, s->measured.shape), x = pel_vec_new(&run, y.shape);
    if (pel_run_ok(&run)) {
        pel_posterior p = {&run, &s->prior->base, pel_solver_begin(a, pel_vec_on_device(y), SIGMA),
                           .tuning = &pel_tunings[PEL_TASK_BLUR]};
        pel_sampling settings = pel_default_options().sampling;
        settings.calls = PAPER_CALLS;
        pel_method_sampler(PEL_METHOD_IMEX)(x, &p, &settings);
    }
    pel_vec_on_host(x);
    pel_run_end(&run, &s->run->error);
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

typedef void task(const setting *s);

/* The tasks take turns, so that all meet the GPU at the same temperature. The first round warms up. */
static void time_tasks(double *milliseconds, task *const *tasks, size_t count, const setting *s, int rounds)
{
    double *times = pel_run_alloc(s->run, count * ROUNDS, sizeof *times);
    for (int round = -1; round < rounds && pel_run_ok(s->run); round++)
        for (size_t i = 0; i < count; i++) {
            const pel_mark mark = pel_run_mark(s->run);
            const double start = pel_seconds();
            tasks[i](s);
            times[i * ROUNDS + (round < 0 ? 0 : round)] = 1e3 * (pel_seconds() - start) / s->calls;
            pel_run_release(s->run, mark);
        }
    for (size_t i = 0; i < count && pel_run_ok(s->run); i++) {
        qsort(times + i * ROUNDS, rounds, sizeof *times, ascending);
        milliseconds[i] = times[i * ROUNDS + rounds / 2];
    }
}

static void report(const char *name, task *what, const pel_network_prior *prior, size_t batch, int calls)
{
    pel_run run = pel_run_begin(0);
    run.backend = prior->base.backend;
    setting s = {prior, &run, pel_vec_new(&run, images(batch)), pel_vec_new(&run, images(batch)),
                 .calls = calls};
    pel_vec_noise(s.z, 0.7);
    s.measured = pel_vec_on_host(s.z);
    double times[2] = {0};
    const bool paired = what == paper_run;
    time_tasks(times, (task *[]){what, bare_calls}, 1 + paired, &s, paired ? ROUNDS : 3);
    if (pel_run_end(&run, NULL) != PEL_OK)
        fprintf(stderr, "%s at batch %zu: %s\n", name, batch, run.error.message);
    else if (paired)
        printf(", \"%s\": %.4f, \"bare\": %.4f", name, times[0], times[1]);
    else
        printf(", \"%s_%zu\": %.4f", name, batch, times[0]);
}

static pel_vec noise_estimate(const pel_prior *prior, pel_run *run)
{
    run->backend = prior->backend;
    run->draws = 0;
    const pel_vec z = pel_vec_new(run, images(1)), x = pel_vec_like(z);
    pel_vec_noise(z, 0.7);
    prior->ops->denoise(prior, x, z, TAU, (pel_request){0});
    pel_vec_combine(x, 1, z, -1, x);
    return pel_vec_on_host(x);
}

/* Of z - D(z), relative to the CPU's in float32. */
static double error_of(const pel_prior *prior, const char *path)
{
    pel_run run = pel_run_begin(0);
    pel_prior *cpu;
    double error = NAN;
    if (pel_prior_load(&cpu, path, &(pel_prior_options){PEL_PRECISION_EXACT, .device = PEL_DEVICE_CPU},
                       NULL) == PEL_OK) {
        const pel_vec got = noise_estimate(prior, &run), want = noise_estimate(cpu, &run);
        pel_vec_combine(got, 1, got, -1, want);
        error = pel_vec_norm(got) / pel_vec_norm(want);
    }
    pel_run_end(&run, NULL);
    pel_prior_free(cpu);
    return error;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: gpu_calls PRIOR|builtin fast|exact [BATCH...]\n", stderr);
        return 2;
    }
    const char *path = strcmp(argv[1], "builtin") == 0 ? NULL : argv[1];
    const bool exact = strcmp(argv[2], "exact") == 0;
    const pel_prior_options options = {exact ? PEL_PRECISION_EXACT : PEL_PRECISION_FAST,
                                       .device = PEL_DEVICE_CUDA};
    const double start = pel_seconds();
    pel_prior *base;
    pel_error error;
    if (pel_prior_load(&base, path, &options, &error) != PEL_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    printf("{\"device\": \"%s\", \"load_seconds\": %.2f", pel_prior_device(base), pel_seconds() - start);
    const pel_network_prior *prior = (const pel_network_prior *)base;
    for (int i = 3; i < argc; i++) {
        const size_t batch = strtoul(argv[i], NULL, 10);
        report("call", denoiser_calls, prior, batch, exact || batch > 1 ? 5 : 50);
    }
    report("gradient", gradient_calls, prior, 1, exact ? 2 : 10);
    if (!exact)
        report("paper_run", paper_run, prior, 1, PAPER_CALLS);
    const double miss = error_of(base, path);
    printf(", \"error\": %.3g}\n", isnan(miss) ? -1 : miss);
    pel_prior_free(base);
    return !(miss < (exact ? 1e-4 : 1e-2));
}
