/* Named tensors and settings from a weight file: safetensors or either of PyTorch's formats. Nothing in a
 * file is ever executed.
 *
 * The first error sticks, as a graph's does, so a family reads as its wiring and checks once at the end:
 *
 *     const int width = pel_weights_dim(w, 0, "stem.weight");
 *     x = pel_weights_conv(w, graph, feed, (pel_conv){width, 3}, (pel_tail){0}, "stem");
 *     const float *gain = pel_weights_floats(w, PEL_DIMS(width), "blocks.%d.gain", i);
 *     status = pel_weights_check(w, err);
 *
 * Names are printf formats. */
#ifndef PEL_MODELS_WEIGHTS_H
#define PEL_MODELS_WEIGHTS_H

#include "net/graph.h"

typedef struct pel_weights pel_weights;

enum { PEL_MAX_TENSORS = 100 * 1000, PEL_MAX_RANK = 8, PEL_MAX_NAME = 256 };

typedef struct pel_dims {
    int side[PEL_MAX_RANK];
} pel_dims;
#define PEL_DIMS(...) ((pel_dims){{__VA_ARGS__}})

/* A layer's name, as a value. */
typedef struct pel_name {
    char text[PEL_MAX_NAME];
} pel_name;

pel_name pel_name_of(const char *format, ...) PEL_PRINTF(1);

/* The caller owns *out, which is NULL on failure. Messages do not repeat the path. */
pel_status pel_weights_open(pel_weights **out, const char *path, pel_error *err);

/* The same for a file's bytes, which must outlive the result. */
pel_status pel_weights_parse(pel_weights **out, const void *bytes, size_t size, pel_error *err);

void pel_weights_close(pel_weights *w); /* Accepts NULL. */

/* Whether some tensor's name ends in `signature`. If so, all later names are taken to follow what precedes
 * it, which is how training code's wrappers ("state_dict.module.") are dropped. An averaged (EMA)
 * copy wins. */
bool pel_weights_select(pel_weights *w, const char *signature);

bool pel_weights_has(const pel_weights *w, const char *name, ...) PEL_PRINTF(2);

/* One side of a tensor. 0 on failure. */
int pel_weights_dim(pel_weights *w, int axis, const char *name, ...) PEL_PRINTF(3);

/* A tensor of this shape, give or take trailing sides of 1, as dense, aligned, finite floats that last until
 * the weights are closed. NULL on failure. */
const float *pel_weights_floats(pel_weights *w, pel_dims dims, const char *name, ...) PEL_PRINTF(3);

/* pel_graph_create, whose failure is recorded. */
pel_graph *pel_weights_graph(pel_weights *w, int channels);

/* pel_graph_conv with the tensors NAME.weight and, unless the file has none, NAME.bias. */
pel_value pel_weights_conv(pel_weights *w, pel_graph *g, pel_feed feed, pel_conv conv, pel_tail tail,
                           const char *name, ...) PEL_PRINTF(6);

/* A 2x2 convolution of stride 2, without bias, from a tensor [channels][channels of x][2][2]. */
pel_value pel_weights_halve(pel_weights *w, pel_graph *g, pel_value x, const char *name, ...) PEL_PRINTF(4);

/* The transpose of one, from a tensor [channels of x][channels][2][2], plus `residual` if there is one. */
pel_value pel_weights_double(pel_weights *w, pel_graph *g, pel_value x, pel_value residual, const char *name,
                             ...) PEL_PRINTF(5);

/* Records a failure, unless there is one already. */
pel_status pel_weights_fail(pel_weights *w, pel_status status, const char *format, ...) PEL_PRINTF(3);
bool pel_weights_ok(const pel_weights *w);
pel_status pel_weights_check(const pel_weights *w, pel_error *err);

/* The first cause among the weights' and the graph's. A graph without memory has no channels, which makes
 * later tensors seem to be of the wrong shape. */
pel_status pel_weights_check_graph(const pel_weights *w, const pel_graph *g, pel_error *err);

/* Fails if a selected tensor was never read: the file then holds a layer that the network lacks. Names
 * without a dot belong to no layer, and pass (deepinv saves its noise table so). */
void pel_weights_require_all_read(pel_weights *w);

/* A hash of the values read so far, whatever the file's format and settings. */
uint64_t pel_weights_fingerprint(const pel_weights *w);

#endif
