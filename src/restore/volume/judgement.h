/* The verdict on a volume, from what its blocks leave unexplained. */
#ifndef PEL_RESTORE_VOLUME_JUDGEMENT_H
#define PEL_RESTORE_VOLUME_JUDGEMENT_H

#include "estimate/volume_noise.h"

/* Sums over the known voxels, in photons. */
typedef struct pel_volume_evidence {
    double unexplained, noise; /* The squares of the smoothed residual, and what the noise gives of that. */
    double contrast;           /* The squares of the light about its mean. */
    double light, voxels;
} pel_volume_evidence;

/* `residual` and `light` are y - A x and y over the offset, in photons, and 0 where a voxel is not known. */
void pel_add_volume_evidence(pel_volume_evidence *e, pel_vec residual, pel_vec light, double known_voxels,
                             double read_variance);

/* `converged`: the method fits the data as closely as the PSF allows. */
void pel_judge_volume(pel_job *job, const pel_volume_evidence *e, const pel_volume_noise *seen,
                      bool converged);

#endif
