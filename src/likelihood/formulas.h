/* The likelihoods' element-wise operations (see all_formulas.h). */
#ifndef PEL_LIKELIHOOD_FORMULAS_H
#define PEL_LIKELIHOOD_FORMULAS_H

#include "base/scalar.h"

/* clang-format off */
#define PEL_LIKELIHOOD_FORMULAS(X) \
    /* Richardson-Lucy with clipping, and the weight of a value whose error is p a times the noise. */ \
    X(CLIPPED_MISFIT, c > p && b > a ? 0.F : a / (b > 1e-3F ? b : 1e-3F) - 1) \
    X(GROW, a * (1 + b > p ? 1 + b : p)) \
    X(EXTRAPOLATE, a * pel_expf(p * pel_logf((a + 1e-4F) / (b + 1e-4F)))) \
    X(WIENER_SHARE, a > p ? 1 - p / a : 0.F) \
    X(TRUST, 1 / sqrtf(1 + p * a * p * a)) \
    /* Between a count U and x = 2 sqrt(U) - 1, with the sign kept, and U at least p (photon.c). */ \
    X(COUNT_TO_ROOT, 2 * copysignf(sqrtf(fabsf(p * a)), a) - 1) \
    X(ROOT_TO_COUNT, pel_clampf(0.25F * (a + 1) * fabsf(a + 1), p, INFINITY)) \
    X(COUNT_MISFIT, (0.25F * (a + 1) * fabsf(a + 1) - b) / sqrtf(b)) \
    X(INVERSE_ROOT, 1 / sqrtf(a)) \
    /* Richardson-Lucy over a background p, with a penalty on roughness (samplers/smooth_lucy.c). */ \
    X(LOOK_AHEAD, pel_clampf(a + (c * (a - b) < 0 ? s * p : p) * (a - b), q * a, INFINITY) + r) \
    X(LIGHT_MISFIT, c * (a / (pel_clampf(b, 0, INFINITY) + p) - 1)) \
    X(LIGHT_SHARE, c * (pel_clampf(b, 0, INFINITY) + q) / (pel_clampf(b, 0, INFINITY) + q + p)) \
    X(CUBIC_RELIEF, (1 + r * s / (b + s)) / (1 + p * (a / (b + q)) * (a / (b + q)) * (a / (b + q)))) \
    X(EVEN_ROOT, 2 * a / (sqrtf(a + p) + sqrtf(p))) \
    X(OVER_ROOT, a + b / (0.5F * c + p)) \
    X(DAMPED_GROWTH, a * pel_clampf(1 + s * b * (a + p) / (c * (a + p) + d * a), q, r)) \
    /* Between stored sRGB values on [-1, 1] and light on [0, 1]. */ \
    X(DECODE, pel_srgb_decode(0.5F * a + 0.5F)) \
    X(DECODE_SLOPE, 25 * (pel_srgb_decode(0.5F * a + 0.51F) - pel_srgb_decode(0.5F * a + 0.49F))) \
    X(ENCODE, 2 * pel_srgb_encode(a) - 1) \
    /* The end of the list. */
/* clang-format on */

#endif
