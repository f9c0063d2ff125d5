/* Pictures whose noise is that of counted photons. */
#ifndef PEL_ESTIMATE_PHOTONS_H
#define PEL_ESTIMATE_PHOTONS_H

#include "estimate/noise.h"

/* Completes the problem's photon settings from `noise`, and makes the job's plan one of that kind: y has its
 * hot pixels repaired, and becomes the root of a count. */
void pel_count_photons(pel_job *job, const pel_noise *noise);

#endif
