/* A simulated camera. */
#ifndef PEL_LIKELIHOOD_CAMERA_H
#define PEL_LIKELIHOOD_CAMERA_H

#include "base/vec.h"

/* In place, on one host image of light from 0 to 1: an RGGB mosaic (if it has three colours), noise of
 * variance 2.5e-4 light + 1e-6, bilinear demosaicing of colour differences, and clipping. */
void pel_simulate_sensor(pel_vec light);

#endif
