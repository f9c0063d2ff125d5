/* Pictures whose noise is that of counted photons. */
#ifndef PEL_ESTIMATE_PHOTONS_H
#define PEL_ESTIMATE_PHOTONS_H

#include "estimate/assess.h"

/* Completes the problem's photon settings from the noise that was found, and makes the job's plan one of that
 * kind: y loses its points of light, and becomes the root of a count. Finds the kernel's misfit too. */
void pel_count_photons(pel_job *job, pel_findings *found);

/* Its last step: turns the plan's y into the roots of counts, by the plan's photon settings. `seen` has the
 * noise's spectrum, and the read noise's variance is in photons. */
void pel_take_roots(pel_job *job, const pel_noise_model *seen, double read_variance);

#endif
