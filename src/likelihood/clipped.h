/* Lights that are far brighter than white. */
#ifndef PEL_LIKELIHOOD_CLIPPED_H
#define PEL_LIKELIHOOD_CLIPPED_H

#include "likelihood/plan.h"

/* For analysis: replaces the picture by a copy whose clipped patches are faded out, and returns how much is
 * kept at each pixel. No data, and no copy, if there is nothing to fade. */
pel_vec pel_fade_clipped(pel_vec *picture);

/* Whether the plan's y, blurred in that light and with noise of level sigma, proves that there are such
 * lights. */
bool pel_has_highlights(const pel_plan *plan, pel_light light, double sigma);

/* Makes a settled plan one of the clipped kind: finds the lights, and takes what they spill out of its y. */
void pel_separate_highlights(pel_plan *plan);

#endif
