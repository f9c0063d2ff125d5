/* Whether a result explains its measurement. */
#ifndef PEL_RESTORE_VERDICT_H
#define PEL_RESTORE_VERDICT_H

#include "restore/job.h"

/* Sets the result's verdict and advice. `residual` is y - A x, weighted so that its noise would be white with
 * standard deviation sigma in the share `measured` of its values, and 0 in the rest. */
void pel_job_judge(pel_job *job, pel_vec residual, double sigma, double measured);

#endif
