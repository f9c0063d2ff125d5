/* The element-wise operations of general use. all_formulas.h says what a formula is. */
#ifndef PEL_BASE_FORMULAS_H
#define PEL_BASE_FORMULAS_H

#include "base/scalar.h"

/* clang-format off */
#define PEL_BASE_FORMULAS(X) \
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
    X(TIMES_ROOT, q * b * sqrtf(a + p)) \
    X(TIMES_INVERSE_ROOT, q * b / sqrtf(a + p)) \
    X(CLAMP, pel_clampf(a, p, q)) \
    X(ROUND, rintf(pel_clampf(a, p, q))) \
    X(MAXIMUM, a > b ? a : b) \
    X(BLEND, a + b * (p - a)) \
    X(MIX, a + c * (b - a)) \
    X(ABOVE, a > p ? 1.F : 0.F) \
    X(SELECT, a > p ? b : c) \
    /* The solve in one mode (operators/solver.c). */ \
    X(MODE_STEP, c > r ? p * (a - c * b) / (q + p * c) : 0.F) \
    /* For error bars. */ \
    X(SIGN, a < 0 ? -p : p) \
    X(ADD_DISTANCE, a + p * fabsf(b - q * c)) \
    X(LOGARITHM, pel_logf(a + p)) \
    X(BOUND, b > q ? a + p * (b - q) : a) \
    /* The end of the list. */
/* clang-format on */

#endif
