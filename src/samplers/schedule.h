/* The schedules that train/train.py fits to a prior's weights. docs/training.md describes their text. */
#ifndef PEL_SAMPLERS_SCHEDULE_H
#define PEL_SAMPLERS_SCHEDULE_H

#include "base/run.h"

enum { PEL_SCHEDULE_MAX_STEPS = 32 };

/* From the estimates x and x_previous, and the last z:
 *     r = x + keep (z - x) + momentum (x - x_previous) + noise tau xi;  z = pull(r, omega);  x = D(z, tau) */
typedef struct pel_schedule_step {
    double tau, omega, keep, momentum, noise;
    bool draft; /* The call is to the prior's draft. */
} pel_schedule_step;

typedef struct pel_schedule {
    pel_schedule_step steps[PEL_SCHEDULE_MAX_STEPS];
    size_t count;
} pel_schedule;

/* What the coefficients depend on. */
typedef struct pel_difficulty {
    bool mask;          /* Pixels are missing, and nothing is blurred or reduced. */
    double sigma;       /* The noise that the solve assumes. */
    double strength;    /* E |A xi|^2 / |xi|^2 for white xi. */
    double misfit;      /* The logarithm of the factor by which sigma was raised for an inexact A. */
    double correlation; /* Of the noise, from 0 to 1. */
} pel_difficulty;

/* The same as the schedules and the network see it: centred on a typical problem, and within the range that
 * the fit has seen. */
typedef struct pel_features {
    double noise, strength, misfit, correlation;
} pel_features;

pel_features pel_features_of(pel_difficulty problem);

/* The longest schedule in `text` of at most `calls` steps, or its usual one if `calls` is 0. Text that is
 * damaged, or has no such schedule, fails the run and gives no steps. */
pel_schedule pel_schedule_read(pel_run *run, const char *text, pel_difficulty problem, size_t calls);

#endif
