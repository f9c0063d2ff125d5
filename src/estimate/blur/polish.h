/* The last stage, in which the prior makes the sharp estimate. */
#ifndef PEL_ESTIMATE_BLUR_POLISH_H
#define PEL_ESTIMATE_BLUR_POLISH_H

#include "estimate/blur/view.h"
#include "priors/prior.h"

/* A better kernel, from one that is about right. */
pel_vec pel_polish_kernel(const pel_photo *photo, pel_vec kernel, const pel_prior *prior, size_t most);

#endif
