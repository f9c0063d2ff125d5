/* The noise that rounding alone has put into a picture. */
#ifndef PEL_ESTIMATE_ROUNDING_H
#define PEL_ESTIMATE_ROUNDING_H

#include "job/job.h"

/* Its standard deviation in the plan's y, and never below PEL_LEAST_NOISE. The step is read from the values,
 * since 8 bits stay 8 bits when they are stored as floats or as 16. */
double pel_rounding_noise(pel_job *job);

#endif
