/* The few words that let a kernel's body compile both for a GPU and, in the tests, as plain C.
 *
 * A network's tensors hold halves or floats, and move in octets of eight channels. Bodies take `half` as a
 * constant, so each type gets its own code. Plain C has floats only, and warps of one thread. */
#ifndef PEL_CUDA_PORTABLE_H
#define PEL_CUDA_PORTABLE_H

#include "base/scalar.h"

#include <stdbool.h>
#include <stddef.h>

enum { PEL_OCTET = 8 };

#define PEL_UNUSED __attribute__((unused))

/* A loop that is unrolled, which keeps the arrays that it indexes in registers. */
#define PEL_EACH(i, count) \
    PEL_UNROLL for (int i = 0; i < (count); i++) /* NOLINT(bugprone-macro-parentheses) */

#ifdef __CUDACC__
#include <cuda_fp16.h>

#define PEL_BODY static __device__ __forceinline__
#define PEL_UNROLL _Pragma("unroll")
enum { PEL_WARP = 32 };

PEL_BODY void pel_unpack_octet(float *out, uint4 bits)
{
    const unsigned words[] = {bits.x, bits.y, bits.z, bits.w};
    PEL_EACH (i, 4) {
        const float2 pair = __half22float2(*(const __half2 *)&words[i]);
        out[2 * i] = pair.x;
        out[2 * i + 1] = pair.y;
    }
}

PEL_BODY unsigned pel_pack_pair(float low, float high)
{
    const __half2 pair = __floats2half2_rn(low, high);
    return *(const unsigned *)&pair;
}

PEL_BODY uint4 pel_pack_octet(const float *v)
{
    return make_uint4(pel_pack_pair(v[0], v[1]), pel_pack_pair(v[2], v[3]), pel_pack_pair(v[4], v[5]),
                      pel_pack_pair(v[6], v[7]));
}

PEL_BODY void pel_load_octet(float *out, const void *tensor, int at, bool half)
{
    if (half) {
        pel_unpack_octet(out, *(const uint4 *)((const __half *)tensor + at));
        return;
    }
    const float4 *in = (const float4 *)((const float *)tensor + at), a = in[0], b = in[1];
    out[0] = a.x, out[1] = a.y, out[2] = a.z, out[3] = a.w;
    out[4] = b.x, out[5] = b.y, out[6] = b.z, out[7] = b.w;
}

PEL_BODY void pel_store_octet(void *tensor, int at, const float *v, bool half)
{
    if (half) {
        *(uint4 *)((__half *)tensor + at) = pel_pack_octet(v);
        return;
    }
    float4 *out = (float4 *)((float *)tensor + at);
    out[0] = make_float4(v[0], v[1], v[2], v[3]);
    out[1] = make_float4(v[4], v[5], v[6], v[7]);
}

PEL_BODY float pel_load(const void *tensor, size_t at, bool half)
{
    return half ? __half2float(((const __half *)tensor)[at]) : ((const float *)tensor)[at];
}

PEL_BODY void pel_store(void *tensor, size_t at, float value, bool half)
{
    if (half)
        ((__half *)tensor)[at] = __float2half(value);
    else
        ((float *)tensor)[at] = value;
}

PEL_BODY float pel_sigmoid(float v, bool half)
{
    return half ? __fdividef(1, 1 + __expf(-v)) : 1 / (1 + expf(-v));
}

PEL_BODY float pel_inverse_root(float v)
{
    return rsqrtf(v);
}

PEL_BODY double pel_warp_sum(double v)
{
    for (int distance = PEL_WARP / 2; distance; distance /= 2)
        v += __shfl_xor_sync(~0U, v, distance);
    return v;
}

PEL_BODY float pel_warp_max(float v)
{
    for (int distance = PEL_WARP / 2; distance; distance /= 2)
        v = fmaxf(v, __shfl_xor_sync(~0U, v, distance));
    return v;
}

PEL_BODY void pel_atomic_add(double *total, double v)
{
    atomicAdd(total, v);
}

PEL_BODY void pel_atomic_max(int *most, int v)
{
    atomicMax(most, v);
}

/* From Hopper on, a kernel may start before the one ahead of it in the stream has ended, which hides most of
 * the cost of a launch. Until pel_await_predecessor returns it must touch nothing but constants. */
PEL_BODY void pel_admit_successor(void)
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

PEL_BODY void pel_await_predecessor(void)
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

#else

#define PEL_BODY static inline
#define PEL_UNROLL
enum { PEL_WARP = 1 };

PEL_BODY void pel_load_octet(float *out, const void *tensor, int at, PEL_UNUSED bool half)
{
    memcpy(out, (const float *)tensor + at, PEL_OCTET * sizeof *out);
}

PEL_BODY void pel_store_octet(void *tensor, int at, const float *v, PEL_UNUSED bool half)
{
    memcpy((float *)tensor + at, v, PEL_OCTET * sizeof *v);
}

PEL_BODY float pel_load(const void *tensor, size_t at, PEL_UNUSED bool half)
{
    return ((const float *)tensor)[at];
}

PEL_BODY void pel_store(void *tensor, size_t at, float value, PEL_UNUSED bool half)
{
    ((float *)tensor)[at] = value;
}

PEL_BODY float pel_sigmoid(float v, PEL_UNUSED bool half)
{
    return 1 / (1 + expf(-v));
}

PEL_BODY float pel_inverse_root(float v)
{
    return 1 / sqrtf(v);
}

PEL_BODY double pel_warp_sum(double v)
{
    return v;
}

PEL_BODY float pel_warp_max(float v)
{
    return v;
}

PEL_BODY void pel_atomic_add(double *total, double v)
{
    *total += v;
}

PEL_BODY void pel_atomic_max(int *most, int v)
{
    *most = v > *most ? v : *most;
}

#endif
#endif
