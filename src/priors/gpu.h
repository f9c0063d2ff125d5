/* Finding and loading the CUDA module. */
#ifndef PEL_PRIORS_GPU_H
#define PEL_PRIORS_GPU_H

#include "cuda/module.h"

/* The module, with this rank's GPU open. Otherwise NULL, and the error is PEL_ERR_UNSUPPORTED only if the
 * machine has no NVIDIA driver at all. */
const pel_cuda_module *pel_gpu_module(pel_error *err);

#endif
