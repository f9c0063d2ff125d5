/* One restoration: a job, and the inverse problem that is made of it. */
#ifndef PEL_RESTORE_RESTORATION_H
#define PEL_RESTORE_RESTORATION_H

#include "estimate/assess.h"
#include "samplers/posterior.h"

typedef struct pel_restoration {
    pel_job job;
    const pel_prior *prior;
    pel_findings findings;
    pel_exposure exposure;
    pel_posterior posterior; /* Of the part that is being restored. */

    size_t part, parts;
    size_t calls; /* Of the passes over the whole picture that have ended. */
    pel_progress progress;
} pel_restoration;

/* Checks and assesses a job, and hands it to `use` unless that failed. */
typedef void pel_restoration_use(pel_restoration *r, void *context);
pel_status pel_with_restoration(pel_result *result, const pel_image *y, const pel_prior *prior,
                                const pel_options *options, pel_restoration_use *use, void *context,
                                pel_error *err);

/* Makes the posterior. Returns whether the run is still sound. */
bool pel_restoration_pose(pel_restoration *r);

/* Runs the sampler that the options ask for, and returns the scene. */
pel_vec pel_restoration_solve(pel_restoration *r);

#endif
