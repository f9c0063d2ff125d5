/* The scale of a problem with the caller's operator. */
#ifndef PEL_ESTIMATE_OWN_OPERATOR_H
#define PEL_ESTIMATE_OWN_OPERATOR_H

#include "job/job.h"

/* Gives the plan its operator and y, on the run's back end, and settles the range and the noise. */
void pel_assess_own_operator(pel_job *job);

#endif
