/* The kernel step: non-negative least squares against the edges of a sharp estimate. */
#ifndef PEL_ESTIMATE_BLUR_KERNEL_FIT_H
#define PEL_ESTIMATE_BLUR_KERNEL_FIT_H

#include "base/vec.h"

/* The cost of a kernel, k^T A k - 2 b^T k. A is a convolution, so it is applied on a grid of only twice the
 * kernel's size. */
typedef struct pel_kernel_cost {
    pel_vec grid, modes; /* Scratch. */
    pel_vec gain;        /* A, as a multiplier of the grid's spectrum. */
    pel_vec b;
    double steepest; /* The largest gain. */
} pel_kernel_cost;

/* That of |k * edges - grad y|^2 + ridge |edges|^2 |k|^2, plus a price on roughness that grows with the noise
 * in y, for kernels like this one. Each frequency of the first term counts by `weight`, if that has data. */
pel_kernel_cost pel_kernel_cost_of(pel_vec kernel, pel_vec edges, pel_vec y, pel_vec weight, double ridge,
                                   double noise);

/* Moves the kernel towards the k >= 0 that costs least. */
void pel_fit_kernel(pel_vec kernel, const pel_kernel_cost *cost);

/* out = A kernel. `out` may be `kernel`. */
void pel_kernel_curvature(pel_vec out, const pel_kernel_cost *cost, pel_vec kernel);

/* Takes v >= 0 so many steps down a cost, given its plain step: next = v - gradient / (the greatest
 * curvature). */
typedef void pel_descent_step(pel_vec next, pel_vec v, const void *context);
void pel_descend(pel_vec v, int steps, pel_descent_step *downhill, const void *context);

#endif
