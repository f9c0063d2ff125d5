/* kernels.h: the network executor's vector kernels. One source is compiled for each instruction set.
 *
 * Tensors are channels-last: h x w pixels of `width` floats, where the width is the channel count rounded up
 * to a whole panel and the spare floats are zero. A panel is two vectors. Buffers are aligned to a vector.
 *
 * A convolution is a matrix product between a load and a store. Its rows are output pixels, or Winograd tiles
 * of 4x4 of them, and come in blocks that fit the cache. A tile has 36 positions, each a product of its own;
 * a pixel has one.
 *
 *     load:      source -> A[position][row][depth]
 *     multiply:  C[row][position][panel] = A[position] B[position], for one panel of output channels
 *     store:     C -> sink
 *
 * No kernel starts a thread, allocates or fails. */
#ifndef PEL_KERNELS_KERNELS_H
#define PEL_KERNELS_KERNELS_H

#include <stdbool.h>
#include <stddef.h>

#include "kernels/act.h"

enum {
    PEL_MAX_PANEL = 32,
    PEL_INT16_HEADER = 2, /* Panels before a chunk of int16 weights: their scales and their excess. */
    PEL_TILE = 4,         /* Side of a Winograd tile's output. */
    PEL_POSITIONS = 36,   /* Of a Winograd tile. */
    PEL_CHUNK = 128,      /* Products are summed, and int16 values scaled, in runs of this depth. */
    PEL_TILE_SCALES = 48, /* PEL_POSITIONS, rounded up to whole vectors. */
    PEL_ROW_GROUP = 16,   /* Blocks of pixels have room for multiples of this many rows. */
    PEL_LOAD_SCRATCH = 48 * PEL_CHUNK,                            /* Floats that a load borrows. */
    PEL_PACK_SCRATCH = PEL_POSITIONS * PEL_CHUNK * PEL_MAX_PANEL, /* Floats that `pack` borrows. */
};

/* What a layer reads: act([x[0], x[1]] * scale + shift), with each pixel repeated 2x2 if `up` is 1. */
typedef struct pel_source {
    const float *x[2];
    int width[2]; /* The second may be 0. */
    int h, w;     /* After repeating. */
    int up;
    const float *scale, *shift;
    pel_act act;
} pel_source;

/* What a layer writes: y = gain * op + bias + residual_gain * residual. */
typedef struct pel_sink {
    float *y;
    int h, w, width;
    const float *bias;
    const float *residual; /* May be NULL, or y itself. */
    int residual_up;       /* 1 if the residual has half the size, and each of its pixels counts 2x2. */
    float gain, residual_gain;
    bool scatter; /* Each row of the product holds 2x2 pixels, one after the other. For store_pixels only. */
} pel_sink;

/* Output pixel (y, x), of `w` in a line, reads from source pixel (y, x) * stride - pad onwards. */
typedef struct pel_window {
    int size, stride, pad, w;
} pel_window;

/* The A of a product. Vector k of row r at position p starts at a + p * position + k * vector + r * lanes.
 * With int16, a lane holds two channels, the same lane of both vectors of a panel, and every chunk of a row
 * has its own scale, at scales[chunk * scale_chunk + r * scale_row + p]. */
typedef struct pel_row_block {
    float *a;
    size_t position, vector;
    float *scales; /* NULL for float32. */
    size_t scale_chunk, scale_row;
    size_t excess; /* From a scale to the same run's excess, an int32 that paired products subtract. */
    int positions, depth;
} pel_row_block;

/* The C of a product. Vector v of row r at position p starts at c + r * row + v * vector + p * panel. */
typedef struct pel_product {
    float *c;
    size_t row, vector;
    bool half; /* A hint that the second vector of B is zero. */
} pel_product;

/* Memory that the next load and store will touch. Products leave the memory bus idle, so they fetch it as
 * they go. */
enum { PEL_MAX_ERRANDS = 64, PEL_CACHE_LINE = 64 };
typedef struct pel_range {
    const char *from, *to;
} pel_range;

typedef struct pel_errands {
    pel_range ranges[PEL_MAX_ERRANDS];
    int done, count;
    int pace; /* Cache lines for each turn: one vector of A in one piece of rows. */
} pel_errands;

/* Rows [first, first + count) of a layer. */
typedef struct pel_rows {
    int first, count;
} pel_rows;

/* Sums over part of an image, each an array with one float per channel. They are taken about a pivot near the
 * data, so that a large mean does not cancel the variance away. */
enum { PEL_SUM_PIVOT, PEL_SUM_FIRST, PEL_SUM_SECOND, PEL_SUM_COUNT, PEL_SUMS };

typedef enum pel_mapping {
    PEL_MAP_SAME,
    PEL_MAP_MEAN, /* Over the window. */
    PEL_MAP_MAX,  /* Over the window. */
    PEL_MAP_UNSHUFFLE,
    PEL_MAP_SHUFFLE,
    PEL_MAP_SPREAD, /* Source pixel (y, x) lands on (y, x) * stride + pad, among zeros. */
} pel_mapping;

/* The gradient through one part of a source: with t = g act'(scale x + shift) scale,
 *     dx = t + offset + slope (x - mean) + previous.
 * The per-channel arrays start at the part's first channel, as g does. */
typedef struct pel_backward {
    float *dx;
    const float *x, *previous; /* The latter may be NULL, or dx itself. */
    int width;
    const float *g;
    int g_width;
    const float *scale, *shift, *mean, *offset, *slope;
    pel_act act;
} pel_backward;

/* A block of attention scores, laid out as the A of a product. */
typedef struct pel_score_block {
    size_t vector;
    int rows, columns;
    float scale;
} pel_score_block;

typedef struct pel_kernels {
    const char *name;
    int lanes, panel;
    int piece_rows; /* The most rows that a product works on at once. */
    bool int16;     /* Whether int16 products are faster than float32 ones. */

    void (*load_tiles)(const pel_row_block *block, const pel_source *source, pel_rows rows, float *scratch);
    void (*load_pixels)(const pel_row_block *block, const pel_source *source, pel_window window,
                        pel_rows rows, float *scratch);
    /* `b` is one panel of weights: for each position, for each chunk, what `pack` wrote. For float32 that is
     * simply [depth][panel]. `errands` may be NULL. */
    void (*multiply)(pel_product result, const pel_row_block *block, const float *b, int rows,
                     pel_errands *errands);
    /* Both store the panel that starts at `channel`. `sums` is NULL or [PEL_SUMS][width]. */
    void (*store_tiles)(const pel_sink *sink, float *sums, pel_product result, pel_rows rows, int channel);
    void (*store_pixels)(const pel_sink *sink, pel_product result, pel_rows rows, int channel);

    /* Packs one chunk of one panel from taps[1, or 9 for Winograd][PEL_CHUNK][panel], to b + p * position. An
     * int16 chunk is a header and then [depth / 2][panel] pairs. */
    void (*pack)(float *b, size_t position, const float *taps, int depth, bool winograd, bool int16,
                 float *scratch);

    /* Line y of a layer without weights; a shuffle writes its odd lines with the even ones. `scratch` holds
     * eight source pixels. */
    void (*map)(const pel_sink *sink, const pel_source *source, pel_mapping mapping, pel_window window, int y,
                float *scratch);
    void (*sum_pixels)(float *sums, const float *x, int width, size_t count);

    /* Both take `count` pixels from `first` on. sums[c] = sum t, and sums[g_width + c] = sum t (x - mean). */
    void (*backward_sums)(float *sums, const pel_backward *part, size_t first, size_t count);
    void (*backward)(const pel_backward *part, size_t first, size_t count);

    /* s <- P = softmax(scale s) along each row, whose log2 sum exp goes to `norms`. */
    void (*softmax)(float *s, float *norms, pel_score_block scores);
    /* dp <- dS = scale P (dP - delta), where delta = sum P dP along each row goes to `deltas`. */
    void (*softmax_gradient)(float *dp, float *deltas, const float *p, pel_score_block scores);
    /* Both of the above for transposed blocks, given the norm and delta of each column. */
    void (*softmax_transposed)(float *s, float *dp, const float *norms, const float *deltas,
                               pel_score_block scores);

    /* Sum of w[i] x[i]; these two need no alignment. */
    float (*dot)(const float *w, const float *x, size_t count);
} pel_kernels;

/* The kernels that this CPU can run, slowest first; NULL past the last. */
const pel_kernels *pel_kernels_at(int index);

/* The fastest of them that PELLUCID_ISA allows. NULL if the variable names no instruction set of this
 * architecture. */
const pel_kernels *pel_kernels_choose(void);

/* The values that PELLUCID_ISA can take, for messages. */
const char *pel_kernels_names(void);

#endif
