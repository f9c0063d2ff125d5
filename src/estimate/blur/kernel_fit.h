/* The kernel step: non-negative least squares against the edges of a sharp estimate. */
#ifndef PEL_ESTIMATE_BLUR_KERNEL_FIT_H
#define PEL_ESTIMATE_BLUR_KERNEL_FIT_H

#include "base/vec.h"

/* Moves the kernel towards the k >= 0 with the least |k * edges - grad y|^2 + ridge |edges|^2 |k|^2, plus a
 * price on roughness that grows with the noise in y. Each frequency of the first term counts by `weight`, if
 * that has data. */
void pel_fit_kernel(pel_vec kernel, pel_vec edges, pel_vec y, pel_vec weight, double ridge, double noise);

#endif
