/* Calibrations: what turns the look of a restoration into bounds on its error.
 *
 * One belongs to one prior and one way of sampling. The built-in prior brings its own, for photographs. For
 * another prior or another kind of image, fit one on clean examples:
 *
 *     pel_calibrator_create(&calibrator, prior, &options, count, 0, &error);
 *     pel_calibrator_add(calibrator, &picture, &error);    (`count` times)
 *     pel_calibrator_fit(&calibration, calibrator, &error);
 *     options.extras.calibration = calibration;
 *
 * docs/error-bars.md says what the bounds mean. */
#ifndef PELLUCID_CALIBRATION_H
#define PELLUCID_CALIBRATION_H

#include "pellucid/options.h"
#include "pellucid/prior.h"

/* A calibration is constant, so threads may share it. The caller owns *out, which is NULL on failure. */
PEL_API pel_status pel_calibration_load(pel_calibration **out, const char *path, pel_error *err);
PEL_API pel_status pel_calibration_parse(pel_calibration **out, const char *text, size_t size,
                                         pel_error *err);

/* The JSON that those two read. It lives as long as the calibration. */
PEL_API const char *pel_calibration_text(const pel_calibration *calibration);

PEL_API void pel_calibration_free(pel_calibration *calibration);

/* Gathers the errors of simulated restorations, one picture at a time. */
typedef struct pel_calibrator pel_calibrator;

enum { PEL_MIN_CALIBRATION_PICTURES = 4 };

/* If options->problem states no blur, scale, mask or noise, the calibration is for all problems,
 * and otherwise for that one. About `trials` restorations of small crops (0: a default) are shared among the
 * `pictures` to come. The prior, and whatever the options point to, must outlive *out. */
PEL_API pel_status pel_calibrator_create(pel_calibrator **out, const pel_prior *prior,
                                         const pel_options *options, size_t pictures, size_t trials,
                                         pel_error *err);

/* Degrades and restores crops of one clean picture. */
PEL_API pel_status pel_calibrator_add(pel_calibrator *calibrator, const pel_image *picture, pel_error *err);

PEL_API pel_status pel_calibrator_fit(pel_calibration **out, const pel_calibrator *calibrator,
                                      pel_error *err);

PEL_API void pel_calibrator_free(pel_calibrator *calibrator);

#endif
