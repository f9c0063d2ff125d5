/* The user's one dial. */
#ifndef PEL_JOB_STRENGTH_H
#define PEL_JOB_STRENGTH_H

#include "job/job.h"

/* In place, on a restored frame on [-1, 1]. Below a strength of 1 it is mixed with the input. Above, it gets
 * more of the detail that the blur or the scale had taken. */
void pel_apply_strength(pel_job *job, pel_vec frame);

#endif
