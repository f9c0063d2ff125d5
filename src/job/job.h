/* What restoring and degrading share: the caller's image and problem, checked, cleaned and put on [-1, 1]. */
#ifndef PEL_JOB_JOB_H
#define PEL_JOB_JOB_H

#include "base/vec.h"
#include "pellucid/restore.h"

typedef struct pel_job {
    pel_run run;
    const pel_options *options;
    const pel_image *input;
    pel_result *result;
    pel_problem *problem; /* The result's, which is filled in as things are found out. */
    double started;

    /* On the host. Those that the problem lacks have no data. */
    pel_vec image;  /* The cropped input, without its opacity. */
    pel_vec alpha;  /* In the input's units. */
    pel_vec kernel; /* Each plane sums to 1. */
    pel_vec known;  /* 0 where the mask hides a pixel, and otherwise 1. */
} pel_job;

/* Checks the arguments. The job must not move until it has ended. */
void pel_job_begin(pel_job *job, pel_result *result, const pel_image *input, const pel_options *options);

/* Returns the job's status. On failure the result is emptied. */
pel_status pel_job_end(pel_job *job, pel_error *err);

/* The part of the input that the job is about. */
pel_rect pel_job_frame(const pel_job *job);

/* Sets the range to that of `values`, with a note if it is not the usual one. */
void pel_job_take_range(pel_job *job, const pel_image *values);

/* Settles the range, and sets `image` and `alpha`. If `known` is set, the values that it hides become 0
 * unread. */
void pel_job_import(pel_job *job);

/* Turns a part of x, on [-1, 1] and on any back end, into an image for the caller, with `alpha` if that has
 * data. A single plane is repeated in all the input's colours. */
void pel_job_export(pel_job *job, pel_image *out, pel_vec x, pel_rect part, pel_vec alpha);

/* The same for values that are to stay as they are, as floats. */
void pel_job_export_floats(pel_job *job, pel_image *out, pel_vec values);

/* Adds a line to the result's notes. */
void pel_note(pel_job *job, const char *format, ...) PEL_PRINTF(2);

/* As a fraction of full scale. Below it, the solve's own rounding errors would be amplified. */
#define PEL_LEAST_NOISE 5e-5

/* The standard deviation of the input's own rounding, on [-1, 1]. */
double pel_job_rounding(const pel_job *job);

/* The nominal full scale: 255, 65535 or 1. */
double pel_depth_top(pel_depth depth);

#endif
