/* A mixture of Gaussians over whole images. Its denoiser has a closed form, so it tests samplers without a
 * network. */
#ifndef PEL_PRIORS_MIXTURE_H
#define PEL_PRIORS_MIXTURE_H

#include "priors/prior.h"

/* Equal parts of N(mean, variance I), one for each image of the batch `means`, which is borrowed. The prior
 * lives in the scratch memory of their run, on their back end. NULL if the run fails. */
const pel_prior *pel_mixture_prior(pel_vec means, double variance);

#endif
