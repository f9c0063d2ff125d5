/* Blur kernels, from formulas and from files. */
#ifndef PEL_JOB_KERNEL_H
#define PEL_JOB_KERNEL_H

#include "job/job.h"

/* A Gaussian, a disk or a line, on the host, with a sum of 1. */
pel_vec pel_shaped_kernel(pel_run *run, const pel_blur *blur);

/* The most that a blur's kernel can span, from 1x1 up to the limit. One that is yet to be fitted counts as
 * 1x1. */
pel_rect pel_kernel_extent(const pel_blur *blur);

/* The caller's kernel, for an image of `colours` channels: on the host, without background or empty borders,
 * and with a sum of 1 in each plane. The job's notes say what was done. */
pel_vec pel_clean_kernel(pel_job *job, const pel_image *given, size_t colours);

/* Its last step, which cuts off the borders that do not matter to this job. */
pel_vec pel_trim_to_job(pel_job *job, pel_vec kernel);

/* Another, on one channel. `whole_numbers`: its values have been rounded. */
void pel_remove_kernel_background(pel_job *job, pel_vec channel, bool whole_numbers);

/* Sets the plan's kernel and the result's from the problem's blur, if it has one. */
void pel_job_take_kernel(pel_job *job);

#endif
