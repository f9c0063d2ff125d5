/* A blur that acted on light, y = encode(A decode(x)), for a solve that is linear in the stored values. */
#ifndef PEL_LIKELIHOOD_SRGB_H
#define PEL_LIKELIHOOD_SRGB_H

#include "operators/solver.h"

/* y - encode(optics decode(x)) */
void pel_light_residual(pel_vec out, const pel_linop *optics, pel_vec y, pel_vec x);

/* A new vector like y: how much of each value's residual to pass on, for a blur that reaches so far. */
pel_vec pel_light_damping(pel_vec y, size_t reach);

/* Gives the solver the measurement that a blur of the stored values would have made, were x right. `weights`
 * may have no data. */
void pel_light_linearise(pel_solver *solver, const pel_linop *optics, pel_vec y, pel_vec x, pel_vec damping,
                         pel_vec weights);

#endif
