/* One restoration: a job, and the inverse problem that is made of it. */
#ifndef PEL_RESTORE_RESTORATION_H
#define PEL_RESTORE_RESTORATION_H

#include "estimate/assess.h"
#include "samplers/posterior.h"

typedef struct pel_restoration {
    pel_job job;
    pel_findings findings;
    pel_posterior posterior;
} pel_restoration;

/* Checks and assesses a job, poses it, and hands it to `use` unless that failed. */
typedef void pel_restoration_use(pel_restoration *r, void *context);
pel_status pel_with_restoration(pel_result *result, const pel_image *y, const pel_prior *prior,
                                const pel_options *options, pel_restoration_use *use, void *context,
                                pel_error *err);

/* Runs the sampler that the options ask for, and returns the scene. */
pel_vec pel_restoration_solve(pel_restoration *r);

#endif
