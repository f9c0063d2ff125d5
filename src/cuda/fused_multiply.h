/* The fused convolution's multipliers: weights times stages, on the tensor cores. */
#ifndef PEL_CUDA_FUSED_MULTIPLY_H
#define PEL_CUDA_FUSED_MULTIPLY_H

#include "cuda/fused_write.h"

/* A warp's weights. All of a block's tiles have the same outputs, so the same blocks come round for each. */
typedef struct ring {
    const char *terms[2]; /* Block i of a round lies at terms[i >= seam] + i BLOCK_BYTES. */
    int seam, round, next;
    unsigned slots, arrivals;           /* Where the first slot and its barrier lie. */
    unsigned total, requested, started; /* Counts of blocks. */
} ring;

template <int ROWS> PEL_BODY ring ring_of(const crew *c)
{
    const int outputs = (unsigned)c->first_tile % c->tiles->panels * 2 + c->group;
    ring r = {};
    PEL_EACH (term, 2) {
        const pel_fused_term *t = &c->job->terms[term];
        r.seam = r.round;
        const int first = (outputs * t->chunks + first_chunk(c, term, c->rank)) * t->taps;
        r.terms[term] =
            (const char *)t->weights + (ptrdiff_t)(first - r.seam) * BLOCK_BYTES + c->warp * SLICE_BYTES;
        r.round += chunks_of(c, term) * t->taps;
    }
    r.total = r.round * ((unsigned)(c->tiles->count - c->first_tile - 1) / c->tiles->stride + 1);
    r.slots = c->shared + layout<ROWS>::RINGS + c->group * layout<ROWS>::SLOTS * BLOCK_BYTES;
    r.arrivals = c->shared + layout<ROWS>::ARRIVED + 8 * layout<ROWS>::SLOTS * (4 * c->group + c->warp);
    return r;
}

/* Refills the oldest slot, whose products must have ended. */
template <int ROWS> PEL_BODY void request_block(ring *r, const crew *c)
{
    if (r->requested >= r->total)
        return;
    const unsigned slot = r->requested++ % layout<ROWS>::SLOTS;
    const char *from = (r->next < r->seam ? r->terms[0] : r->terms[1]) + (unsigned)r->next * BLOCK_BYTES;
    if (is_elected())
        bulk_copy(r->slots + slot * BLOCK_BYTES + c->warp * SLICE_BYTES, from, SLICE_BYTES,
                  r->arrivals + 8 * slot);
    r->next = r->next + 1 == r->round ? 0 : r->next + 1;
}

/* The products of the block's chunk number `turn`. Only its first DEPTH sixteens of channels are
 * not zeros. */
template <int ROWS, int DEPTH, int TAPS>
PEL_BODY void multiply_chunk(float (&sums)[4 * ROWS], const crew *c, ring *r, unsigned turn)
{
    typedef layout<ROWS> L;
    const unsigned stage = turn % STAGES;
    const uint64_t weights = matrix_at(r->slots, OCTET_BYTES, 8 * LINE_BYTES, true);
    const uint64_t pixels = matrix_at(c->shared + L::SOURCES + stage * L::STAGE_BYTES, L::PLANE_BYTES,
                                      HALO_W * OCTET_BYTES, false);
    barrier_wait(c->shared + L::FILLED + 8 * stage, turn / STAGES);
    PEL_EACH (tap, TAPS) {
        const int corner = TAPS == 1 ? HALO_W + 1 : tap / 3 * HALO_W + tap % 3;
        const unsigned slot = r->started % L::SLOTS;
        barrier_wait(r->arrivals + 8 * slot, r->started++ / L::SLOTS);
        products_begin();
        PEL_EACH (k, DEPTH)
            product(sums, matrix_after(weights, slot * BLOCK_BYTES + 2 * k * OCTET_BYTES),
                    matrix_after(pixels, corner * OCTET_BYTES + 2 * k * L::PLANE_BYTES));
        products_commit();
        if (tap > 0) {
            products_wait<1>();
            request_block<ROWS>(r, c);
        }
        if (tap == LATE_TAPS - 1 && turn == 0 && c->tiles->late && c->group == 0)
            named_arrive(LATE_START, 2 * GROUP);
    }
    products_wait<0>();
    pin(sums);
    if (is_elected())
        barrier_arrive(c->shared + L::EMPTIED + 8 * stage);
    request_block<ROWS>(r, c);
}

/* The sums start from the bias, and the residual starts on its way to the cache. */
template <int ROWS> PEL_BODY void begin_tile(float (&sums)[4 * ROWS], const crew *c, tile at)
{
    const pel_gpu_sink *sink = &c->job->sink;
    const int first = (2 * at.panel + c->group) * PEL_FUSED_BLOCK;
    float bias[2] = {};
    PEL_EACH (i, 2) {
        const int channel = first + c->warp * 16 + c->thread % PEL_WARP / 4 + 8 * i;
        const float *shortcut = c->job->terms[1].bias;
        if (c->rank == 0 && channel < sink->channels)
            bias[i] =
                pel_offset_of(sink, c->job->terms[0].bias, channel) + (shortcut ? shortcut[channel] : 0);
    }
    PEL_EACH (i, ROWS == 32 ? 2 : 0) {
        const int y = at.y + c->thread / TILE_W + i * GROUP / TILE_W, x = at.x + c->thread % TILE_W;
        const int pixel = pel_pixel_index(at.image, y, x, sink->h, sink->w, sink->residual_up);
        if (sink->residual && y < sink->h && x < sink->w && first < sink->width)
            prefetch_line((const __half *)sink->residual + (pixel * sink->width + first));
    }
    PEL_EACH (i, 4 * ROWS)
        sums[i] = bias[i / 2 % 2];
    pin(sums);
}

template <int ROWS, bool SPLIT, int DEPTH> PEL_BODY void multiply(const crew *c, char *shared)
{
    typedef layout<ROWS> L;
    ring r = ring_of<ROWS>(c);
    PEL_EACH (slot, L::SLOTS)
        request_block<ROWS>(&r, c);
    const int windowed = c->job->terms[0].taps > 1 ? chunks_of(c, 0) : 0,
              chunks = chunks_of(c, 0) + chunks_of(c, 1);
    const unsigned results = c->shared + L::RESULTS + c->group * L::PIXELS * LINE_BYTES;
    pel_await_predecessor();
    if (c->tiles->late && c->group == 1)
        named_sync(LATE_START, 2 * GROUP);
    unsigned turn = 0;
    for (int index = c->first_tile; index < c->tiles->count; index += c->tiles->stride) {
        float sums[4 * ROWS];
        begin_tile<ROWS>(sums, c, tile_at<ROWS>(c->tiles, index));
#pragma unroll 1
        for (int i = 0; i < windowed; i++)
            multiply_chunk<ROWS, DEPTH, 9>(sums, c, &r, turn++);
#pragma unroll 1
        for (int i = windowed; i < chunks; i++)
            multiply_chunk<ROWS, DEPTH, 1>(sums, c, &r, turn++);
        if (c->job->sink.gain != 1)
            PEL_EACH (i, 4 * ROWS)
                sums[i] *= c->job->sink.gain;
        spill_results<ROWS>(sums, c, results);
        write_tile<ROWS, SPLIT>(c, tile_at<ROWS>(c->tiles, index), results,
                                (float *)(shared + L::SUMS) + c->group * GROUP);
    }
}

#endif
