/* cuda/driver.h on the CPU: the kernels' own bodies in loops, with floats for halves. */
#include "cuda/driver.h"
#include "memory.h"

#include "base/memory.h"
#include "cuda/layer_bodies.h"
#include "cuda/vector_bodies.h"

#include <stdio.h>
#include <stdlib.h>

enum { GPUS = 4 };

pel_status pel_gpu_describe(char *name, size_t size, int rank, PEL_UNUSED pel_error *err)
{
    snprintf(name, size, "cuda:%d, emulated", rank % GPUS);
    return PEL_OK;
}

pel_status pel_gpu_open(PEL_UNUSED int rank, PEL_UNUSED pel_error *err)
{
    return PEL_OK;
}

pel_gpu_features pel_gpu_features_of_device(void)
{
    return (pel_gpu_features){.fused = true};
}

/* All work is done at once, so there is nothing to wait for. */
void pel_gpu_wait(PEL_UNUSED pel_run *run)
{
}

void pel_gpu_place_fence(PEL_UNUSED pel_fence **fence, PEL_UNUSED pel_run *run)
{
}

void pel_gpu_await_fence(PEL_UNUSED pel_fence *fence, PEL_UNUSED pel_run *run)
{
}

void pel_gpu_free_fence(PEL_UNUSED pel_fence *fence)
{
}

struct pel_recording {
    pel_enqueue *enqueue;
    void *context;
};

pel_recording *pel_gpu_record(pel_enqueue *enqueue, void *context, pel_run *run)
{
    enqueue(context, run);
    pel_recording *recording = malloc(sizeof *recording);
    if (recording)
        *recording = (pel_recording){enqueue, context};
    return recording;
}

void pel_gpu_replay(pel_recording *recording, pel_run *run)
{
    ON_THE_GPU;
    recording->enqueue(recording->context, run);
}

void pel_gpu_free_recording(pel_recording *recording)
{
    free(recording);
}

#define DEFINE_KERNEL(name, job_type, threads)                                      \
    void pel_gpu_##name(const job_type *job, size_t items, bool half, pel_run *run) \
    {                                                                               \
        ON_THE_GPU;                                                                 \
        for (size_t i = 0; i < items * (threads) && pel_run_ok(run); i++)           \
            pel_##name##_body(job, (int)i, half);                                   \
    }

PEL_KERNELS(DEFINE_KERNEL)

typedef void sweep_body(pel_octet_sums *sums, const void *job, pel_share at);

static void run_block(sweep_body *body, const void *job, const pel_sweep *sweep, int image, int start,
                      int from)
{
    enum { CHANNELS = PEL_BLOCK_OCTETS * PEL_OCTET };
    const int count = (int)pel_min(CHANNELS, sweep->width - from);
    const int end = (int)pel_min(start + sweep->span, sweep->pixels);
    double first[CHANNELS] = {0}, second[CHANNELS] = {0};
    for (int c = count - PEL_OCTET; c >= 0; c -= PEL_OCTET) /* Backwards, since a GPU keeps no order. */
        for (int pixel = start; pixel < start + PEL_BLOCK_PIXELS && pixel < end; pixel++) {
            pel_octet_sums sums = {0};
            body(&sums, job, (pel_share){image, from + c, pixel, end});
            for (int i = 0; i < PEL_OCTET; i++) {
                first[c + i] += sums.first[i];
                second[c + i] += sums.second[i];
            }
        }
    for (int i = 0; i < PEL_TALLIES * CHANNELS; i++)
        pel_tally_add(&sweep->tallies[i / CHANNELS], image, from, count, i % CHANNELS, first, second);
}

static void run_sweep(sweep_body *body, const void *job, const pel_sweep *sweep, const pel_run *run)
{
    ON_THE_GPU;
    for (int image = 0; image < sweep->images && pel_run_ok(run); image++)
        for (int start = 0; start < sweep->pixels; start += sweep->span)
            for (int from = 0; from < sweep->width; from += PEL_BLOCK_OCTETS * PEL_OCTET)
                run_block(body, job, sweep, image, start, from);
}

static void map_body(pel_octet_sums *sums, const void *job, pel_share at)
{
    pel_map_body(sums, job, at, pel_kind_of(job), false);
}

static void backward_body(pel_octet_sums *sums, const void *job, pel_share at)
{
    pel_backward_body(sums, job, at, false);
}

void pel_gpu_map(const pel_map_launch *job, const pel_sweep *sweep, PEL_UNUSED bool half, pel_run *run)
{
    run_sweep(map_body, job, sweep, run);
}

void pel_gpu_backward(const pel_backward_launch *job, const pel_sweep *sweep, PEL_UNUSED bool half,
                      pel_run *run)
{
    run_sweep(backward_body, job, sweep, run);
}
