/* Random camera-shake kernels, as in the paper's motion-blur task. */
#ifndef PEL_OPERATORS_SHAKE_H
#define PEL_OPERATORS_SHAKE_H

#include "base/vec.h"

enum { PEL_SHAKE_SIDE = 61 };

/* A square host vector that sums to 1. It uses none of the run's own draws. */
pel_vec pel_shake_kernel(pel_run *run, uint64_t seed);

/* The same shake with its lengths scaled to a kernel of another side, for smaller or larger images. */
pel_vec pel_shake_kernel_sized(pel_run *run, uint64_t seed, size_t side);

#endif
