/* program.h: a graph lowered for the CPU at one size, as a list of steps over tensors that share one arena.
 *
 * The gradient is more steps of the same kinds after the forward ones, so it runs on the same kernels, and
 * the arena is planned for both at once. */
#ifndef PEL_NET_PROGRAM_H
#define PEL_NET_PROGRAM_H

#include "base/memory.h"
#include "kernels/kernels.h"
#include "net/graph.h"

/* An index into the program's tensors; 0 is none. Each is written by one step. */
typedef int pel_tensor_id;

typedef struct pel_tensor {
    int h, w, channels, width;
    bool moments;  /* A GroupNorm reads it, so its pixels are followed by pel_moments[width]. */
    size_t offset; /* In the arena, in floats. */
} pel_tensor;

typedef struct pel_moments {
    double mean, square; /* The means of x and of x^2, for one channel. */
} pel_moments;

/* The lines of a step's `affine` tensor, which have one float per channel. The last two are for
 * the gradient. */
enum { PEL_AFFINE_SCALE, PEL_AFFINE_SHIFT, PEL_AFFINE_MEAN, PEL_AFFINE_PRECISION, PEL_AFFINE_LINES };

/* Weight (o, i, tap) is weight[o * out + i * in + tap * tap]. Strides make transposing and flipping free. */
typedef struct pel_filter {
    const float *weight;
    ptrdiff_t out, in, tap;
    pel_value node; /* With `transposed`, names the packed copy. */
    bool transposed;
} pel_filter;

/* How a convolution is cut into products; conv.c decides. */
typedef struct pel_layout {
    bool winograd, int16;
    int positions, depth, panels;
    int rows, block_rows, blocks;
    const float *weights; /* Packed. */
} pel_layout;

typedef enum pel_step_kind {
    PEL_STEP_IMPORT,    /* y <- the caller's planar image */
    PEL_STEP_EXPORT,    /* the caller's planar image <- x */
    PEL_STEP_SPLICE,    /* y <- the channels of [x[0], x[1]] that start at `index` */
    PEL_STEP_MAP,       /* sink <- mapping(source) */
    PEL_STEP_CONV,      /* sink <- conv(source) */
    PEL_STEP_ATTENTION, /* y <- attention(x), or with g its gradient */
    PEL_STEP_BACKWARD,  /* y[i] <- residual[i] + the gradient g of the source, taken back to x[i] */
} pel_step_kind;

typedef struct pel_step {
    pel_step_kind kind;

    /* The source. The first part of a concatenation has no spare channels. */
    pel_tensor_id x[2], affine;
    const pel_feed *feed; /* Its norm, scale and shift make `affine`. NULL if there is none. */
    pel_act act;
    bool up;

    /* The sink. */
    pel_tensor_id y[2], residual[2];
    const pel_tail *tail; /* For its bias and shift; may be NULL. */
    bool residual_up;
    float gain, residual_gain;

    pel_tensor_id g;
    pel_mapping mapping;
    pel_window window;
    bool shuffled; /* A convolution scatters; an import or export has four pixels of the image in each of its
                      own. */
    int index;     /* The output of an export, the heads of an attention, the first channel of a splice. */
    pel_filter filter;
    pel_layout layout;
} pel_step;

typedef struct pel_program {
    int panel;
    pel_tensor *tensors;
    pel_step *steps;
    int tensor_count, step_count;
    int forward_count; /* The steps after these are the gradient's. */
    size_t arena_floats;
} pel_program;

/* The three passes, in order; the second is optional. After a failure the program can only be freed. */
pel_status pel_program_lower(pel_program *p, const pel_graph *graph, int h, int w, int panel, pel_error *err);
pel_status pel_program_add_gradient(pel_program *p, pel_error *err);
pel_status pel_program_place(pel_program *p, pel_error *err);
void pel_program_free(pel_program *p);

/* For the passes. Room for all that they add is reserved at the start. */
pel_tensor_id pel_program_tensor(pel_program *p, int h, int w, int channels);
/* Appends the step, writing to a new tensor, which it returns. Gains of 0 become 1. */
pel_tensor_id pel_program_emit(pel_program *p, pel_step step, int h, int w, int channels);

static inline size_t pel_tensor_pixels(const pel_tensor *t)
{
    return (size_t)t->h * (size_t)t->w;
}

/* The shape of what a step reads, after concatenating and repeating. */
static inline pel_tensor pel_source_shape(const pel_program *p, const pel_step *s)
{
    const pel_tensor *a = &p->tensors[s->x[0]], *b = &p->tensors[s->x[1]];
    return (pel_tensor){.h = a->h << s->up,
                        .w = a->w << s->up,
                        .channels = a->channels + b->channels,
                        .width = a->width + b->width};
}

#endif
