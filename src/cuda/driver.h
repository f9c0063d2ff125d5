/* All that the module asks of CUDA and its libraries. The tests supply the same on the CPU.
 *
 * A process has one GPU and one stream, so work runs in the order in which it was given, whatever the thread,
 * and nothing waits unless it says so. Every function does nothing on a run that has failed. */
#ifndef PEL_CUDA_DRIVER_H
#define PEL_CUDA_DRIVER_H

#include "cuda/launches.h"

#ifdef __cplusplus
extern "C" {
#endif

pel_status pel_gpu_describe(char *name, size_t size, int rank, pel_error *err);
pel_status pel_gpu_open(int rank, pel_error *err);
size_t pel_gpu_free_bytes(void);

typedef struct pel_gpu_features {
    bool half;             /* Whether tensors can hold halves. */
    bool fused, attention; /* Whether pel_gpu_fused and pel_gpu_attend can run, at the fast precision. */
} pel_gpu_features;

pel_gpu_features pel_gpu_features_of_device(void);

/* NULL if there is no room. Memory may be freed while work that uses it is still queued. */
void *pel_gpu_alloc(size_t bytes);
void pel_gpu_free(void *memory);

/* Host memory that kernels can reach. Freeing it waits for them. */
void *pel_gpu_alloc_shared(size_t bytes);
void pel_gpu_free_shared(void *memory);

/* Either side may be the host's, and the caller must then wait before it touches that side again. */
void pel_gpu_copy(void *out, const void *in, size_t bytes, pel_run *run);
void pel_gpu_wait(pel_run *run);

/* A point in the stream. A NULL fence has been passed; placing one creates it. */
typedef struct pel_fence pel_fence;
void pel_gpu_place_fence(pel_fence **fence, pel_run *run);
void pel_gpu_await_fence(pel_fence *fence, pel_run *run);
void pel_gpu_free_fence(pel_fence *fence);

/* Work that is launched as a whole: a CUDA graph. `enqueue` is first called for real, which is when it may
 * allocate and tune. One thread at a time may record, and only `enqueue` may convolve or multiply. */
typedef struct pel_recording pel_recording;
typedef void pel_enqueue(void *context, pel_run *run);
pel_recording *pel_gpu_record(pel_enqueue *enqueue, void *context, pel_run *run);
void pel_gpu_replay(pel_recording *recording, pel_run *run);
void pel_gpu_free_recording(pel_recording *recording);

#define PEL_DECLARE_KERNEL(name, job_type, threads) \
    void pel_gpu_##name(const job_type *job, size_t items, bool half, pel_run *run);
PEL_KERNELS(PEL_DECLARE_KERNEL)

void pel_gpu_map(const pel_map_launch *job, const pel_sweep *sweep, bool half, pel_run *run);
void pel_gpu_backward(const pel_backward_launch *job, const pel_sweep *sweep, bool half, pel_run *run);
void pel_gpu_fused(const pel_fused_launch *job, pel_run *run);

/* Attention in one kernel, for heads of this many channels. Both tensors have no spare channels. */
enum { PEL_ATTEND_DEPTH = 64 };
void pel_gpu_attend(void *out, const void *qkv, int images, int tokens, int heads, pel_run *run);

/* A bare convolution, with as many zeros on every side. The weights are [output][y][x][input]. */
typedef struct pel_convolution_shape {
    int images, h, w, inputs;
    int out_h, out_w, outputs;
    int size, stride, pad;
    int half;
} pel_convolution_shape;

void pel_gpu_convolve(void *y, const void *x, const void *weights, const pel_convolution_shape *shape,
                      pel_run *run);

/* `count` matrices, stored by rows. */
typedef struct pel_matrices {
    void *data;
    int row_step;
    size_t step; /* From one matrix to the next. */
    bool half, transposed;
} pel_matrices;

/* c = scale a b, for an m x k matrix a and a k x n matrix b, with sums in float. */
void pel_gpu_multiply(pel_matrices c, pel_matrices a, pel_matrices b, int m, int n, int k, int count,
                      float scale, pel_run *run);

/* The real Fourier transform of each channel, not scaled. The inverse destroys the spectrum. */
void pel_gpu_fft(float *spectrum, float *image, pel_shape shape, bool inverse, pel_run *run);

#ifdef __cplusplus
}
#endif
#endif
