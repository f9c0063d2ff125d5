/* The fused convolution's tiles and its shared memory; fused.cu gives the plan. */
#ifndef PEL_CUDA_FUSED_TILE_H
#define PEL_CUDA_FUSED_TILE_H

#include "cuda/hopper.h"
#include "cuda/source_bodies.h"

enum {
    GROUP = 128,
    TILE_W = 8,
    HALO_W = TILE_W + 2,
    OCTETS = PEL_FUSED_BLOCK / PEL_OCTET,
    SWEEP = GROUP / OCTETS, /* Pixels that a group covers at once. */
    OCTET_BYTES = 16,
    LINE_BYTES = OCTETS * OCTET_BYTES,
    BLOCK_BYTES = PEL_FUSED_BLOCK * LINE_BYTES,
    SLICE_BYTES = BLOCK_BYTES / 4, /* A warp's rows of a block of weights. */
    STAGES = 2,
    MOST_SPLITS = 8,
    LATE_TAPS = 4,
    LATE_START = 3, /* A named barrier. 1 and 2 are the multipliers' own. */
};

/* Offsets in shared memory. */
template <int ROWS> struct layout {
    enum {
        /* The largest tile's sums leave registers for only one group. */
        LOADERS = ROWS == 32 ? GROUP : 2 * GROUP,
        THREADS = 2 * GROUP + LOADERS,
        LOAD_SWEEP = LOADERS / OCTETS,
        PIXELS = ROWS * TILE_W,
        HALO = (ROWS + 2) * HALO_W,
        LOADS = (HALO + LOAD_SWEEP - 1) / LOAD_SWEEP,
        SLOTS = ROWS == 32 ? 4 : 8,
        PLANE_BYTES = (HALO + 1) * OCTET_BYTES, /* One octet of every pixel. Odd, to spread over the banks. */
        STAGE_BYTES = OCTETS * PLANE_BYTES,
        RINGS = 0,
        RESULTS = RINGS + 2 * SLOTS * BLOCK_BYTES,
        SOURCES = RESULTS + 2 * PIXELS * LINE_BYTES,
        SUMS = SOURCES + STAGES * STAGE_BYTES,
        FILLED = SUMS + 2 * GROUP * sizeof(float),
        EMPTIED = FILLED + 8 * STAGES,
        ARRIVED = EMPTIED + 8 * STAGES,
        BYTES = ARRIVED + 8 * 8 * SLOTS,
    };
};

typedef struct tiling {
    int panels, across, down, count; /* Tiles over the output channels, x and y; and in all. */
    int splits, multipliers;
    int stride;             /* From one of a block's tiles to its next. */
    bool late;              /* Whether the second multiplier starts LATE_TAPS behind the first. */
    unsigned last_pixel[2]; /* Of each term's source. */
} tiling;

typedef struct tile {
    int panel, x, y, image;
} tile;

/* What every thread knows. */
typedef struct crew {
    const pel_fused_launch *job;
    const tiling *tiles;
    unsigned shared;
    int first_tile, rank; /* The block's rank among those that split a tile. */
    int group, warp;      /* The warp's number within its group. */
    int thread;           /* Among a multiplier's, or among all the loaders. */
} crew;

template <int ROWS> PEL_BODY tile tile_at(const tiling *t, unsigned index)
{
    const unsigned column = index / t->panels, row = column / t->across;
    const tile at = {(int)(index % t->panels), (int)(column % t->across * TILE_W),
                     (int)(row % t->down * ROWS), (int)(row / t->down)};
    return at;
}

/* The block's chunks of a term are those from its own rank's start to the next rank's. */
PEL_BODY int first_chunk(const crew *c, int term, int rank)
{
    return c->job->terms[term].chunks * rank >> (31 - __clz(c->tiles->splits));
}

PEL_BODY int chunks_of(const crew *c, int term)
{
    return first_chunk(c, term, c->rank + 1) - first_chunk(c, term, c->rank);
}

#endif
