/* The GPU's copies of a net's weights. Each is made by the first plan that needs it, and then shared. One
 * thread at a time may use a store. */
#ifndef PEL_CUDA_STORE_H
#define PEL_CUDA_STORE_H

#include "base/run.h"
#include "net/program.h"

typedef struct pel_stored pel_stored;

typedef struct pel_weight_store {
    const pel_graph *graph;
    pel_stored *entries;
} pel_weight_store;

/* One float for each channel. NULL for NULL, and if the run fails. */
const float *pel_stored_floats(pel_weight_store *store, const float *host, int count, pel_run *run);

/* The filter of a convolution, as pel_gpu_fused or else pel_gpu_convolve wants it. */
const void *pel_stored_filter(pel_weight_store *store, size_t *bytes, const pel_program *p, const pel_step *s,
                              int outputs, bool fused, bool half, pel_run *run);

void pel_store_clear(pel_weight_store *store);

#endif
