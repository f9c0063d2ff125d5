/* The blur of a job. */
#ifndef PEL_ESTIMATE_BLUR_SETTLE_H
#define PEL_ESTIMATE_BLUR_SETTLE_H

#include "estimate/blur/search.h"
#include "job/job.h"

/* Whether the blur is still to be found. */
bool pel_blur_is_open(const pel_blur *blur);

/* Sets the plan's kernel and the result's, after a search if the problem's blur is open. That then becomes a
 * shape, the result's kernel, or none. `sigma` is about the white noise in the plan's y. */
pel_blur_outcome pel_settle_blur(pel_job *job, const pel_prior *prior, double sigma);

#endif
