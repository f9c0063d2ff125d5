/* Whether three channels are the colours of one picture. */
#ifndef PEL_ESTIMATE_COLOURS_H
#define PEL_ESTIMATE_COLOURS_H

#include "base/vec.h"
#include "pellucid/options.h"

/* False if the options alone keep so many channels in one job. */
bool pel_channels_may_be_separate(const pel_options *options, size_t count);

/* `image` is 0 where `known`, which may have no data, is 0. Both are on the host. */
bool pel_channels_are_separate(const pel_options *options, pel_vec image, pel_vec known);

#endif
