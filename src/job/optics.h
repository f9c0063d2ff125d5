/* A microscope's PSF from its optics. */
#ifndef PEL_JOB_OPTICS_H
#define PEL_JOB_OPTICS_H

#include "base/memory.h"
#include "job/job.h"

/* In voxels from the centre. What light goes farther arrives as an even haze. */
enum { PEL_OPTICS_REACH = 64 };

size_t pel_count_wavelengths(const pel_optics *optics);
pel_optics pel_optics_of_channel(const pel_optics *optics, size_t channel);

/* For the job's blur and voxel, on the host: a channel for each wavelength, with a sum of 1. A flat image
 * gets the plane of focus. */
pel_vec pel_optical_kernel(pel_job *job);

#endif
