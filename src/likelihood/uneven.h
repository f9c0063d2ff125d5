/* Noise that differs among the values that a caller's operator measures. */
#ifndef PEL_LIKELIHOOD_UNEVEN_H
#define PEL_LIKELIHOOD_UNEVEN_H

#include "likelihood/likelihood.h"

/* Weights a linear likelihood by its plan's `variance`. With a gain of photons, the weights follow the
 * estimate. */
void pel_weigh_by_variance(pel_likelihood *l, pel_run *run);

#endif
