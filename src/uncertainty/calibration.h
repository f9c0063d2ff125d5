/* A calibration: the error model, and the table that makes its quantiles true on pictures it has not seen. */
#ifndef PEL_UNCERTAINTY_CALIBRATION_H
#define PEL_UNCERTAINTY_CALIBRATION_H

#include "pellucid/calibration.h"
#include "pellucid/settings.h"
#include "uncertainty/bounds_model.h"

/* Entry k of the table is for the level whose log-odds are PEL_TABLE_FIRST + k / 2: from 0.001 to 0.9999. */
enum { PEL_TABLE_FIRST = -7, PEL_TABLE_SIZE = 33 };

/* A calibration records the errors of one way of restoring. Raise this number with any change to the
 * samplers, the likelihoods or the features that moves them. Files of version 1 have the method 1. */
enum { PEL_CALIBRATED_METHOD = 2 };

struct pel_calibration {
    long long method; /* If it is not PEL_CALIBRATED_METHOD, the model and the scores are not to be used. */
    uint64_t fingerprint;      /* The prior's. */
    pel_options_text sampling; /* As pel_describe_sampling gives it. */
    pel_error_model model;
    float scores[PEL_TABLE_SIZE];             /* Quantiles of pel_error_score on held-out pictures. */
    float measurement_scores[PEL_TABLE_SIZE]; /* The same in the tenth of brightness that needs the most. */
    char *text;
};

/* The settings that change a restoration's errors. */
pel_options_text pel_describe_sampling(const pel_sampling *sampling);

/* The log-odds of the level at which one side's predicted quantiles place a pel_log_reach: piecewise linear
 * in that. */
float pel_error_score(const float quantiles[PEL_QUANTILES], float log_error);

/* The score that holds at a level, by the table. */
float pel_calibrated_score(const pel_calibration *calibration, double level, bool measurement);

/* The inverse of pel_error_score. */
void pel_reach_at_score(pel_strip *log_reach, const pel_strip quantiles[PEL_QUANTILES], float score);

/* Makes a calibration of what was fitted, exactly as its text will later be read. */
pel_status pel_calibration_seal(pel_calibration **out, const pel_calibration *fitted, pel_error *err);

#endif
