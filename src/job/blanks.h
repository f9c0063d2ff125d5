/* Pixels that hold no measurement. They have no weight, and come back as they went in. */
#ifndef PEL_JOB_BLANKS_H
#define PEL_JOB_BLANKS_H

#include "job/job.h"

/* Blanks those that are NaN, infinite, the file's no-data value or fully transparent. */
void pel_job_find_blanks(pel_job *job);

/* Blanks one pixel of the job's frame, unless the mask asks for it to be filled. The first call allocates. */
void pel_job_blank(pel_job *job, size_t pixel);

/* Copies them from the input into a result, which may be enlarged. */
void pel_job_return_blanks(const pel_job *job, pel_image *out);

#endif
