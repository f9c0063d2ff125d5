/* The fused convolution's loaders: from the source's tensors to the stages. */
#ifndef PEL_CUDA_FUSED_LOAD_H
#define PEL_CUDA_FUSED_LOAD_H

#include "cuda/fused_tile.h"

/* For SiLU the scale and shift come halved: with h = v / 2, v sigmoid(v) = h + h tanh(h). */
template <pel_act ACT> PEL_BODY uint4 apply_source(uint4 bits, const pel_affine *a)
{
    float v[PEL_OCTET];
    pel_unpack_octet(v, bits);
    PEL_EACH (i, PEL_OCTET) {
        const float h = a->scale[i] * v[i] + a->shift[i];
        v[i] = ACT == PEL_SILU ? h + h * quick_tanh(h) : pel_activate(h, ACT, true);
    }
    return pel_pack_octet(v);
}

/* A warp's lanes work out two of the chunk's channels each, and then take their octet's from one another. */
PEL_BODY pel_affine affine_of_chunk(const pel_gpu_source *s, int image, int chunk)
{
    const int lane = threadIdx.x % PEL_WARP, channel = chunk * PEL_FUSED_BLOCK + 2 * lane;
    const pel_affine pair = pel_affine_of(s, image, channel < s->channels ? channel : 0, 2, 2);
    const float factor = s->act == PEL_SILU ? 0.5F : 1;
    pel_affine a;
    PEL_EACH (i, PEL_OCTET) {
        const int owner = lane % OCTETS * 4 + i / 2;
        a.scale[i] = __shfl_sync(~0U, channel < s->channels ? factor * pair.scale[i % 2] : 0, owner);
        a.shift[i] = __shfl_sync(~0U, channel < s->channels ? factor * pair.shift[i % 2] : 0, owner);
    }
    return a;
}

/* One octet of a source's pixels. Past the last channel any will do, since the weights there are zeros. */
typedef struct column {
    const char *start;
    unsigned pixel_bytes;
} column;

PEL_BODY column column_of(const pel_gpu_source *s, int channel)
{
    channel = channel < s->channels ? channel : 0;
    const bool second = channel >= s->width[0];
    const __half *start = second ? (const __half *)s->x[1] - s->width[0] : (const __half *)s->x[0];
    const column at = {(const char *)(start + channel), 2U * (second ? s->width[1] : s->width[0])};
    return at;
}

PEL_BODY const char *address_in(column at, unsigned pixel)
{
    return at.start + (size_t)pixel * at.pixel_bytes;
}

/* A loader thread takes every LOAD_SWEEP-th pixel of a tile's halo. Five such steps are whole lines of it. */
enum { PERIOD = 5 };

typedef struct walk {
    int pixels[PERIOD], down; /* The first few in the source, and the step from each to the fifth after it. */
    unsigned padding;         /* A bit for each pixel that lies outside the image. */
} walk;

template <int ROWS> PEL_BODY walk walk_of(const crew *c, const pel_gpu_source *s, tile at)
{
    typedef layout<ROWS> L;
    enum { PERIOD_ROWS = PERIOD * L::LOAD_SWEEP / HALO_W };
    walk w = {{}, (PERIOD_ROWS >> s->up) * (s->w >> s->up), 0};
    PEL_EACH (k, PERIOD) {
        const unsigned pixel = (unsigned)c->thread / OCTETS + k * L::LOAD_SWEEP;
        const int y = at.y - 1 + pixel / HALO_W, x = at.x - 1 + pixel % HALO_W;
        w.pixels[k] = pel_pixel_index(at.image, y, x, s->h, s->w, s->up);
        PEL_EACH (j, (L::LOADS - k + PERIOD - 1) / PERIOD)
            if (((unsigned)x >= s->w || (unsigned)(y + j * PERIOD_ROWS) >= s->h) &&
                pixel + j * PERIOD * L::LOAD_SWEEP < L::HALO)
                w.padding |= 1U << (k + j * PERIOD);
    }
    return w;
}

/* Waits until the stage of the block's chunk number `turn` is free. Returns where the thread's octet of the
 * halo's pixel 0 goes. */
template <int ROWS> PEL_BODY unsigned acquire_stage(const crew *c, unsigned turn)
{
    typedef layout<ROWS> L;
    barrier_wait(c->shared + L::EMPTIED + 8 * (turn % STAGES), turn / STAGES - 1);
    return c->shared + L::SOURCES + turn % STAGES * L::STAGE_BYTES +
           (unsigned)c->thread % OCTETS * L::PLANE_BYTES;
}

template <int ROWS> PEL_BODY void publish_stage(const crew *c, unsigned turn)
{
    fence_for_engines();
    __syncwarp();
    if (is_elected())
        barrier_arrive(c->shared + layout<ROWS>::FILLED + 8 * (turn % STAGES));
}

/* Applies the source, if `a` is there, while the stage may still be in use; and then stores. */
template <int ROWS, pel_act ACT>
PEL_BODY void deposit(uint4 (&octets)[layout<ROWS>::LOADS], const crew *c, const pel_affine *a,
                      unsigned padding, unsigned turn)
{
    typedef layout<ROWS> L;
    PEL_EACH (i, a ? L::LOADS : 0) {
        pin(&octets[i]); /* Or the compiler unpacks them all at once, and runs out of registers. */
        octets[i] = apply_source<ACT>(octets[i], a);
        pin(&octets[i]);
    }
    const unsigned first = (unsigned)c->thread / OCTETS,
                   to = acquire_stage<ROWS>(c, turn) + first * OCTET_BYTES;
    PEL_EACH (i, L::LOADS)
        if (i < L::LOADS - 1 || first + i * L::LOAD_SWEEP < L::HALO)
            store_shared(to + i * L::LOAD_SWEEP * OCTET_BYTES, octets[i]);
    for (; padding; padding &= padding - 1)
        store_shared(to + (__ffs(padding) - 1) * L::LOAD_SWEEP * OCTET_BYTES, make_uint4(0, 0, 0, 0));
}

/* Pixels outside the image read some other pixel, which costs less than asking, and are cleared later. */
template <int ROWS>
PEL_BODY void load_chunk(const crew *c, const walk *w, int image, int chunk, unsigned turn)
{
    const pel_gpu_source *s = &c->job->terms[0].source;
    const column from = column_of(s, chunk * PEL_FUSED_BLOCK + (unsigned)c->thread % OCTETS * PEL_OCTET);
    uint4 octets[layout<ROWS>::LOADS];
    PEL_EACH (i, layout<ROWS>::LOADS)
        octets[i] = load_global(address_in(
            from, min((unsigned)(w->pixels[i % PERIOD] + i / PERIOD * w->down), c->tiles->last_pixel[0])));
    if (!s->affine && s->act == PEL_LINEAR) {
        deposit<ROWS, PEL_LINEAR>(octets, c, NULL, w->padding, turn);
    } else {
        const pel_affine a = affine_of_chunk(s, image, chunk);
        if (s->act == PEL_SILU)
            deposit<ROWS, PEL_SILU>(octets, c, &a, w->padding, turn);
        else if (s->act == PEL_RELU)
            deposit<ROWS, PEL_RELU>(octets, c, &a, w->padding, turn);
        else
            deposit<ROWS, PEL_LINEAR>(octets, c, &a, w->padding, turn);
    }
    publish_stage<ROWS>(c, turn);
}

/* The shortcut's chunks are plain copies, and need no halo. */
template <int ROWS> PEL_BODY void load_shortcut(const crew *c, tile at, int chunk, unsigned turn)
{
    typedef layout<ROWS> L;
    enum { DOWN = L::LOAD_SWEEP / TILE_W, COUNT = ROWS / DOWN };
    const pel_gpu_source *s = &c->job->terms[1].source;
    const column from = column_of(s, chunk * PEL_FUSED_BLOCK + (unsigned)c->thread % OCTETS * PEL_OCTET);
    const unsigned y = (unsigned)c->thread / OCTETS / TILE_W, x = (unsigned)c->thread / OCTETS % TILE_W;
    const unsigned first = pel_pixel_index(at.image, at.y + y, at.x + x, s->h, s->w, 0);
    uint4 octets[COUNT];
    PEL_EACH (i, COUNT)
        octets[i] = load_global(address_in(from, min(first + i * DOWN * s->w, c->tiles->last_pixel[1])));
    const unsigned to = acquire_stage<ROWS>(c, turn) + ((y + 1) * HALO_W + x + 1) * OCTET_BYTES;
    PEL_EACH (i, COUNT)
        store_shared(to + i * DOWN * HALO_W * OCTET_BYTES, octets[i]);
    publish_stage<ROWS>(c, turn);
}

/* They take the tensor cores too short a time to hide a trip to memory, so they are sent for early. */
template <int ROWS> PEL_BODY void prefetch_shortcut(const crew *c, tile at)
{
    const pel_gpu_source *s = &c->job->terms[1].source;
    for (int pixel = c->thread; pixel < layout<ROWS>::PIXELS; pixel += layout<ROWS>::LOADERS) {
        const unsigned index =
            pel_pixel_index(at.image, at.y + pixel / TILE_W, at.x + pixel % TILE_W, s->h, s->w, 0);
#pragma unroll 1
        for (int chunk = first_chunk(c, 1, c->rank); chunk < first_chunk(c, 1, c->rank + 1); chunk++)
            prefetch_line(
                address_in(column_of(s, chunk * PEL_FUSED_BLOCK), min(index, c->tiles->last_pixel[1])));
    }
}

/* The blocks share out the next layer's weights, which would otherwise come from memory as they
 * are needed. */
PEL_BODY void prefetch_upcoming(const crew *c)
{
    enum { PIECE = 4096, MOST_BYTES = 20 << 20 /* More would push this layer's own data out. */ };
    for (int i = 0; i < 2 && c->thread < GROUP; i++)
        for (size_t at = (blockIdx.x + (size_t)c->thread * gridDim.x) * PIECE;
             at < min(c->job->upcoming_bytes[i], (size_t)MOST_BYTES); at += (size_t)GROUP * gridDim.x * PIECE)
            bulk_prefetch((const char *)c->job->upcoming[i] + at, PIECE);
}

template <int ROWS> PEL_BODY void load(const crew *c)
{
    unsigned turn = 0;
    for (int index = c->first_tile; index < c->tiles->count; index += c->tiles->stride) {
        const tile at = tile_at<ROWS>(c->tiles, index);
        walk w = walk_of<ROWS>(c, &c->job->terms[0].source, at);
        if (turn == 0) {
            PEL_EACH (k, PERIOD)
                asm volatile("" : "+r"(w.pixels[k]), "+r"(w.padding)); /* Work them out ahead of the wait. */
            pel_await_predecessor();
        }
        const int end = first_chunk(c, 0, c->rank + 1);
        for (int chunk = first_chunk(c, 0, c->rank); chunk < end; chunk++) {
            load_chunk<ROWS>(c, &w, at.image, chunk, turn++);
            if (chunk == end - 2 && c->job->terms[1].chunks)
                prefetch_shortcut<ROWS>(c, at);
        }
        for (int chunk = first_chunk(c, 1, c->rank); chunk < first_chunk(c, 1, c->rank + 1); chunk++)
            load_shortcut<ROWS>(c, at, chunk, turn++);
    }
    prefetch_upcoming(c);
}

#endif
