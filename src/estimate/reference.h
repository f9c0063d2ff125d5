/* The frames of a series take their range and their noise from one of them, so that they can be compared. */
#ifndef PEL_ESTIMATE_REFERENCE_H
#define PEL_ESTIMATE_REFERENCE_H

#include "estimate/noise.h"

/* If the problem has a reference and leaves the range open, settles that. Call it before the import. */
void pel_take_reference_range(pel_job *job);

/* The noise of the reference if there is one, and otherwise of the plan's y. */
pel_noise pel_reference_noise(pel_job *job);

#endif
