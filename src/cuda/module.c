#include "cuda/module.h"

#include "cuda/backend.h"
#include "cuda/plan.h"

const pel_cuda_module pel_cuda = {PEL_VERSION,        pel_gpu_describe, pel_gpu_open,
                                  pel_gpu_free_bytes, &pel_gpu_backend, pel_gpu_net_create};
