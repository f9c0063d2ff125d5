/* Faint pictures. A prior knows pictures of ordinary contrast, and loses 2 dB on one that spans a twentieth
 * of the range. */
#ifndef PEL_PRIORS_ADAPTERS_CONTRAST_H
#define PEL_PRIORS_ADAPTERS_CONTRAST_H

#include "priors/prior.h"

/* If the measurement y is faint, a prior that sees it stretched, and a logarithm below 0. Otherwise `inner`,
 * and 0. `known` may have no data. */
const pel_prior *pel_faint_prior(double *log_contrast, const pel_prior *inner, pel_vec y, pel_vec known);

#endif
