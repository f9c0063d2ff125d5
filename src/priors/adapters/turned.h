/* A prior that sees the image mirrored and shifted, so that it makes other errors. */
#ifndef PEL_PRIORS_ADAPTERS_TURNED_H
#define PEL_PRIORS_ADAPTERS_TURNED_H

#include "priors/prior.h"

/* Each pass has its own view. It is `inner` itself for pass 0, or if the run fails. */
const pel_prior *pel_turned_prior(pel_run *run, const pel_prior *inner, size_t pass);

#endif
