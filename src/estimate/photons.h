/* Pictures whose noise is that of counted photons. */
#ifndef PEL_ESTIMATE_PHOTONS_H
#define PEL_ESTIMATE_PHOTONS_H

#include "estimate/assess.h"

/* Completes the problem's photon settings from the noise that was found, and makes the job's plan one of that
 * kind: y loses its points of light, and becomes the root of a count. Finds the kernel's misfit too. */
void pel_count_photons(pel_job *job, pel_findings *found);

#endif
