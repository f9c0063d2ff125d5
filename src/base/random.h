/* Random numbers from a counter: Philox 4x32 (Salmon et al. 2011), keyed by seed, draw and element, so that
 * no order of work can change them. CUDA compiles this too. */
#ifndef PEL_BASE_RANDOM_H
#define PEL_BASE_RANDOM_H

#include "base/scalar.h"

#include <Random123/philox.h>

PEL_INLINE philox4x32_ctr_t pel_random_bits(uint64_t seed, uint64_t draw, uint32_t item, uint32_t group)
{
    const philox4x32_ctr_t counter = {{group, item, (uint32_t)draw, (uint32_t)(draw >> 32)}};
    const philox4x32_key_t key = {{(uint32_t)seed, (uint32_t)(seed >> 32)}};
    return philox4x32(counter, key);
}

/* Two standard Gaussians by the Box-Muller transform. */
PEL_INLINE void pel_gaussian_pair(float *out, uint32_t radius_bits, uint32_t angle_bits)
{
    const float u = ((float)(int32_t)(radius_bits >> 1) + 0.5F) * 4.65661287e-10F; /* In (0, 1]. */
    const float radius = sqrtf(-2 * pel_logf(u));
    /* Half the angle is within pi / 2, where Taylor series are short. */
    const float h = (float)(int32_t)angle_bits * 7.31459040e-10F, h2 = h * h;
    const float sine = h * (1 - h2 / 6 * (1 - h2 / 20 * (1 - h2 / 42 * (1 - h2 / 72 * (1 - h2 / 110)))));
    const float cosine = 1 - h2 / 2 * (1 - h2 / 12 * (1 - h2 / 30 * (1 - h2 / 56 * (1 - h2 / 90))));
    out[0] = radius * (1 - 2 * sine * sine);
    out[1] = radius * 2 * sine * cosine;
}

/* Elements 4 group to 4 group + 3 of image `item` in a standard Gaussian draw. */
PEL_INLINE void pel_gaussian_group(float out[4], uint64_t seed, uint64_t draw, uint32_t item, uint32_t group)
{
    const philox4x32_ctr_t bits = pel_random_bits(seed, draw, item, group);
    pel_gaussian_pair(out, bits.v[0], bits.v[1]);
    pel_gaussian_pair(out + 2, bits.v[2], bits.v[3]);
}

/* A stream of scalars, for simulations on the host. */
typedef struct pel_stream {
    uint64_t seed, draw, used;
} pel_stream;

/* In (0, 1). */
PEL_INLINE double pel_uniform(pel_stream *stream)
{
    const uint64_t i = stream->used++;
    return (pel_random_bits(stream->seed, stream->draw, (uint32_t)(i >> 32), (uint32_t)i).v[0] + 0.5) /
           4294967296.;
}

#endif
