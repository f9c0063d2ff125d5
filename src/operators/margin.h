/* The solve for a blur with an unknown boundary: an operator whose `cut` is set. */
#ifndef PEL_OPERATORS_MARGIN_H
#define PEL_OPERATORS_MARGIN_H

#include "operators/solver.h"

/* Its `start` is the blurred scene outside the frame, on the host. */
extern const pel_own_solve pel_margin_solve;

#endif
