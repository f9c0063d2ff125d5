/* Simulated instruments. Both work in place, on one image on the host. */
#ifndef PEL_LIKELIHOOD_CAMERA_H
#define PEL_LIKELIHOOD_CAMERA_H

#include "base/vec.h"
#include "pellucid/options.h"

/* A camera, on light from 0 to 1: an RGGB mosaic (if the image has three colours), noise of variance
 * 2.5e-4 light + 1e-6, bilinear demosaicing of colour differences, and clipping. */
void pel_simulate_sensor(pel_vec light);

/* Photon and read noise as the problem states them, on an image on [-1, 1]. */
void pel_simulate_photons(pel_vec image, const pel_problem *problem);

#endif
