/* Hot and dead pixels, which an inversion would spread over their surroundings. */
#ifndef PEL_ESTIMATE_STUCK_H
#define PEL_ESTIMATE_STUCK_H

#include "estimate/noise.h"

/* In the plan's y, replaces each value that stands out from its neighbours by more than the kernel and the
 * noise allow. `counted` says that y counts photons, so that it has been through some optics in any case. */
void pel_repair_stuck_pixels(pel_job *job, const pel_noise *noise, bool counted);

#endif
