/* Whether a blur acted on light or on the stored values. */
#ifndef PEL_ESTIMATE_LIGHT_H
#define PEL_ESTIMATE_LIGHT_H

#include "estimate/noise.h"

/* Whether the picture has been demosaiced or compressed, and so made for display. */
bool pel_is_from_a_camera(const pel_job *job, const pel_noise *noise);

/* Settles the problem's light, if that is open, for the plan's kernel. */
void pel_settle_light(pel_job *job, const pel_noise *noise);

#endif
