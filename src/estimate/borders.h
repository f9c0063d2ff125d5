/* Bars, frames and the wedges that registration leaves: areas of one value that the optics never saw. */
#ifndef PEL_ESTIMATE_BORDERS_H
#define PEL_ESTIMATE_BORDERS_H

#include "job/job.h"

/* Blanks them in the job, and sets them to 0 in its plan's y. */
void pel_blank_borders(pel_job *job);

#endif
