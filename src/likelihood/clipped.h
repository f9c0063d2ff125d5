/* Lights that are far brighter than white. */
#ifndef PEL_LIKELIHOOD_CLIPPED_H
#define PEL_LIKELIHOOD_CLIPPED_H

#include "job/job.h"

/* On the host, in the size of the job's image. No data if there are no such lights. */
typedef struct pel_highlights {
    pel_vec lights;  /* From 0 to 1: how surely each value of the scene is white or more. */
    pel_vec weights; /* How far each measured value can still be trusted. */
} pel_highlights;

/* For analysis: replaces the picture by a copy whose clipped patches are faded out, and returns how much is
 * kept at each pixel. No data, and no copy, if there is nothing to fade. */
pel_vec pel_fade_clipped(pel_vec *picture);

/* Whether the job's image, blurred in that light and with noise of level sigma, proves that there are such
 * lights. */
bool pel_has_highlights(pel_job *job, pel_light light, double sigma);

/* Finds them, and takes what they spill out of the job's image. */
pel_highlights pel_remove_highlights(pel_job *job, double sigma);

#endif
