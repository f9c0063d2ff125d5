/* Reading the picture to complete a job's plan. */
#ifndef PEL_ESTIMATE_ASSESS_H
#define PEL_ESTIMATE_ASSESS_H

#include "estimate/blur/settle.h"
#include "estimate/misfit.h"
#include "estimate/noise.h"

/* What the verdict is to know beside the plan. */
typedef struct pel_findings {
    bool stated;     /* The noise was given, and not estimated. */
    pel_noise noise; /* As the picture and its file show it, whatever was stated. */
    pel_misfit misfit;
    pel_settled_blur blur;
} pel_findings;

/* Settles what the problem leaves open: the kernel, the noise, the light and so the plan's kind. */
pel_findings pel_assess(pel_job *job, const pel_prior *prior);

#endif
