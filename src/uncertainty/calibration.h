/* A calibration: the error model, and the table that makes its quantiles true on pictures it has not seen. */
#ifndef PEL_UNCERTAINTY_CALIBRATION_H
#define PEL_UNCERTAINTY_CALIBRATION_H

#include "pellucid/calibration.h"
#include "pellucid/settings.h"
#include "uncertainty/bounds_model.h"

/* Entry k of the table is for the level whose log-odds are PEL_TABLE_FIRST + k / 2: from 0.001 to 0.9999. */
enum { PEL_TABLE_FIRST = -7, PEL_TABLE_SIZE = 33 };

struct pel_calibration {
    uint64_t fingerprint;      /* The prior's. */
    pel_options_text sampling; /* As pel_describe_sampling gives it. */
    pel_error_model model;
    float scores[PEL_TABLE_SIZE]; /* Quantiles of pel_error_score on held-out pictures. */
    char *text;
};

/* The settings that change a restoration's errors. */
pel_options_text pel_describe_sampling(const pel_sampling *sampling);

/* The log-odds of the level at which the predicted quantiles place an error: piecewise linear in
 * ln |error|. */
float pel_error_score(const float quantiles[PEL_QUANTILES], float log_error);

/* Its inverse, after the table: the ln |error| that holds at the levels with these log-odds. */
void pel_calibrated_quantile(pel_strip *out, const pel_calibration *calibration,
                             const pel_strip quantiles[PEL_QUANTILES], const pel_strip *log_odds);

/* Makes a calibration of what was fitted, exactly as its text will later be read. */
pel_status pel_calibration_seal(pel_calibration **out, const pel_calibration *fitted, pel_error *err);

#endif
