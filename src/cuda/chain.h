/* Element-wise operations wait here, so that a run of them costs one launch. On one picture a launch takes
 * longer than the arithmetic, and a sampler's step has ten. Like the stream, the chain is the whole
 * process's. */
#ifndef PEL_CUDA_CHAIN_H
#define PEL_CUDA_CHAIN_H

#include "cuda/launches.h"

void pel_chain_add(const pel_link *link, int size, pel_run *run);

/* Launches what is waiting. All else that reads, writes or frees a vector must call it first. The run may be
 * NULL. */
void pel_chain_flush(pel_run *run);

#endif
