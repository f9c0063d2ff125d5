/* Reading the picture to complete a job's plan. */
#ifndef PEL_ESTIMATE_ASSESS_H
#define PEL_ESTIMATE_ASSESS_H

#include "job/job.h"

/* What the verdict is to know beside the plan. */
typedef struct pel_findings {
    bool misfit;  /* The noise was raised, and only the kernel can be to blame. */
    bool no_blur; /* A blur was to be fitted, and none of its shape was found. */
} pel_findings;

/* Settles what the problem leaves open: the kernel, the noise, the light and so the plan's kind. */
pel_findings pel_assess(pel_job *job, const pel_prior *prior);

#endif
