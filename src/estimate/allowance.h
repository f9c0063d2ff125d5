/* From what was measured to the noise that the solve assumes. What the user stated is taken at its word. */
#ifndef PEL_ESTIMATE_ALLOWANCE_H
#define PEL_ESTIMATE_ALLOWANCE_H

#include "estimate/assess.h"

/* What the plan's y shows of its noise, with what its file states put in place of what the pixels suggest. */
pel_noise pel_measure_noise(pel_job *job);

/* Sets the plan's sigma and noise model. A mask alone is to change only its holes. */
void pel_allow_for_noise(pel_job *job, const pel_findings *found, const pel_prior *prior, bool only_holes);

/* Measures how inexact the plan's kernel is, and raises an estimated sigma to cover that. */
void pel_allow_for_misfit(pel_job *job, pel_findings *found);

#endif
