/* Fourier transforms, by cuFFT. */
#include "cuda/runtime.h"

#include <cufft.h>
#include <pthread.h>

/* A plan takes as long to make as a hundred transforms, so the last few outlive their runs. */
enum { KEPT = 16 };

typedef struct plan {
    int count, slices, h, w;
    bool inverse;
    cufftHandle handle;
} plan;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static plan plans[KEPT];
static int oldest;

static cufftResult find_plan(cufftHandle *handle, plan wanted)
{
    cudaStream_t stream = pel_cuda_stream();
    for (const plan *p = plans; p < plans + KEPT; p++)
        if (p->count == wanted.count && p->slices == wanted.slices && p->h == wanted.h && p->w == wanted.w &&
            p->inverse == wanted.inverse) {
            *handle = p->handle;
            return CUFFT_SUCCESS;
        }
    plan *place = &plans[oldest];
    if (place->count) {
        cudaStreamSynchronize(stream);
        cufftDestroy(place->handle);
        place->count = 0;
    }
    int sides[] = {wanted.slices, wanted.h, wanted.w};
    const int flat = wanted.slices == 1;
    const cufftResult result = cufftPlanMany(&wanted.handle, 3 - flat, sides + flat, NULL, 1, 0, NULL, 1, 0,
                                             wanted.inverse ? CUFFT_C2R : CUFFT_R2C, wanted.count);
    if (result != CUFFT_SUCCESS)
        return result;
    *place = wanted;
    oldest = (oldest + 1) % KEPT;
    return cufftSetStream(*handle = wanted.handle, stream);
}

void pel_gpu_fft(float *spectrum, float *image, pel_shape shape, bool inverse, pel_run *run)
{
    if (!pel_run_ok(run))
        return;
    pthread_mutex_lock(&lock);
    cufftHandle handle = 0;
    cufftResult result = find_plan(&handle, (plan){(int)(shape.n * shape.c), (int)pel_shape_slices(shape),
                                                   (int)shape.h, (int)shape.w, .inverse = inverse});
    if (result == CUFFT_SUCCESS)
        result = inverse ? cufftExecC2R(handle, (cufftComplex *)spectrum, image)
                         : cufftExecR2C(handle, image, (cufftComplex *)spectrum);
    pthread_mutex_unlock(&lock);
    if (result == CUFFT_ALLOC_FAILED)
        pel_run_fail(run, PEL_ERR_MEMORY, "out of GPU memory for a %zux%zu transform", shape.w, shape.h);
    else if (result != CUFFT_SUCCESS)
        pel_run_fail(run, PEL_ERR_DEVICE, "cuFFT failed on a %zux%zu transform, with code %d", shape.w,
                     shape.h, result);
}
