/* Where a camera's motion lies (see operators/turn.h), as support.h has it for a kernel. */
#ifndef PEL_ESTIMATE_BLUR_MOTION_H
#define PEL_ESTIMATE_BLUR_MOTION_H

#include "base/vec.h"

/* Drops the poses below `faint` times the longest. The rest sums to 1. */
void pel_prune_motion(pel_vec motion, double faint);

/* A new motion, `factor` times as large, whose mean pose is the middle one. It has room for so many more
 * shifts and rolls on each side, and reaches `most` pixels at the most. A kernel is a motion without roll. */
pel_vec pel_resize_motion(pel_vec motion, double factor, size_t shifts, size_t rolls, size_t most);

/* A new motion that also spends a little time in the poses beside these. */
pel_vec pel_loosened_motion(pel_vec motion);

#endif
