/* Every element-wise operation, written once for all back ends. A formula takes the elements a, b, c, d and
 * the constants p, q, r, s, all floats. */
#ifndef PEL_BASE_FORMULAS_H
#define PEL_BASE_FORMULAS_H

#include "base/scalar.h"

/* clang-format off */
#define PEL_FORMULAS(X) \
    X(FILL, p) \
    X(AFFINE, p * a + q) \
    X(SUM2, p * a + q * b) \
    X(SUM3, p * a + q * b + r * c) \
    X(SUM4, p * a + q * b + r * c + s * d) \
    X(PRODUCT, a * b) \
    X(QUOTIENT, a / (p * b + q)) \
    X(ROOT, sqrtf(a)) \
    X(CLAMP, pel_clampf(a, p, q)) \
    X(ABOVE, a > p ? 1.F : 0.F) \
    X(SELECT, a > p ? b : c) \
    /* The solve in one mode (operators/solver.c). */ \
    X(MODE_STEP, c > r ? p * (a - c * b) / (q + p * c) : 0.F) \
    /* Between stored sRGB values on [-1, 1] and light on [0, 1]. */ \
    X(DECODE, pel_srgb_decode(0.5F * a + 0.5F)) \
    X(ENCODE, 2 * pel_srgb_encode(a) - 1) \
    /* The end of the list. */
/* clang-format on */

#define PEL_FORMULA_NAME(name, expression) PEL_##name,
typedef enum pel_formula { PEL_FORMULAS(PEL_FORMULA_NAME) PEL_FORMULA_COUNT } pel_formula;

#endif
