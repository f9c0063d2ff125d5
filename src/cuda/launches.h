/* The arguments of the kernels. A job is passed by value, and all its pointers are the GPU's.
 *
 * A network's tensors are [image][y][x][width], where the width is the channel count rounded up to whole
 * octets and the spare channels are zero. No tensor or vector has 2^31 elements, so indices are ints. */
#ifndef PEL_CUDA_LAUNCHES_H
#define PEL_CUDA_LAUNCHES_H

#include "base/vec.h"
#include "cuda/portable.h"
#include "kernels/kernels.h"

/* The operations of vec.h. */

typedef enum pel_link_kind {
    PEL_LINK_FORMULA,
    PEL_LINK_NOISE,    /* out += p (a Gaussian draw), for images of `length`. */
    PEL_LINK_SPECTRUM, /* In rows of `length`, out *= q in the columns from 2 to end_of_pairs, and p
                          elsewhere. */
} pel_link_kind;

/* An operation in which element i of the output depends only on element i of each input. */
typedef struct pel_link {
    pel_link_kind kind;
    pel_formula formula;
    float *out;
    const float *in[4];
    int sizes[4]; /* Of the inputs, which repeat. */
    float p, q, r, s;
    int length, end_of_pairs;
    uint64_t seed, draw;
} pel_link;

enum { PEL_MOST_LINKS = 6 };

/* A thread takes its element through each link in turn. */
typedef struct pel_chain_launch {
    int count;
    pel_link links[PEL_MOST_LINKS];
} pel_chain_launch;

typedef struct pel_product_launch {
    float *out;
    const float *a, *b;
    int b_size;
    float sign; /* Of b's imaginary part. */
} pel_product_launch;

typedef struct pel_dot_launch {
    double *sums; /* One for each of the job's items. */
    const float *a, *b;
    int size, parts;
} pel_dot_launch;

typedef struct pel_planes_launch {
    float *out;
    const float *in;
    int h, w, in_h, in_w;
    int top, left; /* For a window or a fold. */
    pel_edge edge;
    const float *taps; /* For a filter. */
    int tap_count, stride;
} pel_planes_launch;

typedef struct pel_stencil_launch {
    pel_stencil stencil;
    pel_stencil_args args;
    int slices, h, w;
} pel_stencil_launch;

/* The layers. */

/* Two sums for each group of channels of each image, as [image][group][PEL_TALLY_PITCH]. Blocks add floats to
 * them atomically. A double holds such a sum exactly, or nearly, so the order does not show. */
typedef struct pel_tally {
    double *sums; /* NULL: none. */
    int groups, group_size;
    int first; /* Where the writer's channel 0 lies among the tally's. */
} pel_tally;

enum { PEL_TALLY_PITCH = 16 /* A cache line each, so that the additions do not queue. */, PEL_TALLIES = 2 };

/* act((norm([x[0], x[1]]) gamma + beta) scale + shift), with each pixel repeated 2x2 if `up` is 1. The arrays
 * may be NULL, and may be read to the end of their last octet. */
typedef struct pel_gpu_source {
    const void *x[2];
    int width[2];
    int seam, channels; /* The channels of x[0], and of both. */
    int h, w, up;       /* The size is that after repeating. */
    pel_tally norm;     /* The sums of x and x^2. */
    double weight;      /* 1 / (elements in a group) */
    float eps;
    const float *gamma, *beta, *scale, *shift;
    bool affine; /* Whether any of those four is there. */
    pel_act act;
} pel_gpu_source;

/* y = gain (op + bias + shift) + residual_gain residual, with its sums added to the norms that read it. */
typedef struct pel_gpu_sink {
    void *y;
    int h, w, width, channels;
    const float *bias, *shift;
    const void *residual; /* May be y itself. */
    int residual_up;
    float gain, residual_gain;
    pel_tally tallies[PEL_TALLIES];
} pel_gpu_sink;

/* How a map finds an output channel c in its source, where that is not channel c. */
typedef enum pel_route {
    PEL_ROUTE_BY_MAPPING,
    PEL_ROUTE_SPLICE,  /* It is channel first + c. */
    PEL_ROUTE_SCATTER, /* Each source pixel holds 2x2 output pixels, one after the other. */
} pel_route;

typedef struct pel_map_launch {
    pel_gpu_source source;
    pel_gpu_sink sink; /* With no y, only its sums are taken. */
    pel_mapping mapping;
    pel_window window;
    pel_route route;
    int first;
    void *plain_mean; /* Beside PEL_MAP_MEAN, optionally: the mean of x[0] as it is stored. */
} pel_map_launch;

/* Takes g, the gradient of a source, back to the source's tensors. With a norm it needs two passes. */
typedef struct pel_backward_launch {
    pel_gpu_source source;
    const void *g;
    void *dx[2];             /* NULL where nothing is to be written, as in the first pass. */
    const void *previous[2]; /* Added to dx, if they are there. */
    pel_tally totals;        /* Written by the first pass, and read by the second. */
} pel_backward_launch;

/* What a block of a map or backward job covers: PEL_BLOCK_OCTETS of each of `span` pixels. */
typedef struct pel_sweep {
    int images, pixels, width, span;
    pel_tally tallies[PEL_TALLIES];
} pel_sweep;

enum { PEL_BLOCK_OCTETS = 8, PEL_BLOCK_PIXELS = 32 };

/* Between the caller's planar floats and a tensor. */
typedef struct pel_planar_launch {
    float *planar;
    void *tensor;
    int h, w, channels, width; /* Of the tensor. */
    bool shuffled;
    int *peaks;    /* NULL, or the bits of each image's largest cotangent, by which its gradient is scaled. */
    int *overflow; /* An export sets it on meeting a value that is not finite. May be NULL. */
} pel_planar_launch;

/* Copies `count` floats and clears `zero_count`. */
typedef struct pel_prime_launch {
    float *out, *zeros;
    const float *in;
    int count, zero_count;
} pel_prime_launch;

/* Rows of float scores become rows of P = softmax(scores); or, given dp, of P (dp - sum P dp). */
typedef struct pel_softmax_launch {
    void *out;
    const float *scores, *dp;
    int length;
} pel_softmax_launch;

/* Rearranges a filter, as [corner][output][tap][input] or in the blocks of pel_fused_index. */
typedef struct pel_pack_launch {
    void *out;
    const float *weight;
    int out_step, in_step, tap_step; /* As in pel_filter. */
    int outputs, inputs, taps;
    int out_width, in_width;
    bool fused;
} pel_pack_launch;

/* The fused convolution reads its weights in blocks of 64 outputs by 64 inputs, ordered
 * [outputs][inputs][tap], and has two blocks' worth of outputs in hand at once. */
enum { PEL_FUSED_BLOCK = 64, PEL_FUSED_OUTPUTS = 2 * PEL_FUSED_BLOCK };

typedef struct pel_fused_term {
    pel_gpu_source source;
    const void *weights;
    const float *bias;
    int taps, chunks; /* 9 or 1; and blocks of inputs, of which an absent term has none. */
} pel_fused_term;

/* sink <- conv(terms[0]) + conv(terms[1]), both of stride 1 and keeping the size. The second is a residual
 * block's shortcut: 1x1, of a source that only concatenates. Every tally's groups, and its `first`, are whole
 * quartets of channels. */
typedef struct pel_fused_launch {
    pel_fused_term terms[2];
    pel_gpu_sink sink; /* Its bias is the terms'. */
    int images;
    const void *upcoming[2]; /* The next layer's weights, to be fetched into the cache meanwhile. */
    size_t upcoming_bytes[2];
} pel_fused_launch;

/* X(name, job, threads for an item): the kernels in which pel_NAME_body(job, thread, half) is all
 * there is. */
#define PEL_KERNELS(X)                       \
    X(chain, pel_chain_launch, 1)            \
    X(product, pel_product_launch, 1)        \
    X(dot, pel_dot_launch, PEL_WARP)         \
    X(window, pel_planes_launch, 1)          \
    X(fold, pel_planes_launch, 1)            \
    X(decimate, pel_planes_launch, 1)        \
    X(interpolate, pel_planes_launch, 1)     \
    X(stencil, pel_stencil_launch, 1)        \
    X(peak, pel_planar_launch, 1)            \
    X(import, pel_planar_launch, 1)          \
    X(export, pel_planar_launch, 1)          \
    X(prime, pel_prime_launch, 1)            \
    X(softmax, pel_softmax_launch, PEL_WARP) \
    X(pack, pel_pack_launch, 1)

#endif
