/* LPIPS: the weighted squared distance between two images' unit feature vectors, averaged over positions and
 * summed over five layers. */
#include "metrics/lpips.h"

#include "base/cpu.h"
#include "base/memory.h"
#include "models/lpips.h"
#include "net/net.h"

struct pel_lpips {
    pel_weights *backbone_file, *heads_file;
    pel_graph *graph;
    pel_net *net;
    pel_backbone backbone;
    const float *heads[PEL_LPIPS_LAYERS]; /* A weight for each channel. */
};

static int channels_of(const pel_lpips *lpips, int layer)
{
    return pel_graph_channels(lpips->graph, lpips->graph->outputs[layer]);
}

static pel_status load_backbone(pel_lpips *lpips, const char *path, pel_error *err)
{
    if (pel_weights_open(&lpips->backbone_file, path, err) != PEL_OK)
        return err->status;
    lpips->graph = pel_weights_graph(lpips->backbone_file, 3);
    lpips->backbone = pel_build_backbone(lpips->graph, lpips->backbone_file);
    return pel_weights_check_graph(lpips->backbone_file, lpips->graph, err);
}

static pel_status load_heads(pel_lpips *lpips, const char *path, pel_error *err)
{
    if (pel_weights_open(&lpips->heads_file, path, err) != PEL_OK)
        return err->status;
    for (int k = 0; k < PEL_LPIPS_LAYERS; k++)
        lpips->heads[k] = pel_weights_floats(lpips->heads_file, PEL_DIMS(1, channels_of(lpips, k)),
                                             "lin%d.model.1.weight", k);
    return pel_weights_check(lpips->heads_file, err);
}

pel_status pel_lpips_load(pel_lpips **out, const char *backbone, const char *heads, pel_error *err)
{
    pel_run run = pel_run_begin(0);
    pel_error cause;
    pel_lpips *lpips = pel_alloc_zeroed(1, sizeof *lpips);
    if (!lpips)
        pel_run_fail(&run, PEL_ERR_MEMORY, "out of memory for LPIPS");
    else if (load_backbone(lpips, backbone, &cause) != PEL_OK)
        pel_run_blame(&run, "lpips-backbone", cause.status, "the LPIPS backbone: %s", cause.message);
    else if (load_heads(lpips, heads, &cause) != PEL_OK)
        pel_run_blame(&run, "lpips", cause.status, "the LPIPS weights for %s: %s", lpips->backbone.name,
                      cause.message);
    else
        pel_net_create(&lpips->net, lpips->graph, PEL_PRECISION_EXACT, &run);
    *out = pel_run_ok(&run) ? lpips : NULL;
    if (!*out)
        pel_lpips_free(lpips);
    return pel_run_end(&run, err);
}

void pel_lpips_free(pel_lpips *lpips)
{
    if (!lpips)
        return;
    if (lpips->net)
        lpips->net->ops->destroy(lpips->net);
    pel_graph_destroy(lpips->graph);
    pel_weights_close(lpips->backbone_file);
    pel_weights_close(lpips->heads_file);
    pel_free(lpips);
}

const char *pel_lpips_name(const pel_lpips *lpips)
{
    return lpips->backbone.name;
}

uint64_t pel_lpips_fingerprint(const pel_lpips *lpips)
{
    return pel_weights_fingerprint(lpips->backbone_file) ^ pel_weights_fingerprint(lpips->heads_file);
}

/* Planar, and standardised as the networks were trained. */
static void standardise(float *out, pel_view v)
{
    static const float shift[] = {-0.030F, -0.088F, -0.188F}, scale[] = {0.458F, 0.448F, 0.450F};
    for (size_t c = 0; c < 3; c++)
        for (size_t y = 0; y < v.height; y++)
            for (size_t x = 0; x < v.width; x++)
                *out++ = (2 * pel_view_at(v, y, x, c % v.channels) - 1 - shift[c]) / scale[c];
}

PEL_INLINE float relu(float x)
{
    return x > 0 ? x : 0;
}

/* `a` and `b` are channels x positions, before their ReLU. */
PEL_VECTORISED static double layer_distance(const float *a, const float *b, const float *head,
                                            size_t channels, size_t positions)
{
    enum { BLOCK = 256 };
    double total = 0;
    for (size_t start = 0; start < positions; start += BLOCK, a += BLOCK, b += BLOCK) {
        const size_t count = pel_min(BLOCK, positions - start);
        float unit_a[BLOCK] = {0}, unit_b[BLOCK] = {0}, sum[BLOCK] = {0};
        for (size_t c = 0; c < channels; c++) {
            for (size_t i = 0; i < count; i++) {
                const float p = relu(a[c * positions + i]), q = relu(b[c * positions + i]);
                unit_a[i] += p * p;
                unit_b[i] += q * q;
            }
        }
        for (size_t i = 0; i < count; i++) {
            unit_a[i] = 1 / (sqrtf(unit_a[i]) + 1e-10F);
            unit_b[i] = 1 / (sqrtf(unit_b[i]) + 1e-10F);
        }
        for (size_t c = 0; c < channels; c++) {
            for (size_t i = 0; i < count; i++) {
                const float d =
                    relu(a[c * positions + i]) * unit_a[i] - relu(b[c * positions + i]) * unit_b[i];
                sum[i] += head[c] * d * d;
            }
        }
        for (size_t i = 0; i < count; i++)
            total += sum[i];
    }
    return total / (double)positions;
}

/* Both images as one batch. Gives each layer's features, and how many positions it has. */
static void extract(float **features, size_t *positions, pel_run *run, const pel_lpips *lpips, pel_view image,
                    pel_view truth)
{
    const pel_graph *g = lpips->graph;
    const pel_net_plan_spec spec = {.batch = 2, .h = (int)truth.height, .w = (int)truth.width};
    const size_t size = 3 * truth.height * truth.width;
    float *input = pel_run_alloc(run, 2 * size, sizeof(float));
    pel_extent *extents = pel_run_alloc(run, (size_t)g->end, sizeof *extents);
    if (!pel_run_ok(run) || pel_graph_extents(extents, g, spec.h, spec.w, &run->error) != PEL_OK)
        return;
    for (int k = 0; k < PEL_LPIPS_LAYERS; k++) {
        positions[k] = (size_t)extents[g->outputs[k]].h * (size_t)extents[g->outputs[k]].w;
        features[k] = pel_run_alloc(run, 2 * positions[k], (size_t)channels_of(lpips, k) * sizeof(float));
    }
    standardise(input, image);
    standardise(input + size, truth);
    pel_net_plan *plan = NULL;
    if (pel_run_ok(run) && lpips->net->ops->plan(&plan, lpips->net, spec, run) == PEL_OK)
        lpips->net->ops->forward(plan, features, input, NULL, run);
    lpips->net->ops->plan_destroy(plan);
}

double pel_lpips_memory(const pel_lpips *lpips, size_t height, size_t width, size_t threads)
{
    if ((double)height * (double)width > PEL_MAX_LPIPS_PIXELS) /* It is refused for that. */
        return 0;
    const double features = lpips->backbone.features_per_pixel, pixels = (double)(height * width);
    const pel_net_plan_bytes plan =
        pel_net_memory(lpips->net, (pel_net_plan_spec){2, (int)height, (int)width, false}, threads);
    return plan.activations + plan.weights + 2 * sizeof(float) * (3 + features) * pixels;
}

double pel_lpips_distance(pel_run *run, const pel_lpips *lpips, pel_view image, pel_view truth)
{
    if (truth.channels != 1 && truth.channels != 3)
        pel_run_blame(run, "image", PEL_ERR_UNSUPPORTED, "LPIPS takes grey or RGB images, not %zu channels",
                      truth.channels);
    if (truth.height * truth.width > PEL_MAX_LPIPS_PIXELS)
        pel_run_blame(run, "image", PEL_ERR_LIMIT,
                      "a %zux%zu image is past the limit for LPIPS, 2048x2048 pixels in all", truth.width,
                      truth.height);
    if (!pel_run_ok(run) || pel_min(truth.height, truth.width) < lpips->backbone.smallest_side)
        return NAN;

    const pel_mark mark = pel_run_mark(run);
    float *features[PEL_LPIPS_LAYERS] = {0};
    size_t positions[PEL_LPIPS_LAYERS] = {0};
    extract(features, positions, run, lpips, image, truth);
    double distance = 0;
    for (int k = 0; k < PEL_LPIPS_LAYERS && pel_run_ok(run); k++) {
        const size_t channels = (size_t)channels_of(lpips, k);
        distance += layer_distance(features[k], features[k] + channels * positions[k], lpips->heads[k],
                                   channels, positions[k]);
    }
    pel_run_release(run, mark);
    return distance;
}

const pel_hub_file *pel_lpips_hub_file(void)
{
    static const pel_hub_file backbone = {"vgg", "timm/vgg16.tv_in1k", "model.safetensors"};
    return &backbone;
}
