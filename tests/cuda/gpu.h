/* The GPU that the tests in this folder use: under CTest the emulation, and otherwise the machine's own. */
#ifndef PEL_TESTS_CUDA_GPU_H
#define PEL_TESTS_CUDA_GPU_H

#include "priors/gpu.h"

/* Fails the test, with the reason, if there is none. */
const pel_cuda_module *test_gpu(void);

/* The emulation is slow, so the largest cases are for a real GPU. */
bool gpu_is_emulated(void);

/* A run whose vectors are on the GPU. */
pel_run gpu_run_begin(void);

/* Prints the case unless error <= limit, and returns how many misses that makes. Tests count their misses and
 * fail at the end, so that one visit to a GPU shows them all. */
int count_miss(double error, double limit, const char *format, ...) PEL_PRINTF(3);

#endif
