/* Hot pixels and cosmic rays, which a deconvolution would turn into the brightest things in a volume. */
#ifndef PEL_ESTIMATE_HOT_VOXELS_H
#define PEL_ESTIMATE_HOT_VOXELS_H

#include "base/vec.h"
#include "pellucid/options.h"

/* Finds the voxels of y that stand out from their neighbours more sharply than any light could through the
 * PSF. They get their neighbours' mean, and 0 in `known`. Returns their number. All is on the host, in the
 * input's units. */
size_t pel_remove_hot_voxels(pel_vec y, pel_vec known, pel_vec psf, const pel_photons *photons);

#endif
