/* A mixture of Gaussians over whole images. Its denoiser has a closed form, and so has its posterior's, so it
 * tests samplers without a network. */
#ifndef PEL_TESTS_MIXTURE_H
#define PEL_TESTS_MIXTURE_H

#include "operators/solver.h"
#include "priors/prior.h"

/* Equal parts of N(mean, variance I), one for each image of the batch `means`, which is borrowed. With one
 * image it is a Gaussian. The prior lives in the scratch memory of their run, on their back end. NULL if the
 * run fails. */
const pel_prior *pel_mixture_prior(pel_vec means, double variance);

/* That mixture given the solver's measurement, which must have noise: its denoiser is E[x | z, y], and so its
 * score is the exact conditional one. It serves only the solver's run, and has no gradient. */
const pel_prior *pel_mixture_posterior(pel_vec means, double variance, pel_solver *solver);

#endif
