#include "priors/device.h"

#include "base/memory.h"
#include "priors/geometry.h"
#include "priors/gpu.h"
#include "priors/prior.h"

#include <stdio.h>

enum { CPU_ACTIVATION_BYTES = 400 << 20, PROBE_SIDE = 64 };

/* One plan's share of a GPU's free memory. A gradient takes four shares, and the sampler needs its own. */
static const double GPU_SHARE = 1. / 8, MOST_GPU_ACTIVATION_BYTES = 8e9;

/* The net's output for a fixed image of noise at a middling level, on the host. */
static pel_vec probe(const pel_model *model, const pel_net *net, const pel_backend *backend, pel_run *run)
{
    const pel_graph *g = model->graph;
    pel_geometry geometry = {.multiple = 1};
    if (pel_run_ok(run))
        pel_graph_geometry(&geometry, g, &run->error);
    const size_t side = pel_round_up(PROBE_SIDE, geometry.multiple);
    const pel_vec noise = pel_vec_host(run, (pel_shape){1, pel_graph_channels(g, PEL_INPUT), side, side});
    run->draws = 0;
    pel_vec_noise(noise, 1);
    run->backend = backend;
    const pel_vec input = pel_vec_on_device(noise);
    const pel_vec output = pel_vec_new(run, (pel_shape){1, pel_graph_channels(g, g->outputs[0]), side, side});
    float *conditioning = pel_run_alloc(run, g->conditioning_size, sizeof *conditioning);

    pel_net_plan *plan;
    if (net->ops->plan(&plan, net, (pel_net_plan_spec){1, (int)side, (int)side, false}, run) == PEL_OK) {
        model->prepare(model, conditioning, sqrt(model->tau_min * model->tau_max), NULL, run);
        net->ops->forward(plan, &output.data, input.data, conditioning, run);
    }
    const pel_vec result = pel_vec_on_host(output);
    net->ops->plan_destroy(plan);
    return result;
}

pel_status pel_check_placement(const pel_placement *placement, const pel_model *model,
                               const pel_prior_options *options, pel_error *err)
{
    /* About ten times what rounding gives on the deepest priors. */
    const double limit = options->precision == PEL_PRECISION_FAST ? 2e-2 : 1e-4;
    pel_run run = pel_run_begin(options->threads);
    const pel_vec got = probe(model, placement->net, placement->backend, &run);
    pel_net *reference;
    if (pel_net_create(&reference, model->graph, PEL_PRECISION_EXACT, &run) == PEL_OK) {
        const pel_vec want = probe(model, reference, &pel_cpu_backend, &run);
        reference->ops->destroy(reference);
        pel_vec_combine(got, 1, got, -1, want);
        const double miss = pel_vec_norm(got), size = pel_vec_norm(want);
        if (!(miss <= limit * size))
            pel_run_fail(&run, PEL_ERR_DEVICE, "the GPU's answer differs from the CPU's by %.2g of its size",
                         miss / size);
    }
    return pel_run_end(&run, err);
}

static pel_status place_on_gpu(pel_placement *out, const pel_model *model, const pel_prior_options *options,
                               pel_error *err)
{
    const pel_cuda_module *module = pel_gpu_module(err);
    if (!module)
        return err->status;
    pel_placement gpu = {.backend = module->backend};
    pel_run run = pel_run_begin(options->threads);
    module->net_create(&gpu.net, model->graph, options->precision, &run);
    if (pel_run_end(&run, err) != PEL_OK)
        return err->status;

    pel_status status = pel_check_placement(&gpu, model, options, err);
    if (status == PEL_ERR_NUMERIC) /* Half precision overflowed, and the net has left it. */
        status = pel_check_placement(&gpu, model, options, err);
    if (status != PEL_OK) {
        gpu.net->ops->destroy(gpu.net);
        return status;
    }
    gpu.activation_bytes = (size_t)fmin(GPU_SHARE * (double)module->free_bytes(), MOST_GPU_ACTIVATION_BYTES);
    pel_describe_gpu(gpu.device, sizeof gpu.device);
    *out = gpu;
    return PEL_OK;
}

pel_status pel_place_model(pel_placement *out, const pel_model *model, const pel_prior_options *options,
                           pel_run *run)
{
    *out = (pel_placement){NULL, &pel_cpu_backend, CPU_ACTIVATION_BYTES, "cpu"};
    if (options->device != PEL_DEVICE_CPU) {
        pel_error why = {0};
        if (place_on_gpu(out, model, options, &why) == PEL_OK)
            return PEL_OK;
        if (options->device == PEL_DEVICE_CUDA)
            return pel_run_blame(run, "device", why.status, "cannot use CUDA: %s", why.message);
        if (why.status != PEL_ERR_UNSUPPORTED)
            snprintf(out->device, sizeof out->device, "cpu, because %s", why.message);
    }
    return pel_net_create(&out->net, model->graph, options->precision, run);
}

const char *pel_prior_device(const pel_prior *prior)
{
    return prior->device ? prior->device : "cpu";
}
