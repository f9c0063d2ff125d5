/* Our own family: small networks with no normalisation and no attention, so that tiles equal the whole image.
 * train/network.py has the same in PyTorch. The tensors' names and shapes give their depth and widths. */
#ifndef PEL_MODELS_COMPACT_H
#define PEL_MODELS_COMPACT_H

#include "models/weights.h"

enum { PEL_MAX_BLOCKS = 64 };

/* How the conditions set the scales and shifts of one residual block. */
typedef struct pel_modulation {
    const float *weight; /* [logarithms of the scales, then shifts][conditions] */
    pel_span scale, shift;
} pel_modulation;

typedef struct pel_compact {
    const char *prefix; /* Of its tensors' names. */
    size_t conditions;
    pel_modulation blocks[PEL_MAX_BLOCKS];
    size_t count;
} pel_compact;

/* Adds the network to a graph, given its prefix and number of conditions, and returns its tail: at half the
 * size of the input for a U-Net, and at that of the lowest level if the file has no way up. */
pel_value pel_compact_build(pel_compact *c, pel_weights *w, pel_graph *g, int outputs);

void pel_compact_condition(const pel_compact *c, float *conditioning, const double *conditions);

#endif
