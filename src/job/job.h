/* What restoring and degrading share: the caller's image and problem, checked, cleaned and put on [-1, 1]. */
#ifndef PEL_JOB_JOB_H
#define PEL_JOB_JOB_H

#include "likelihood/likelihood.h"
#include "pellucid/restore.h"

typedef struct pel_job {
    pel_run run;
    const pel_options *options;
    const pel_image *input;
    pel_result *result;
    pel_problem *problem; /* The result's, which is filled in as things are found out. */
    double started;

    pel_plan plan;          /* It starts as what the problem states, and is filled in too. */
    pel_vec alpha;          /* On the host, in the input's units. No data if there is none. */
    pel_vec blank;          /* On the host: 1 at the pixels that hold no measurement. No data if all do. */
    bool range_from_values; /* Nothing says where its black and white are. */
} pel_job;

/* The kind, scale, boundary and light of a problem, before any picture is read. */
pel_plan pel_stated_plan(const pel_problem *problem);

/* The problem's photon settings, with 0 for those that are left open. */
pel_photons pel_known_photons(const pel_problem *problem);

/* The problem's photon settings on [-1, 1]. An offset or a read noise that is left open is 0. */
pel_photons pel_scaled_photons(const pel_problem *problem);

/* Checks the arguments. The job must not move until it has ended. */
void pel_job_begin(pel_job *job, pel_result *result, const pel_image *input, const pel_options *options);

/* Returns the job's status. On failure the result is emptied. */
pel_status pel_job_end(pel_job *job, pel_error *err);

/* Frees what solving made of a result, and leaves what the assessment found. */
void pel_result_free_scenes(pel_result *result);

/* The part of the input that the job is about. */
pel_rect pel_job_frame(const pel_job *job);

/* Its sizes, with the input's slices and colours. */
pel_shape pel_job_shape(const pel_job *job);

/* Sets the range to that of `values`, with a note if it is not the usual one. */
void pel_job_take_range(pel_job *job, const pel_image *values);

/* Settles the range, sets `alpha`, and returns the cropped input without it, on the host. The values that the
 * plan's `known` hides become 0 unread. */
pel_vec pel_job_import(pel_job *job);

/* The same for a measurement, after its mask has been taken and its blanks have been found. */
pel_vec pel_job_import_measurement(pel_job *job);

/* The cropped input once more, on [-1, 1], with nothing hidden. */
pel_vec pel_job_read_input(pel_job *job);

/* Turns a part of x, on [-1, 1] and on any back end, into an image for the caller, with `alpha` if that has
 * data. A single plane is repeated in all the input's colours. */
void pel_job_export(pel_job *job, pel_image *out, pel_vec x, pel_rect part, pel_vec alpha);

/* The same for a scene as the prior sees it, whole or cut to the frame already. */
void pel_job_export_scene(pel_job *job, pel_image *out, const pel_likelihood *l, pel_vec x);

/* Likewise, at the strength that was asked for. Without noise, the paper's method gives back what was
 * measured, bit for bit. */
void pel_job_export_estimate(pel_job *job, pel_image *out, const pel_likelihood *l, pel_vec x);

/* The same for values that are to stay as they are, as floats. */
void pel_job_export_floats(pel_job *job, pel_image *out, pel_vec values);

/* Adds a line to the result's notes. */
void pel_note(pel_job *job, const char *format, ...) PEL_PRINTF(2);

/* As a fraction of full scale. Below it, the solve's own rounding errors would be amplified. */
#define PEL_LEAST_NOISE 5e-5

/* The nominal full scale: 255, 65535 or 1. */
double pel_depth_top(pel_depth depth);

#endif
