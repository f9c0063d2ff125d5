/* Filling a few small holes in a large picture. Without noise the solve puts every measured pixel back, so
 * the prior is only needed around the holes. */
#ifndef PEL_PRIORS_ADAPTERS_PATCHES_H
#define PEL_PRIORS_ADAPTERS_PATCHES_H

#include "priors/prior.h"

/* A prior for one image that denoises patches around the zeros of `known`, a host vector, and passes the rest
 * through. It is `inner` itself where that is less work, or if the run fails. */
const pel_prior *pel_patched_prior(const pel_prior *inner, pel_vec known);

#endif
