/* The element-wise operations of priors (see all_formulas.h). */
#ifndef PEL_PRIORS_FORMULAS_H
#define PEL_PRIORS_FORMULAS_H

#include "base/scalar.h"

/* What three segments of a noise curve, from knot `first` on, add at a position counted in knots. */
PEL_INLINE float pel_three_segments(float position, float first, float rise0, float rise1, float rise2)
{
    const float t = position - first;
    return rise0 * pel_clampf(t, 0, 1) + rise1 * pel_clampf(t - 1, 0, 1) + rise2 * pel_clampf(t - 2, 0, 1);
}

/* clang-format off */
#define PEL_PRIOR_FORMULAS(X) \
    X(ADD_SEGMENTS, a + pel_three_segments(6 * sqrtf(pel_clampf(0.5F * b + 0.5F, 0, 1)), p, q, r, s)) \
    X(ASINH, pel_asinhf(p * a + q)) \
    X(SINH, 0.5F * (pel_expf(a) - pel_expf(-a))) \
    X(EXCESS, a - pel_clampf(a, p, q)) \
    /* The end of the list. */
/* clang-format on */

#endif
