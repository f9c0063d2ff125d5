/* Scalar functions without branches or library calls, so that loops over them vectorise. CUDA compiles them
 * too. */
#ifndef PEL_BASE_SCALAR_H
#define PEL_BASE_SCALAR_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define PEL_INLINE static __host__ __device__ __forceinline__
#else
#define PEL_INLINE static inline __attribute__((always_inline))
#endif

/* NaN stays NaN, so that a failure is not clamped out of sight. */
PEL_INLINE float pel_clampf(float x, float low, float high)
{
    return x < low ? low : x > high ? high : x;
}

/* For normal x > 0. With x = m 2^e and s = (m - 1) / (m + 1), ln x = e ln 2 + 2 atanh s. */
PEL_INLINE float pel_logf(float x)
{
    int32_t bits;
    memcpy(&bits, &x, sizeof bits);
    const int32_t e = (bits - 0x3f3504f3) >> 23; /* Puts m between sqrt(1/2) and sqrt(2). */
    bits -= e * (1 << 23);
    float m;
    memcpy(&m, &bits, sizeof m);
    const float s = (m - 1) / (m + 1), s2 = s * s;
    return (float)e * 0.693147181F + 2 * s * (1 + s2 * (1.F / 3 + s2 * (1.F / 5 + s2 * (1.F / 7 + s2 / 9))));
}

/* e^x = 2^k e^f with |f| <= ln(2) / 2. It saturates near the ends of the float range. */
PEL_INLINE float pel_expf(float x)
{
    x = pel_clampf(x, -87, 88);
    const float k = (x * 1.44269504F + 12582912.F) - 12582912.F; /* Rounds to a whole number. */
    const float f = (x - k * 0.693359375F) + k * 2.12194440e-4F;
    const int32_t bits = ((int32_t)k + 127) * (1 << 23);
    float power;
    memcpy(&power, &bits, sizeof power);
    return power * (1 + f * (1 + f * (0.5F + f * (1.F / 6 + f * (1.F / 24 + f * (1.F / 120 + f / 720))))));
}

PEL_INLINE float pel_asinhf(float x)
{
    const float size = pel_clampf(fabsf(x), 0, 1e18F);
    return copysignf(pel_logf(size + sqrtf(size * size + 1)), x);
}

/* The sRGB curve (IEC 61966-2-1), continued below 0 and above 1. */
PEL_INLINE float pel_srgb_decode(float v)
{
    return v <= 0.04045F ? v / 12.92F : pel_expf(2.4F * pel_logf((v + 0.055F) / 1.055F));
}

PEL_INLINE float pel_srgb_encode(float light)
{
    return light <= 0.0031308F ? 12.92F * light : 1.055F * pel_expf(pel_logf(light) / 2.4F) - 0.055F;
}

#endif
