/* Refusing a job that is too large, before it starts. */
#ifndef PEL_RESTORE_FOOTPRINT_H
#define PEL_RESTORE_FOOTPRINT_H

#include "restore/job.h"

/* Fails the job, saying what would fit, unless there is memory for it. A simulation has no prior. */
void pel_job_reserve(pel_job *job, const pel_prior *prior, bool weighted);

/* What `weighted` adds: for a blurred picture that turns out to have clipped lamps or photon noise. Few have,
 * so it is only asked for then. */
double pel_weighted_memory(const pel_image *y, const pel_options *options);

#endif
