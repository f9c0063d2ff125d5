/* A blur that varies, as the caller states it: a mosaic of kernels, and a mask of where it acts. */
#ifndef PEL_JOB_FIELD_H
#define PEL_JOB_FIELD_H

#include "job/job.h"

/* Fails the job if its grid or its mask goes with no blur that they could describe. */
void pel_job_check_field(pel_job *job);

/* Sets the plan's kernel and field, and the result's kernel, from the problem's blur and grid. The scene has
 * `scale` pixels for each of the input's. */
void pel_job_take_kernels(pel_job *job, size_t scale);

/* The same for the kernels of a grid that was found or drawn. */
void pel_job_use_grid(pel_job *job, pel_blur_field field);

/* Confines the plan's blur to `cover`, a plane of the frame that is borrowed, if it has data. */
void pel_job_confine_blur(pel_job *job, pel_vec cover);

/* The problem's mask `only`, as such a plane. No data if there is none, or if it is all white. */
pel_vec pel_job_read_only(pel_job *job, size_t scale);

/* Sets the result's map, if the blur varies. */
void pel_job_export_blur_map(pel_job *job);

/* Gives a restored frame the values of `input` back, where there was no blur to remove. */
bool pel_job_spares_a_part(const pel_job *job);
void pel_job_spare(pel_job *job, pel_vec frame, pel_vec input);

#endif
