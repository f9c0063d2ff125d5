/* Restoring a volume. */
#ifndef PEL_RESTORE_VOLUME_VOLUME_H
#define PEL_RESTORE_VOLUME_VOLUME_H

#include "pellucid/restore.h"
#include "samplers/smooth_lucy.h"

/* pel_restore, for one channel with slices. */
pel_status pel_restore_volume(pel_result *result, const pel_image *y, const pel_prior *prior,
                              const pel_options *options, pel_error *err);

/* The same with other constants, for fitting and testing them. */
typedef struct pel_volume_tuning {
    pel_smoothing smoothing;
    double block_voxels; /* The most in the scene of one block. */
} pel_volume_tuning;

pel_volume_tuning pel_usual_volume_tuning(void);
pel_status pel_restore_volume_with(pel_result *result, const pel_image *y, const pel_prior *prior,
                                   const pel_options *options, const pel_volume_tuning *tuning,
                                   pel_error *err);

/* The bytes that those take on a part of y of the shape `frame`, and that pel_degrade takes. */
double pel_volume_memory(pel_shape frame, const pel_image *y, const pel_prior *prior,
                         const pel_options *options);
double pel_volume_degrade_memory(const pel_image *x, const pel_options *options);

#endif
