/* What a blur that varies adds to a job's memory. */
#ifndef PEL_RESTORE_FIELD_NEED_H
#define PEL_RESTORE_FIELD_NEED_H

#include "job/job.h"

/* Gives the outline of a plan for this image the shapes of the problem's field, if it states one. */
void pel_outline_field(pel_plan *plan, const pel_image *image, const pel_problem *problem);

/* Makes the problem state the shapes of a field that the job has found by now. */
void pel_state_found_field(pel_problem *problem, const pel_job *job);

/* In planes of the scene, for a solve of so many channels. With none, for a simulation. */
double pel_field_planes(const pel_plan *plan, double channels);

#endif
