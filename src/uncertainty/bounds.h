/* Bounds on each value of a restoration, which hold at a stated rate. */
#ifndef PEL_UNCERTAINTY_BOUNDS_H
#define PEL_UNCERTAINTY_BOUNDS_H

#include "job/job.h"
#include "uncertainty/calibration.h"

typedef struct pel_bounds {
    const pel_calibration *calibration; /* NULL if no bounds were asked for. */
    pel_visibility visibility;
    bool measurement; /* The level is to hold at every brightness, and not only on average. */
} pel_bounds;

/* Fails the run, before any time is spent on sampling, unless there is a calibration for this very job. */
pel_bounds pel_bounds_prepare(pel_job *job, const pel_posterior *p);

/* Gives the result its bounds around the restoration x. It takes one call of the prior. */
void pel_bounds_make(const pel_bounds *bounds, pel_job *job, pel_posterior *p, pel_vec x);

#endif
