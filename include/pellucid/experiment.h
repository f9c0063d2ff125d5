/* Experiments: measure a known image, restore it, and score the result.
 *
 *     pel_measure(&measurement, &picture, &options, &(pel_protocol){"motion", "00001.png"}, &error);
 *     pel_trial_run(&trial, &measurement, prior, &options, NULL, &error);    (once for each method)
 *
 * docs/evaluation.md states the protocol. */
#ifndef PELLUCID_EXPERIMENT_H
#define PELLUCID_EXPERIMENT_H

#include "pellucid/metrics.h"
#include "pellucid/restore.h"

/* All zeros but `name` is the problem in the options, as pel_degrade and pel_restore take it. */
typedef struct pel_protocol {
    const char *task; /* "gaussian", "motion", "sr4" or "box", the paper's four; or "custom". */
    const char *name; /* The image's. With `seed` it decides the noise and the shake. */
    uint64_t seed;
    double blur_scale; /* Multiplies the size of the tasks' blurs, for small images. 0 means 1. */
} pel_protocol;

/* Says whether there is such a task. */
PEL_API pel_status pel_protocol_check(const pel_protocol *protocol, pel_error *err);

/* Owns its images, which hold floats in the picture's units. */
typedef struct pel_measurement {
    pel_image truth;     /* The picture without opacity, cropped to a multiple of the scale. */
    pel_image y;         /* Neither rounded nor clipped. */
    pel_problem problem; /* What a method is told. */
    pel_rect hole;       /* Around all missing pixels. No width if there are none. */
    uint64_t seed;
    pel_image kernel, mask; /* Those that the task made. */
} pel_measurement;

/* The task supplies whatever options->problem leaves open. The same arguments give the same measurement,
 * whatever options->sampling holds. On failure *out holds nothing, and freeing it is harmless. */
PEL_API pel_status pel_measure(pel_measurement *out, const pel_image *picture, const pel_options *options,
                               const pel_protocol *protocol, pel_error *err);

PEL_API void pel_measurement_free(pel_measurement *measurement);

typedef struct pel_trial {
    pel_result
        result; /* Its image is clipped to the range, as it was scored. Free it with pel_result_free. */
    pel_comparison scores;
    uint64_t seed; /* The sampler's: from the measurement's and options->sampling.seed. */
} pel_trial;

/* Restores the measurement by options->sampling, and scores the result. `lpips` may be NULL. */
PEL_API pel_status pel_trial_run(pel_trial *out, const pel_measurement *measurement, const pel_prior *prior,
                                 const pel_options *options, const pel_lpips *lpips, pel_error *err);

/* The same for two priors only if their weights and fitted schedules are. */
PEL_API uint64_t pel_prior_identity(const pel_prior *prior);

typedef struct pel_summary {
    double mean;
    double error; /* The standard error of the mean. NaN for a single value. */
} pel_summary;

PEL_API pel_summary pel_summarise(const double *values, size_t count);

#endif
