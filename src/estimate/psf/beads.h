/* A PSF with slices, from a stack of beads. */
#ifndef PEL_ESTIMATE_PSF_BEADS_H
#define PEL_ESTIMATE_PSF_BEADS_H

#include "base/vec.h"
#include "pellucid/psf.h"

/* pel_measure_psf for a volume, as a host vector. It is as deep as most beads allow. */
pel_vec pel_average_beads(pel_run *run, pel_psf_report *reports, const pel_image *volume, size_t side);

#endif
