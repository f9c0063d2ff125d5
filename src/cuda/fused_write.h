/* The end of one of the fused convolution's tiles: from a multiplier's registers to the sink. */
#ifndef PEL_CUDA_FUSED_WRITE_H
#define PEL_CUDA_FUSED_WRITE_H

#include "cuda/fused_tile.h"

/* A thread holds two channels of a quarter of the pixels. In shared memory each pixel gets a line, with its
 * octets permuted so that neither these stores nor the loads that follow share a bank. */
template <int ROWS>
PEL_BODY void spill_results(const float (&sums)[4 * ROWS], const crew *c, unsigned results)
{
    const int lane = c->thread % PEL_WARP, octet = 2 * c->warp + lane / 8 % 2;
    const unsigned row =
        results + (lane / 16 * TILE_W + lane % 8) * LINE_BYTES + (octet ^ lane % 8) * OCTET_BYTES;
    PEL_EACH (i, ROWS / 2)
        store_transposed(row + i * 2 * TILE_W * LINE_BYTES, pel_pack_octet(&sums[8 * i]));
}

/* The sum of all the ranks' octets at `from`. */
PEL_BODY uint4 gather_result(const crew *c, unsigned from)
{
    uint4 parts[MOST_SPLITS];
    PEL_EACH (rank, MOST_SPLITS)
        parts[rank] = load_from_rank_if(from, rank, rank < c->tiles->splits);
    float v[PEL_OCTET] = {};
    PEL_EACH (rank, MOST_SPLITS)
        if (rank < 2 || rank < c->tiles->splits) {
            float part[PEL_OCTET];
            pel_unpack_octet(part, parts[rank]);
            PEL_EACH (i, PEL_OCTET)
                v[i] += part[i];
        }
    return pel_pack_octet(v);
}

PEL_BODY uint4 add_scaled(uint4 sum, __half2 scale, uint4 added)
{
    PEL_EACH (i, 4)
        ((__half2 *)&sum)[i] = __hfma2(scale, ((const __half2 *)&added)[i], ((const __half2 *)&sum)[i]);
    return sum;
}

/* `moments` holds the sum and the sum of squares of each half of the thread's octet. */
PEL_BODY void tally_tile(const crew *c, float *of_warps, float *moments, int image, int channel)
{
    const pel_gpu_sink *sink = &c->job->sink;
    const int which = c->thread % PEL_WARP / OCTETS;
    float mine = 0;
    PEL_EACH (i, 4) {
        moments[i] += __shfl_xor_sync(~0U, moments[i], OCTETS);
        moments[i] += __shfl_xor_sync(~0U, moments[i], 2 * OCTETS);
        mine = i == which ? moments[i] : mine;
    }
    of_warps[c->thread] = mine;
    named_sync(1 + c->group, GROUP); /* After which the results' memory is free again, too. */
    const int warp = c->warp, quartet = channel + which / 2 * 4;
    if (warp < PEL_TALLIES && sink->tallies[warp].sums && quartet < sink->channels) {
        const float *each = of_warps + c->thread % PEL_WARP;
        const float total = each[0] + each[PEL_WARP] + each[2 * PEL_WARP] + each[3 * PEL_WARP];
        pel_atomic_add(pel_tally_at(&sink->tallies[warp], image, quartet) + which % 2, total);
    }
}

/* A thread writes one octet of every other row of one column, from the tile's pixel `first` on. */
template <int ROWS, bool SPLIT>
PEL_BODY void write_tile(const crew *c, tile at, unsigned results, float *of_warps)
{
    enum { COUNT = ROWS / (SPLIT ? 4 : 2) };
    const pel_gpu_sink *sink = &c->job->sink;
    const int share = layout<ROWS>::PIXELS / (SPLIT ? c->tiles->splits : 1), octet = c->thread % OCTETS;
    const int first = c->rank * share + c->thread / OCTETS, x = at.x + first % TILE_W,
              y = at.y + first / TILE_W;
    const int channel = (2 * at.panel + c->group) * PEL_FUSED_BLOCK + octet * PEL_OCTET;
    const int end =
        x < sink->w && channel < sink->width ? min(sink->h, at.y + (c->rank + 1) * share / TILE_W) : 0;
    const int up = sink->residual_up, width = sink->width;

    uint4 residuals[COUNT];
    const __half *residual = (const __half *)sink->residual +
                             (pel_pixel_index(at.image, y, x, sink->h, sink->w, up) * width + channel);
    PEL_EACH (i, COUNT)
        residuals[i] = load_global_if(residual + i * (2 >> up) * (sink->w >> up) * width,
                                      sink->residual && y + 2 * i < end);
    if (SPLIT)
        cluster_sync();
    else
        named_sync(1 + c->group, GROUP);

    __half *out =
        (__half *)sink->y + (pel_pixel_index(at.image, y, x, sink->h, sink->w, 0) * width + channel);
    const unsigned from = results + first * LINE_BYTES + (octet ^ first % 8) * OCTET_BYTES;
    const __half2 residual_gain = __float2half2_rn(sink->residual_gain);
    float moments[4] = {};
    PEL_EACH (i, COUNT) {
        const bool wanted = y + 2 * i < end;
        if (SPLIT && !wanted)
            break;
        const unsigned line = from + i * SWEEP * LINE_BYTES;
        const uint4 result =
            add_scaled(SPLIT ? gather_result(c, line) : load_shared(line), residual_gain, residuals[i]);
        store_global_if(out + i * 2 * sink->w * width, result, wanted);
        float v[PEL_OCTET];
        pel_unpack_octet(v, wanted ? result : make_uint4(0, 0, 0, 0));
        PEL_EACH (k, PEL_OCTET) {
            moments[k / 4 * 2] += v[k];
            moments[k / 4 * 2 + 1] += v[k] * v[k];
        }
    }
    tally_tile(c, of_warps, moments, at.image, channel);
}

#endif
