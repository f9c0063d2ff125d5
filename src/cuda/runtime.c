/* The GPU, its memory and its stream. */
#include "cuda/runtime.h"

#include <stdio.h>

/* Freed memory up to this much stays with the process, so that later jobs need not ask the driver again. */
static const uint64_t POOL_BYTES = (uint64_t)1 << 30;

static struct {
    int index, major, multiprocessors;
    cudaStream_t stream, recorder;
    cudaMemPool_t pool;
    void *workspace;
} gpu;

static _Thread_local bool recording;

bool pel_cuda_check(cudaError_t error, const char *doing, pel_run *run)
{
    if (error == cudaSuccess)
        return pel_run_ok(run);
    cudaGetLastError();
    pel_run_fail(run, error == cudaErrorMemoryAllocation ? PEL_ERR_MEMORY : PEL_ERR_DEVICE,
                 "the GPU failed to %s: %s", doing, cudaGetErrorString(error));
    return false;
}

static pel_status find(int *index, struct cudaDeviceProp *properties, int rank, pel_error *err)
{
    int count = 0;
    cudaError_t error = cudaGetDeviceCount(&count);
    if (error == cudaSuccess)
        error = count ? cudaGetDeviceProperties(properties, *index = rank % count) : cudaErrorNoDevice;
    if (error != cudaSuccess)
        return pel_fail(err, PEL_ERR_DEVICE, "CUDA finds no GPU (%s)", cudaGetErrorString(error));
    return PEL_OK;
}

pel_status pel_gpu_describe(char *name, size_t size, int rank, pel_error *err)
{
    int index = 0;
    struct cudaDeviceProp p = {0};
    const pel_status status = find(&index, &p, rank, err);
    if (status == PEL_OK)
        snprintf(name, size, "cuda:%d, %s, %.0f GiB", index, p.name, (double)p.totalGlobalMem / (1 << 30));
    return status;
}

pel_status pel_gpu_open(int rank, pel_error *err)
{
    struct cudaDeviceProp properties = {0};
    const pel_status status = find(&gpu.index, &properties, rank, err);
    if (status != PEL_OK)
        return status;
    gpu.major = properties.major;
    gpu.multiprocessors = properties.multiProcessorCount;

    const struct cudaMemPoolProps pool = {.allocType = cudaMemAllocationTypePinned,
                                          .location = {.type = cudaMemLocationTypeDevice, .id = gpu.index}};
    cudaError_t error;
    if ((error = cudaSetDevice(gpu.index)) ||
        (error = cudaStreamCreateWithFlags(&gpu.stream, cudaStreamNonBlocking)) ||
        (error = cudaStreamCreateWithFlags(&gpu.recorder, cudaStreamNonBlocking)) ||
        (error = cudaMemPoolCreate(&gpu.pool, &pool)) ||
        (error = cudaMemPoolSetAttribute(gpu.pool, cudaMemPoolAttrReleaseThreshold, (void *)&POOL_BYTES)))
        return pel_fail(err, PEL_ERR_DEVICE, "GPU %d does not open (%s)", gpu.index,
                        cudaGetErrorString(error));
    return PEL_OK;
}

pel_gpu_features pel_gpu_features_of_device(void)
{
    return (pel_gpu_features){.half = true, .fused = gpu.major == 9, .attention = gpu.major >= 8};
}

int pel_cuda_multiprocessors(void)
{
    return gpu.multiprocessors;
}

cudaStream_t pel_cuda_stream(void)
{
    int current = -1; /* The caller may use other GPUs between our calls. */
    static _Thread_local bool bound;
    if (!bound || cudaGetDevice(&current) != cudaSuccess || current != gpu.index)
        bound = cudaSetDevice(gpu.index) == cudaSuccess;
    return recording ? gpu.recorder : gpu.stream;
}

size_t pel_gpu_free_bytes(void)
{
    size_t unused = 0, total = 0;
    cudaStreamSynchronize(pel_cuda_stream());
    cudaMemPoolTrimTo(gpu.pool, 0);
    cudaMemGetInfo(&unused, &total);
    return unused;
}

void *pel_gpu_alloc(size_t bytes)
{
    void *memory;
    if (cudaMallocFromPoolAsync(&memory, bytes ? bytes : 1, gpu.pool, pel_cuda_stream()) == cudaSuccess)
        return memory;
    cudaGetLastError();
    return NULL;
}

void pel_gpu_free(void *memory)
{
    if (memory)
        cudaFreeAsync(memory, pel_cuda_stream());
}

void *pel_gpu_alloc_shared(size_t bytes)
{
    void *memory;
    pel_cuda_stream();
    if (cudaHostAlloc(&memory, bytes, cudaHostAllocMapped) == cudaSuccess)
        return memory;
    cudaGetLastError();
    return NULL;
}

void pel_gpu_free_shared(void *memory)
{
    if (!memory)
        return;
    cudaStreamSynchronize(pel_cuda_stream());
    cudaFreeHost(memory);
}

void *pel_cuda_workspace(pel_run *run)
{
    if (!gpu.workspace && !(gpu.workspace = pel_gpu_alloc(PEL_WORKSPACE_BYTES)))
        pel_run_fail(run, PEL_ERR_MEMORY, "out of GPU memory for the libraries' workspace");
    return gpu.workspace;
}

void pel_gpu_copy(void *out, const void *in, size_t bytes, pel_run *run)
{
    if (pel_run_ok(run))
        pel_cuda_check(cudaMemcpyAsync(out, in, bytes, cudaMemcpyDefault, pel_cuda_stream()), "copy", run);
}

void pel_gpu_wait(pel_run *run)
{
    pel_cuda_check(cudaStreamSynchronize(pel_cuda_stream()), "finish its work", run);
}

void pel_gpu_place_fence(pel_fence **fence, pel_run *run)
{
    cudaStream_t stream = pel_cuda_stream();
    cudaEvent_t event = (cudaEvent_t)*fence;
    if (event ||
        pel_cuda_check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "make an event", run))
        pel_cuda_check(cudaEventRecord(event, stream), "record an event", run);
    *fence = (pel_fence *)event;
}

void pel_gpu_await_fence(pel_fence *fence, pel_run *run)
{
    if (fence)
        pel_cuda_check(cudaEventSynchronize((cudaEvent_t)fence), "finish its work", run);
}

void pel_gpu_free_fence(pel_fence *fence)
{
    if (fence)
        cudaEventDestroy((cudaEvent_t)fence);
}

pel_recording *pel_gpu_record(pel_enqueue *enqueue, void *context, pel_run *run)
{
    enqueue(context, run);
    if (!pel_run_ok(run) ||
        !pel_cuda_check(cudaStreamBeginCapture(gpu.recorder, cudaStreamCaptureModeRelaxed), "record", run))
        return NULL;
    recording = true;
    enqueue(context, run);
    recording = false;

    cudaGraph_t graph = NULL;
    cudaGraphExec_t executable = NULL;
    if (pel_cuda_check(cudaStreamEndCapture(gpu.recorder, &graph), "record a graph", run))
        pel_cuda_check(cudaGraphInstantiate(&executable, graph, 0), "prepare a graph", run);
    if (graph)
        cudaGraphDestroy(graph);
    return (pel_recording *)executable;
}

void pel_gpu_replay(pel_recording *recorded, pel_run *run)
{
    if (pel_run_ok(run))
        pel_cuda_check(cudaGraphLaunch((cudaGraphExec_t)recorded, pel_cuda_stream()), "launch a graph", run);
}

void pel_gpu_free_recording(pel_recording *recorded)
{
    if (recorded)
        cudaGraphExecDestroy((cudaGraphExec_t)recorded);
}

void pel_cuda_launch(const pel_launch *launch, const void **arguments, pel_run *run)
{
    if (!pel_run_ok(run))
        return;
    cudaLaunchAttribute attributes[] = {
        {.id = cudaLaunchAttributeProgrammaticStreamSerialization,
         .val.programmaticStreamSerializationAllowed = 1},
        {.id = cudaLaunchAttributeClusterDimension, .val.clusterDim = {launch->cluster, 1, 1}},
    };
    const cudaLaunchConfig_t config = {
        .gridDim = {launch->blocks[0], launch->blocks[1], launch->blocks[2]},
        .blockDim = {launch->threads, 1, 1},
        .dynamicSmemBytes = launch->shared_bytes,
        .stream = pel_cuda_stream(),
        .attrs = attributes,
        .numAttrs = (gpu.major >= 9) + (launch->cluster > 0),
    };
    if (launch->shared_bytes)
        cudaFuncSetAttribute(launch->kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             (int)launch->shared_bytes);
    pel_cuda_check(cudaLaunchKernelExC(&config, launch->kernel, (void **)arguments), "launch a kernel", run);
}
