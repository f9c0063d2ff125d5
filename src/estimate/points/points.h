/* Stars and beads are fitted, rather than left to the prior. */
#ifndef PEL_ESTIMATE_POINTS_POINTS_H
#define PEL_ESTIMATE_POINTS_POINTS_H

#include "estimate/points/field.h"
#include "job/job.h"

/* Whether the file or the values show the picture to be an instrument's, in proportion to light. */
bool pel_is_measurement(const pel_job *job);

/* Whether the fast preset is to deblur such a picture. */
bool pel_deblurs_measurement(const pel_job *job);

/* If so, moves its points of light from the plan's y, which is still in
 * proportion to light, to the plan's `points`. If they show the kernel to be inexact, sets the plan's misfit,
 * and raises sigma by it. */
void pel_separate_points(pel_job *job, pel_variance_line noise);

#endif
