/* The ideal posterior SDE, which the paper's sampler stands in for:
 *     dz = (1 + zeta) tau^2 grad ln p_tau(z | y) d(lambda) + sqrt(2 zeta) tau dW. */
#ifndef PEL_TESTS_IDEAL_H
#define PEL_TESTS_IDEAL_H

#include "samplers/imex.h"

/* Moves z from the first of imex->levels to the last, at imex->zeta. The denoiser of p->prior must already be
 * conditional on the measurement, as that of pel_mixture_posterior is. */
void pel_ideal_descend(pel_vec z, pel_posterior *p, const pel_imex *imex);

#endif
