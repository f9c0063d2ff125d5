/* Faint pictures. A prior knows pictures of ordinary contrast, and loses 2 dB on one that spans a twentieth
 * of the range. */
#ifndef PEL_PRIORS_ADAPTERS_CONTRAST_H
#define PEL_PRIORS_ADAPTERS_CONTRAST_H

#include "samplers/posterior.h"

/* If the measurement y is faint, gives the posterior a prior that sees it stretched, and the matching
 * contrast. `known` may have no data. */
void pel_adapt_to_contrast(pel_posterior *p, pel_vec y, pel_vec known);

#endif
