/* A variance that the caller states for each value. */
#ifndef PEL_ESTIMATE_VARIANCE_H
#define PEL_ESTIMATE_VARIANCE_H

#include "job/job.h"

/* If the problem has one, turns it into a stated noise level or stated photon settings, and into the plan's
 * weights. Values without a usable variance become missing. For a caller's operator, it or the photon
 * settings become the plan's `variance`. Call it once the plan has its y. */
void pel_take_variance(pel_job *job);

#endif
