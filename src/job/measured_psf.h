/* What a PSF with slices needs beyond the cleaning of any kernel. All vectors are on the host. */
#ifndef PEL_JOB_MEASURED_PSF_H
#define PEL_JOB_MEASURED_PSF_H

#include "job/job.h"

/* Of one channel. */
pel_corner pel_brightest_voxel(pel_vec channel);

/* The part within `reach` of the place that is `shift` from the centre. */
pel_vec pel_cut_kernel(pel_vec kernel, pel_corner shift, pel_corner reach);

/* Light that goes farther joins no two voxels of the frame. */
pel_corner pel_reach_within(pel_corner reach, pel_shape frame);

void pel_scale_to_unit_sums(pel_vec kernel);

/* For one channel without its background. Faint light is averaged with its surroundings, and what is lost in
 * the noise even then goes. Cutting off the negative values alone would leave a false haze. */
void pel_quieten_psf(pel_vec channel, double noise);

/* Centred, and on the job's voxels. A flat image gets the slice that is in focus. */
pel_vec pel_fit_measured_psf(pel_job *job, pel_vec psf);

#endif
