/* Differences and filters on a view's periodic canvas. Vectors are on the host. */
#ifndef PEL_ESTIMATE_BLUR_CANVAS_H
#define PEL_ESTIMATE_BLUR_CANVAS_H

#include "base/vec.h"

/* A length from `least` up that is a power of two times 4, 5, 6 or 7. So few lengths share their plans, and
 * their scratch memory. */
size_t pel_quick_side(size_t least);

/* New vectors that suit a plane: its spectrum, and its two differences. */
pel_vec pel_spectrum_for(pel_vec plane);
pel_vec pel_gradient_for(pel_vec plane);

/* g = grad x, by forward differences across and down; and x = grad^T g. */
void pel_gradient(pel_vec g, pel_vec x);
void pel_gradient_adjoint(pel_vec x, pel_vec g);

/* Sets the gradients whose length is at most `least` to zero. */
void pel_keep_edges(pel_vec g, double least);

/* grad^T grad, as a new multiplier of the plane's spectrum. */
pel_vec pel_gradient_gain(pel_vec plane);

/* Multiplies the plane's spectrum by a transfer function. `out` may be `in`. */
void pel_apply_transfer(pel_vec out, pel_vec in, pel_vec transfer);

#endif
