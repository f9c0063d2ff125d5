/* Bounds on each voxel of a volume that the default method has restored. */
#ifndef PEL_UNCERTAINTY_VOLUME_BOUNDS_H
#define PEL_UNCERTAINTY_VOLUME_BOUNDS_H

#include "base/vec.h"
#include "pellucid/options.h"

/* Half the width of the bounds that hold the share `level` of true values, as a new vector. x and its blur
 * are on the host. All is in the input's units. */
pel_vec pel_volume_error(pel_vec x, pel_vec blurred, const pel_photons *photons, double level);

#endif
