/* The baselines' element-wise operations (see all_formulas.h). */
#ifndef PEL_SAMPLERS_FORMULAS_H
#define PEL_SAMPLERS_FORMULAS_H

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

/* In both, a mode has the data V^T A^T y, a squared singular value `gain`, and a standard Gaussian draw. */

/* DDRM's state at level tau: the data once they are less noisy than that, and until then the estimate. */
PEL_INLINE float pel_ddrm_mode(float data, float estimate, float gain, float draw, float tau, float sigma,
                               float eta)
{
    return gain * tau * tau > sigma * sigma
               ? data / gain + sqrtf(fabsf(tau * tau - sigma * sigma / gain)) * draw
               : estimate + sqrtf(1 - eta * eta) * tau * (data - gain * estimate) / (sqrtf(gain) * sigma) +
                     eta * tau * draw;
}

/* What DAPS's Langevin chain adds to the estimate, beyond the noise `unseen` of a mode that A does not see.
 * Each step goes the shares `rate` to the data and `pull` to the estimate, and adds noise of that variance.
 */
PEL_INLINE float pel_daps_mode(float data, float estimate, float gain, float draw, float rate, float pull,
                               float variance, float unseen)
{
    const float decay = rate * gain + pull;
    return rate * pel_daps_series(decay) * (data - gain * estimate) +
           (sqrtf(variance * pel_daps_series(decay * (2 - rate * gain - pull))) - unseen) * draw;
}

/* clang-format off */
#define PEL_SAMPLER_FORMULAS(X) \
    X(TIMES_EXP, a * pel_expf(p * b + q)) \
    X(CLAMP_GRADIENT, fabsf(b) <= p ? a : 0.F) \
    X(ADAM_SQUARES, p * a + q * b * b) \
    X(ADAM_STEP, a - p * b / (sqrtf(q * c) + 1e-8F)) \
    X(LOG_SD_GRADIENT, a * b - 1 + p * pel_expf(2 * c)) \
    X(DDRM_MODE, pel_ddrm_mode(a, b, c, d, p, q, r)) \
    X(DAPS_MODE, pel_daps_mode(a, b, c, d, p, q, r, s)) \
    /* The end of the list. */
/* clang-format on */

#endif
