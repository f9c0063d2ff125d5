/* Masks. */
#ifndef PEL_JOB_MASK_H
#define PEL_JOB_MASK_H

#include "job/job.h"

/* Sets the plan's `known` from the problem's mask, if it has one. The mask must be `width` x `height`, and
 * `part` of it is taken. */
void pel_job_take_mask(pel_job *job, size_t width, size_t height, pel_rect part);

/* Gives the missing pixels of the job's `alpha` the opacity of their surroundings, so that a fill shows. */
void pel_job_cover_holes(pel_job *job);

#endif
