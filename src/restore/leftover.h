/* A sampler fits whatever frequencies the kernel passes, so the residual's size says little about the kernel.
 * What it cannot fit stands out in the residual's spectrum, where the kernel is weak. */
#ifndef PEL_RESTORE_LEFTOVER_H
#define PEL_RESTORE_LEFTOVER_H

#include "likelihood/plan.h"

/* The strongest such peak, over the most that chance could make of noise with this variance. */
double pel_leftover_peak(const pel_plan *plan, pel_vec residual, double variance);

#endif
