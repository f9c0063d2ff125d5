/* A prior of flat pictures, on volumes. */
#ifndef PEL_PRIORS_ADAPTERS_SLICES_H
#define PEL_PRIORS_ADAPTERS_SLICES_H

#include "priors/prior.h"

/* The mean of what it makes of the slices across z, across y and across x. It has no gradient. */
const pel_prior *pel_sliced_prior(pel_run *run, const pel_prior *inner);

#endif
