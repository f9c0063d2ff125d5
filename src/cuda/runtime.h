/* What the files that call CUDA share. */
#ifndef PEL_CUDA_RUNTIME_H
#define PEL_CUDA_RUNTIME_H

#include "cuda/driver.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The process's stream or, while this thread records, the recorder's. Also binds the thread to the GPU. */
cudaStream_t pel_cuda_stream(void);
int pel_cuda_multiprocessors(void);

/* Fails the run unless `error` is success. Returns pel_run_ok. */
bool pel_cuda_check(cudaError_t error, const char *doing, pel_run *run);

typedef struct pel_launch {
    const void *kernel; /* It must call pel_await_predecessor. */
    unsigned blocks[3], threads;
    unsigned cluster; /* Blocks in a cluster; 0 for no clusters. */
    size_t shared_bytes;
} pel_launch;

void pel_cuda_launch(const pel_launch *launch, const void **arguments, pel_run *run);

/* Scratch for cuDNN and cuBLAS, which can share it because they share a stream. NULL if the run fails. */
enum { PEL_WORKSPACE_BYTES = 64 << 20 };
void *pel_cuda_workspace(pel_run *run);

#ifdef __cplusplus
}
#endif
#endif
