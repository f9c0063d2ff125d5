/* What libpellucid-cuda.so gives the library that loads it. */
#ifndef PEL_CUDA_MODULE_H
#define PEL_CUDA_MODULE_H

#include "base/vec.h"
#include "net/net.h"

#define PEL_CUDA_FILE "libpellucid-cuda.so"

typedef struct pel_cuda_module {
    const char *version; /* The two share structs, so this must be the library's own. */

    /* Writes the name of the GPU that `open` would take, or says why there is none. */
    pel_status (*describe)(char *name, size_t size, int rank, pel_error *err);
    /* Takes GPU number `rank`, modulo their count, for the rest of the process. Call it once. */
    pel_status (*open)(int rank, pel_error *err);
    size_t (*free_bytes)(void);

    const pel_backend *backend;
    pel_status (*net_create)(pel_net **out, const pel_graph *graph, pel_precision precision, pel_run *run);
} pel_cuda_module;

/* The module's only exported symbol. */
extern __attribute__((visibility("default"))) const pel_cuda_module pel_cuda;

#endif
