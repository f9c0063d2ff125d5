/* Every element-wise operation, written once for all back ends. A formula takes the elements a, b, c, d and
 * the constants p, q, r, s, all floats. */
#ifndef PEL_BASE_FORMULAS_H
#define PEL_BASE_FORMULAS_H

#include "base/scalar.h"

enum { PEL_DAPS_STEPS = 100 };

/* The sum of (1 - u)^j for j < PEL_DAPS_STEPS. Doubling the number of terms, g <- g (2 - u g), keeps its
 * digits where u is far below the precision of 1 - u. */
PEL_INLINE float pel_daps_series(float u)
{
    float g = 1;
    for (int bit = 5; bit >= 0; bit--) {
        g *= 2 - u * g;
        g = PEL_DAPS_STEPS >> bit & 1 ? 1 + (1 - u) * g : g;
    }
    return g;
}

/* clang-format off */
#define PEL_FORMULAS(X) \
    X(FILL, p) \
    X(AFFINE, p * a + q) \
    X(RESCALE, (a - p) * q) \
    X(SUM2, p * a + q * b) \
    X(SUM3, p * a + q * b + r * c) \
    X(SUM4, p * a + q * b + r * c + s * d) \
    X(PRODUCT, a * b) \
    X(ADD_PRODUCT, a + b * c) \
    X(QUOTIENT, a / (p * b + q)) \
    X(ROOT, sqrtf(a)) \
    X(CLAMP, pel_clampf(a, p, q)) \
    X(ROUND, rintf(pel_clampf(a, p, q))) \
    X(MAXIMUM, a > b ? a : b) \
    X(BLEND, a + b * (p - a)) \
    X(MIX, a + c * (b - a)) \
    X(ABOVE, a > p ? 1.F : 0.F) \
    X(SELECT, a > p ? b : c) \
    /* The solve in one mode (operators/solver.c). */ \
    X(MODE_STEP, c > r ? p * (a - c * b) / (q + p * c) : 0.F) \
    /* Richardson-Lucy with clipping, and the weight of a value whose error is p a times the noise (likelihood/clipped.c). */ \
    X(CLIPPED_MISFIT, c > p && b > a ? 0.F : a / (b > 1e-3F ? b : 1e-3F) - 1) \
    X(GROW, a * (b > -0.9F ? 1 + b : 0.1F)) \
    X(EXTRAPOLATE, a * pel_expf(p * pel_logf((a + 1e-4F) / (b + 1e-4F)))) \
    X(TRUST, 1 / sqrtf(1 + p * a * p * a)) \
    /* Between a count U and x = 2 sqrt(U) - 1, with the sign kept, and U at least p (likelihood/photon.c). */ \
    X(COUNT_TO_ROOT, 2 * copysignf(sqrtf(fabsf(p * a)), a) - 1) \
    X(ROOT_TO_COUNT, pel_clampf(0.25F * (a + 1) * fabsf(a + 1), p, INFINITY)) \
    X(COUNT_MISFIT, (0.25F * (a + 1) * fabsf(a + 1) - b) / sqrtf(b)) \
    X(INVERSE_ROOT, 1 / sqrtf(a)) \
    /* Between stored sRGB values on [-1, 1] and light on [0, 1]. */ \
    X(DECODE, pel_srgb_decode(0.5F * a + 0.5F)) \
    X(DECODE_SLOPE, 25 * (pel_srgb_decode(0.5F * a + 0.51F) - pel_srgb_decode(0.5F * a + 0.49F))) \
    X(ENCODE, 2 * pel_srgb_encode(a) - 1) \
    X(LIGHT_DIFFERENCE, pel_srgb_decode(0.5F * a + 0.5F) - pel_srgb_decode(0.5F * (a - b) + 0.5F)) \
    /* For the baselines (samplers/baseline.h). */ \
    X(TIMES_EXP, a * pel_expf(p * b + q)) \
    X(CLAMP_GRADIENT, fabsf(b) <= p ? a : 0.F) \
    X(ADAM_SQUARES, p * a + q * b * b) \
    X(ADAM_STEP, a - p * b / (sqrtf(q * c) + 1e-8F)) \
    X(LOG_SD_GRADIENT, a * b - 1 + p * pel_expf(2 * c)) \
    /* One mode, from a = V^T A^T y, the estimate b, the squared singular value c and a Gaussian draw d. */ \
    X(DDRM_MODE, c * p * p > q * q ? a / c + sqrtf(fabsf(p * p - q * q / c)) * d \
                                   : b + sqrtf(1 - r * r) * p * (a - c * b) / (sqrtf(c) * q) + r * p * d) \
    X(DAPS_MODE, p * pel_daps_series(p * c + q) * (a - c * b) + \
                 (sqrtf(r * pel_daps_series((p * c + q) * (2 - p * c - q))) - s) * d) \
    /* For error bars (uncertainty/bounds.h). */ \
    X(SIGN, a < 0 ? -p : p) \
    X(ADD_DISTANCE, a + p * fabsf(b - q * c)) \
    X(LOGARITHM, pel_logf(a + p)) \
    X(BOUND, b > q ? a + p * (b - q) : a) \
    /* The end of the list. */
/* clang-format on */

#define PEL_FORMULA_NAME(name, expression) PEL_##name,
typedef enum pel_formula { PEL_FORMULAS(PEL_FORMULA_NAME) PEL_FORMULA_COUNT } pel_formula;

#endif
