/* What a blurred picture would have held where it is clipped: in a blown sky, a window, or on white paper. */
#ifndef PEL_ESTIMATE_OVEREXPOSURE_H
#define PEL_ESTIMATE_OVEREXPOSURE_H

#include "likelihood/plan.h"

/* Raises the clipped patches of a settled plan's y to their likeliest values. The plan has a kernel and no
 * scale. */
void pel_unclip(pel_plan *plan);

#endif
