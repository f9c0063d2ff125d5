/* Masks, and a first guess at what they hide. */
#ifndef PEL_JOB_MASK_H
#define PEL_JOB_MASK_H

#include "job/job.h"

/* Sets the job's `known` from the problem's mask, if it has one. The mask must be `width` x `height`, and
 * `part` of it is taken. */
void pel_job_take_mask(pel_job *job, size_t width, size_t height, pel_rect part);

/* Continues x smoothly into the pixels where `known` is 0. */
void pel_fill_holes(pel_vec x, pel_vec known);

#endif
