/* Refusing a job that is too large, before it starts. */
#ifndef PEL_JOB_MEMORY_NEED_H
#define PEL_JOB_MEMORY_NEED_H

#include "job/job.h"

/* Fails the job, saying what would fit, unless there is memory for it. A simulation has no prior. */
void pel_job_reserve(pel_job *job, const pel_prior *prior, bool weighted);

/* What `weighted` adds: for a blurred picture that turns out to have clipped lamps or photon noise. Few have,
 * so it is only asked for then. */
double pel_weighted_memory(const pel_image *y, const pel_options *options);

#endif
