#include "priors/gpu.h"

#include "pellucid/prior.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* This process's place among those that mpirun or srun started on its machine. */
static int local_rank(void)
{
    static const char *const names[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
                                        "MV2_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"};
    for (size_t i = 0; i < PEL_COUNT(names); i++) {
        const char *value = getenv(names[i]);
        if (value)
            return (int)(strtoul(value, NULL, 10) % INT_MAX);
    }
    return 0;
}

/* Beside the library or program that holds this code, or in the lib folder next to a program's own. */
static void *open_beside_us(pel_error *err)
{
    static const char *const places[] = {"$ORIGIN/" PEL_CUDA_FILE, "$ORIGIN/../lib/" PEL_CUDA_FILE};
    void *library = NULL;
    for (size_t i = 0; i < PEL_COUNT(places) && !library; i++)
        if (!(library = dlopen(places[i], RTLD_NOW)) && i == 0)
            pel_fail(err, PEL_ERR_DEVICE, "the CUDA module does not load (%s)", dlerror());
    return library;
}

static const pel_cuda_module *load_module(pel_error *err)
{
    /* The module brings in a gigabyte of NVIDIA's libraries, so look for the driver first. */
    const char *path = getenv("PELLUCID_CUDA_MODULE");
    if (!path && !dlopen("libcuda.so.1", RTLD_LAZY)) {
        pel_fail(err, PEL_ERR_UNSUPPORTED, "this machine has no NVIDIA driver");
        return NULL;
    }
    void *library = path ? dlopen(path, RTLD_NOW) : open_beside_us(err);
    if (!library && path)
        pel_fail(err, PEL_ERR_DEVICE, "PELLUCID_CUDA_MODULE does not load (%s)", dlerror());
    if (!library)
        return NULL;
    const pel_cuda_module *module = dlsym(library, "pel_cuda");
    if (module && strcmp(module->version, pel_version()) == 0)
        return module;
    pel_fail(err, PEL_ERR_DEVICE, "the CUDA module is not that of Pellucid %s", pel_version());
    return NULL;
}

/* Both steps are taken once in a process, and their failures are final. */
static struct {
    const pel_cuda_module *module;
    pel_error error, open_error;
} gpu;

static void load_once(void)
{
    gpu.module = load_module(&gpu.error);
}

static void open_once(void)
{
    gpu.module->open(local_rank(), &gpu.open_error);
}

static const pel_cuda_module *find_module(pel_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    if (!gpu.module)
        pel_fail(err, gpu.error.status, "%s", gpu.error.message);
    return gpu.module;
}

const pel_cuda_module *pel_gpu_module(pel_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!find_module(err))
        return NULL;
    pthread_once(&once, open_once);
    if (gpu.open_error.status == PEL_OK)
        return gpu.module;
    pel_fail(err, gpu.open_error.status, "%s", gpu.open_error.message);
    return NULL;
}

bool pel_describe_gpu(char *text, size_t size)
{
    pel_error err = {0};
    const pel_cuda_module *module = find_module(&err);
    if (module && module->describe(text, size, local_rank(), &err) == PEL_OK)
        return true;
    snprintf(text, size, "%s", err.message);
    return false;
}
