/* The simulated problems on which a calibration is fitted. */
#ifndef PEL_EXPERIMENT_CALIBRATION_TRIALS_H
#define PEL_EXPERIMENT_CALIBRATION_TRIALS_H

#include "base/random.h"
#include "base/run.h"
#include "pellucid/options.h"

/* Its images are in the run's scratch memory. */
typedef struct pel_mock_trial {
    pel_image truth; /* A crop of the picture, perhaps mirrored, without opacity. */
    pel_options degrading, restoring;
} pel_mock_trial;

/* The usual number of pixels in a trial of this problem. */
double pel_mock_pixels(const pel_problem *stated);

/* Draws whatever `stated` leaves open: the noise, and the operator too if it names neither. */
pel_mock_trial pel_draw_mock_trial(pel_run *run, pel_stream *stream, const pel_image *picture,
                                   const pel_options *stated);

#endif
