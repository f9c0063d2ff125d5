/* Refusing a job that is too large, before it starts. */
#ifndef PEL_RESTORE_MEMORY_NEED_H
#define PEL_RESTORE_MEMORY_NEED_H

#include "job/job.h"

/* Fails the job, saying what would fit, unless there is memory for a plan of its kind. A simulation has no
 * prior. */
void pel_job_reserve(pel_job *job, const pel_prior *prior);

/* pel_restore_memory, for a picture that turns out to be of this kind. */
double pel_planned_memory(const pel_image *y, const pel_prior *prior, const pel_options *options,
                          pel_likelihood_kind kind);

#endif
