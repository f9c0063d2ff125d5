/* A whole layer in one kernel, on Hopper: norm, activation, repetition and concatenation on the way in; a 3x3
 * or 1x1 convolution and a shortcut on the tensor cores; bias, residual and the next norms' sums on the way
 * out.
 *
 * A block takes tiles of 8 x ROWS pixels by 128 output channels, and has groups of 128 threads:
 *
 *   - One or two load a tile and its halo, 64 input channels (a chunk) at a time, apply the source once, and
 *     leave halves in one of two stages. Each of the nine taps is that same stage, seen from another corner.
 *   - Two multipliers each own 64 output channels. The weights are the left factor, and each warp streams its
 *     own 16 rows of them through a ring. The second starts late, so one computes while the other writes out.
 *
 * A small layer has too few tiles to fill the GPU. The blocks of a cluster then split one tile's chunks, and
 * each adds up a part of the pixels from the others' shared memory. */
#include "cuda/fused_load.h"
#include "cuda/fused_multiply.h"
#include "cuda/runtime.h"

template <int ROWS, bool SPLIT, int DEPTH>
static __global__ void __launch_bounds__(layout<ROWS>::THREADS, 1)
    fused_kernel(const __grid_constant__ pel_fused_launch job, const __grid_constant__ tiling tiles)
{
    typedef layout<ROWS> L;
    extern __shared__ __align__(1024) char shared[];
    pel_admit_successor();
    const int splits = SPLIT ? tiles.splits : 1;
    const int warp = __shfl_sync(~0U, threadIdx.x / PEL_WARP, 0), group = warp / 4; /* Known to be uniform. */
    const crew c = {&job,
                    &tiles,
                    (unsigned)__cvta_generic_to_shared(shared),
                    (int)(blockIdx.x / splits),
                    (int)(blockIdx.x % splits),
                    group,
                    warp % 4,
                    (int)(threadIdx.x % (group < 2 ? GROUP : L::LOADERS))};
    if (threadIdx.x < 2 * STAGES + 8 * L::SLOTS) {
        const int arrivals = threadIdx.x < STAGES       ? L::LOADERS / PEL_WARP
                             : threadIdx.x < 2 * STAGES ? 4 * tiles.multipliers
                                                        : 1;
        barrier_init(c.shared + L::FILLED + 8 * threadIdx.x, arrivals);
        fence_for_engines();
    }
    __syncthreads();

    if (group < tiles.multipliers)
        multiply<ROWS, SPLIT, DEPTH>(&c, shared);
    else if (group >= 2)
        load<ROWS>(&c);
    if (SPLIT) {
        __syncwarp();
        if (group >= tiles.multipliers)
            cluster_meet(); /* The multipliers have met once already. */
        cluster_meet();     /* No block may leave while another still reads its memory. */
    }
}

static int divide_up(int a, int b)
{
    return (a + b - 1) / b;
}

static tiling tile_job(const pel_fused_launch *job, int rows, int splits)
{
    const pel_gpu_sink *sink = &job->sink;
    tiling t = {divide_up(sink->width, PEL_FUSED_OUTPUTS), divide_up(sink->w, TILE_W),
                divide_up(sink->h, rows)};
    t.count = t.panels * t.across * t.down * job->images;
    t.splits = splits;
    for (int i = 0; i < 2; i++) {
        const pel_gpu_source *s = &job->terms[i].source;
        t.last_pixel[i] = job->images * (s->h >> s->up) * (s->w >> s->up) - 1;
    }
    t.multipliers = sink->width > PEL_FUSED_BLOCK ? 2 : 1;
    t.stride = splits > 1 ? t.count : min(t.count, max(pel_cuda_multiprocessors() / t.panels, 1) * t.panels);
    t.late = t.count > t.stride && t.multipliers == 2 && job->terms[0].taps > 1;
    return t;
}

/* In clock cycles, from timings on an H100. A model rather than a trial makes the choice, so that it costs
 * nothing and is the same every time. */
static double estimate(const pel_fused_launch *job, int rows, int splits)
{
    const tiling t = tile_job(job, rows, splits);
    const double tap = rows == 32 ? 1080 : rows == 16 ? 600 : 400, load = 1800 + 50 * rows;
    double cycles = 40 * rows;
    for (const pel_fused_term *term = job->terms; term < job->terms + 2; term++)
        cycles += divide_up(term->chunks, splits) * fmax(term->taps * tap * t.multipliers / 2, load);
    if (splits == 1)
        return load + divide_up(t.count, t.stride) * cycles;
    /* Each wave of clusters starts cold. A cluster must lie within one of the chip's groups of 16 or 18
     * multiprocessors, which leaves some over. */
    const int places = splits > 2 ? pel_cuda_multiprocessors() * 10 / 11 : pel_cuda_multiprocessors();
    return divide_up(t.count * splits, places) * (2500 + load + cycles);
}

template <int ROWS> static pel_launch launch_for(int splits, bool shallow)
{
    /* The largest tile is never split, nor the smallest shallow. These keep them from being compiled. */
    constexpr int SPLIT_ROWS = ROWS == 32 ? 16 : ROWS, SHALLOW_ROWS = ROWS == 8 ? 16 : ROWS;
    const void *kernel = (const void *)fused_kernel<ROWS, false, 4>;
    if (splits > 1)
        kernel = (const void *)fused_kernel<SPLIT_ROWS, true, 4>;
    if (ROWS >= 16 && shallow)
        kernel = (const void *)fused_kernel<SHALLOW_ROWS, false, 1>;
    const pel_launch launch = {
        kernel, {1, 1, 1}, layout<ROWS>::THREADS, splits > 1 ? splits : 0U, layout<ROWS>::BYTES};
    return launch;
}

void pel_gpu_fused(const pel_fused_launch *job, pel_run *run)
{
    int rows = 32, splits = 1;
    for (int r = 16; r >= 8; r /= 2)
        for (int s = 1; s <= min(MOST_SPLITS, job->terms[0].chunks); s *= 2)
            if (estimate(job, r, s) < estimate(job, rows, splits))
                rows = r, splits = s;
    const tiling t = tile_job(job, rows, splits);
    /* An image's own few channels fill only the first sixteen of their chunk. */
    const bool shallow = job->terms[0].source.channels <= 16 && !job->terms[1].chunks;
    pel_launch launch = rows == 32   ? launch_for<32>(splits, shallow)
                        : rows == 16 ? launch_for<16>(splits, shallow)
                                     : launch_for<8>(splits, shallow);
    launch.blocks[0] = t.stride * splits;
    const void *arguments[] = {job, &t};
    pel_cuda_launch(&launch, arguments, run);
}
