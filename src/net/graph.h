/* graph.h: a network as plain data. It knows no model family, no back end and no image size.
 *
 * A residual block with GroupNorm, and a scale and shift that depend on the noise level:
 *
 *     pel_graph *g = pel_graph_create(64);
 *     pel_feed feed = {.x = PEL_INPUT, .norm = {32, 1e-5f, gamma, beta}, .act = PEL_SILU};
 *     feed.scale = pel_graph_span(g, 64);
 *     feed.shift = pel_graph_span(g, 64);
 *     pel_conv conv = {.channels = 64, .size = 3, .weight = weight};
 *     pel_graph_output(g, pel_graph_conv(g, feed, conv, (pel_tail){.bias = bias, .residual = PEL_INPUT}));
 *     status = pel_graph_check(g, err);
 *
 * Every node computes tail(op(feed)). In all the structs below, a zero field means "absent". The builders
 * remember their first failure and do nothing after it (nor on a NULL graph), so one final check suffices.
 *
 * Weights are borrowed: they must be aligned floats that outlive the graph, as the graph must outlive its
 * nets. */
#ifndef PEL_NET_GRAPH_H
#define PEL_NET_GRAPH_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "kernels/act.h"

/* An image with any number of channels, named by the index of the node that makes it. */
typedef int pel_value;
enum { PEL_NO_VALUE = 0, PEL_INPUT = 1 };

/* Part of the conditioning vector: the floats, one set for a whole batch, that the caller computes for each
 * call. */
typedef struct pel_span {
    size_t offset, count;
} pel_span;

typedef enum pel_resample {
    PEL_SAME_SIZE,
    PEL_UP2,        /* Repeat each pixel 2x2. */
    PEL_DOWN2,      /* Mean of each 2x2 block. */
    PEL_UNSHUFFLE2, /* out[4c + 2i + j, y, x] = in[c, 2y + i, 2x + j], as PyTorch's pixel_unshuffle. */
    PEL_SHUFFLE2,   /* Its inverse, as PyTorch's pixel_shuffle. */
} pel_resample;

/* GroupNorm over consecutive channels, per image. A group may straddle the seam of a concatenation. */
typedef struct pel_norm {
    int groups;
    float eps;
    const float *gamma, *beta; /* One per channel; both required. */
} pel_norm;

/* What a node reads: resample(act(norm([x, x2]) * scale + shift)). A convolution pads the result
 * with zeros. */
typedef struct pel_feed {
    pel_value x, x2; /* The channels of x come first. */
    pel_norm norm;
    pel_span scale, shift; /* One per channel. The scale is the whole factor: the caller adds ADM's 1. */
    pel_act act;
    pel_resample resample;
} pel_feed;

/* What a node writes: gain * (op + bias + shift + residual). */
typedef struct pel_tail {
    const float *bias; /* One per channel. */
    pel_span shift;    /* One per channel. */
    pel_value residual;
    float gain; /* 0 means 1. */
} pel_tail;

typedef enum pel_padding {
    PEL_PAD_BOTH, /* size / 2 zeros on every side. */
    PEL_PAD_END,  /* size / 2 zeros below and to the right only. */
    PEL_PAD_TWO,  /* Two zeros on every side, as in AlexNet's first layer. */
} pel_padding;

/* Cross-correlation, as PyTorch's Conv2d. A 2x2 convolution of stride 2 is PEL_UNSHUFFLE2 and a 1x1 one with
 * the same weights; its transpose is a 1x1 one with the weights transposed, and then a map
 * with PEL_SHUFFLE2. */
typedef struct pel_conv {
    int channels;        /* Of the output. */
    int size;            /* Odd. */
    const float *weight; /* [channels][channels of the feed][size][size] */
    int stride;          /* 0 means 1. */
    pel_padding padding;
} pel_conv;

typedef enum pel_op {
    PEL_OP_INPUT,
    PEL_OP_MAP, /* The identity: the feed and the tail do the work. */
    PEL_OP_CONV,
    PEL_OP_ATTENTION,
    PEL_OP_MAX_POOL,
} pel_op;

typedef struct pel_node {
    pel_op op;
    pel_feed feed;
    pel_tail tail;     /* Maps and convolutions only. The gain is never 0 here. */
    pel_conv conv;     /* Also the size and stride of a pool. The stride is never 0 here. */
    int heads;         /* Of an attention. */
    int feed_channels; /* After resampling. */
    int channels;
} pel_node;

enum { PEL_MAX_OUTPUTS = 8 };

/* Anyone may read a graph. Only the functions below write to it. */
typedef struct pel_graph {
    pel_node *nodes; /* In running order; nodes[v] makes the value v, for PEL_INPUT <= v < end. */
    pel_value end;
    pel_value outputs[PEL_MAX_OUTPUTS];
    int output_count;
    size_t conditioning_size;

    int capacity;
    struct pel_graph_block *blocks;
    pel_status status;
    const char *fault;
} pel_graph;

/* NULL when memory runs out, which pel_graph_check reports. */
pel_graph *pel_graph_create(int input_channels);
void pel_graph_destroy(pel_graph *g);

/* Reserves the next `count` floats of the conditioning vector. */
pel_span pel_graph_span(pel_graph *g, size_t count);

/* Uninitialised floats that live as long as the graph, for weights that a family rearranges. NULL
 * on failure. */
float *pel_graph_floats(pel_graph *g, size_t count);

pel_value pel_graph_conv(pel_graph *g, pel_feed feed, pel_conv conv, pel_tail tail);
pel_value pel_graph_map(pel_graph *g, pel_feed feed, pel_tail tail);

/* softmax(q k^T / sqrt(d)) v over all pixels, for each head. `qkv` has 3C channels: all of q, then k, then v;
 * head j owns channels [jd, jd + d) of each, and of the C channels of the result. */
pel_value pel_graph_attention(pel_graph *g, pel_value qkv, int heads);

/* No padding; the output's size is rounded down. It has no gradient. */
pel_value pel_graph_max_pool(pel_graph *g, pel_feed feed, int size, int stride);

void pel_graph_output(pel_graph *g, pel_value v);

/* 0 for PEL_NO_VALUE, which is also what the builders return after a failure. */
int pel_graph_channels(const pel_graph *g, pel_value v);

/* Reports the first failure of a builder, or a graph without an output. */
pel_status pel_graph_check(const pel_graph *g, pel_error *err);

/* The sizes of one node for one size of input. */
typedef struct pel_extent {
    int h, w;           /* Of its value. */
    int feed_h, feed_w; /* Of its feed, after resampling and before padding. */
} pel_extent;

/* Fills extents[0 .. g->end) for an h x w input, or says why the graph cannot take that size. */
pel_status pel_graph_extents(pel_extent *extents, const pel_graph *g, int h, int w, pel_error *err);

/* The zeros that a convolution adds above and to the left of its feed, and below and to the right. */
int pel_conv_pad_start(const pel_conv *conv);
int pel_conv_pad_end(const pel_conv *conv);

#endif
