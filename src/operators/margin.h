/* The solve for a blur with an unknown boundary: an operator whose `cut` is set. */
#ifndef PEL_OPERATORS_MARGIN_H
#define PEL_OPERATORS_MARGIN_H

#include "operators/solver.h"

/* Whether this solve is the faster one for the operator and the noise. */
bool pel_margin_suits(const pel_linop *a, double sigma);

/* What `solver->start` is for this solve: the blurred scene outside the frame, on the host. */
pel_vec pel_margin_new(const pel_solver *solver);

/* Sets it to that of the scenes x. */
void pel_margin_start(const pel_solver *solver, pel_vec x);

/* z = argmin |A z - y|^2 + lambda |z - r|^2. z may be r. */
void pel_margin_solve(pel_solver *solver, pel_vec z, pel_vec r, double lambda);

#endif
