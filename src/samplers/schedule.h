/* The schedules that train/train.py fits to a prior's weights. docs/training.md describes their text. */
#ifndef PEL_SAMPLERS_SCHEDULE_H
#define PEL_SAMPLERS_SCHEDULE_H

#include "base/run.h"

enum { PEL_SCHEDULE_MAX_STEPS = 32 };

/* From the estimates x and x_previous, and the last z:
 *     r = x + keep (z - x) + momentum (x - x_previous) + noise tau xi;  z = pull(r, omega);  x = D(z, tau) */
typedef struct pel_schedule_step {
    double tau, omega, keep, momentum, noise;
} pel_schedule_step;

typedef struct pel_schedule {
    pel_schedule_step steps[PEL_SCHEDULE_MAX_STEPS];
    size_t count;
} pel_schedule;

/* What the coefficients depend on. */
typedef struct pel_difficulty {
    bool mask;       /* Pixels are missing, and nothing is blurred or reduced. */
    double sigma;    /* The measurement's noise. */
    double strength; /* E |A xi|^2 / |xi|^2 for white xi. */
} pel_difficulty;

/* The longest schedule in `text` of at most `calls` steps, or its usual one if `calls` is 0. Text that is
 * damaged, or has no such schedule, fails the run and gives no steps. */
pel_schedule pel_schedule_read(pel_run *run, const char *text, pel_difficulty problem, size_t calls);

#endif
