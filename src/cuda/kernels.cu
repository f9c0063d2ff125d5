/* The kernels that run on any GPU: each is a body, and the launch that spreads it over the threads. */
#include "cuda/layer_bodies.h"
#include "cuda/runtime.h"
#include "cuda/vector_bodies.h"

enum { THREADS = PEL_BLOCK_OCTETS * PEL_BLOCK_PIXELS, WARPS = THREADS / PEL_WARP };
enum { BLOCK_CHANNELS = PEL_BLOCK_OCTETS * PEL_OCTET };

static void launch_threads(const void *kernel, const void *job, size_t count, bool half, pel_run *run)
{
    const unsigned threads = (unsigned)count;
    const pel_launch launch = {kernel, {(threads + THREADS - 1) / THREADS, 1, 1}, THREADS};
    const void *arguments[] = {job, &threads, &half};
    if (count)
        pel_cuda_launch(&launch, arguments, run);
}

#define DEFINE_KERNEL(name, job_type, threads)                                                            \
    static __global__ void name##_kernel(const __grid_constant__ job_type job, unsigned count, bool half) \
    {                                                                                                     \
        pel_admit_successor();                                                                            \
        pel_await_predecessor();                                                                          \
        const unsigned thread = blockIdx.x * THREADS + threadIdx.x;                                       \
        if (thread < count)                                                                               \
            pel_##name##_body(&job, (int)thread, half);                                                   \
    }                                                                                                     \
                                                                                                          \
    void pel_gpu_##name(const job_type *job, size_t items, bool half, pel_run *run)                       \
    {                                                                                                     \
        launch_threads((const void *)name##_kernel, job, items *(threads), half, run);                    \
    }

PEL_KERNELS(DEFINE_KERNEL)

PEL_BODY pel_share begin_sweep(const pel_sweep *sweep)
{
    pel_admit_successor();
    pel_await_predecessor();
    const int start = blockIdx.x * sweep->span;
    const pel_share at = {
        (int)blockIdx.z, (int)(blockIdx.y * BLOCK_CHANNELS + threadIdx.x % PEL_BLOCK_OCTETS * PEL_OCTET),
        start + (int)threadIdx.x / PEL_BLOCK_OCTETS, min(start + sweep->span, sweep->pixels)};
    return at;
}

/* Adds up the block's sums over its pixels, first within each warp, and hands them to the tallies. */
PEL_BODY void tally_block(const pel_sweep *sweep, pel_octet_sums *sums)
{
    __shared__ float of_warps[WARPS][2][BLOCK_CHANNELS];
    __shared__ double totals[2][BLOCK_CHANNELS];
    const int warp = threadIdx.x / PEL_WARP, lane = threadIdx.x % PEL_WARP;
    PEL_EACH (i, PEL_OCTET) {
        for (int distance = PEL_BLOCK_OCTETS; distance < PEL_WARP; distance *= 2) {
            sums->first[i] += __shfl_xor_sync(~0U, sums->first[i], distance);
            sums->second[i] += __shfl_xor_sync(~0U, sums->second[i], distance);
        }
        if (lane < PEL_BLOCK_OCTETS) {
            of_warps[warp][0][lane * PEL_OCTET + i] = sums->first[i];
            of_warps[warp][1][lane * PEL_OCTET + i] = sums->second[i];
        }
    }
    __syncthreads();
    const int which = threadIdx.x / BLOCK_CHANNELS, c = threadIdx.x % BLOCK_CHANNELS;
    if (which < 2) {
        double total = 0;
        PEL_EACH (w, WARPS)
            total += of_warps[w][which][c];
        totals[which][c] = total;
    }
    __syncthreads();
    const int from = blockIdx.y * BLOCK_CHANNELS;
    if (which < PEL_TALLIES)
        pel_tally_add(&sweep->tallies[which], blockIdx.z, from, min(BLOCK_CHANNELS, sweep->width - from), c,
                      totals[0], totals[1]);
}

template <pel_map_kind KIND, bool HALF>
static __global__ void __launch_bounds__(THREADS, KIND == PEL_SAME_MAP ? 3 : 2)
    map_kernel(const __grid_constant__ pel_map_launch job, const __grid_constant__ pel_sweep sweep)
{
    const pel_share at = begin_sweep(&sweep);
    pel_octet_sums sums = {};
    if (at.c < sweep.width)
        pel_map_body(&sums, &job, at, KIND, HALF);
    if (sweep.tallies[0].sums)
        tally_block(&sweep, &sums);
}

template <bool HALF>
static __global__ void __launch_bounds__(THREADS, 2)
    backward_kernel(const __grid_constant__ pel_backward_launch job, const __grid_constant__ pel_sweep sweep)
{
    const pel_share at = begin_sweep(&sweep);
    pel_octet_sums sums = {};
    if (at.c < sweep.width)
        pel_backward_body(&sums, &job, at, HALF);
    if (sweep.tallies[0].sums)
        tally_block(&sweep, &sums);
}

static void launch_sweep(const void *kernel, const void *job, const pel_sweep *sweep, pel_run *run)
{
    const unsigned spans = (sweep->pixels + sweep->span - 1) / sweep->span;
    const unsigned columns = (sweep->width + BLOCK_CHANNELS - 1) / BLOCK_CHANNELS;
    const pel_launch launch = {kernel, {spans, columns, (unsigned)sweep->images}, THREADS};
    const void *arguments[] = {job, sweep};
    pel_cuda_launch(&launch, arguments, run);
}

void pel_gpu_map(const pel_map_launch *job, const pel_sweep *sweep, bool half, pel_run *run)
{
    static void (*const kernels[][2])(pel_map_launch, pel_sweep) = {
        {map_kernel<PEL_ANY_MAP, false>, map_kernel<PEL_ANY_MAP, true>},
        {map_kernel<PEL_SAME_MAP, false>, map_kernel<PEL_SAME_MAP, true>},
        {map_kernel<PEL_MEAN_MAP, false>, map_kernel<PEL_MEAN_MAP, true>},
    };
    launch_sweep((const void *)kernels[pel_kind_of(job)][half], job, sweep, run);
}

void pel_gpu_backward(const pel_backward_launch *job, const pel_sweep *sweep, bool half, pel_run *run)
{
    launch_sweep(half ? (const void *)backward_kernel<true> : (const void *)backward_kernel<false>, job,
                 sweep, run);
}
