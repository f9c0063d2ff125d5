/* Channels that are separate measurements are restored as separate jobs. */
#ifndef PEL_RESTORE_CHANNELS_H
#define PEL_RESTORE_CHANNELS_H

#include "pellucid/restore.h"

typedef pel_status pel_restore_fn(pel_result *result, const pel_image *y, const pel_prior *prior,
                                  const pel_options *options, pel_error *err);

/* Hands `restore` the whole image if its channels belong together, and otherwise each in turn. A
 * volume's channels go to pel_restore_volume instead. */
pel_status pel_restore_channels(pel_restore_fn *restore, pel_result *result, const pel_image *y,
                                const pel_prior *prior, const pel_options *options, pel_error *err);

#endif
