/* Whether three channels are the colours of one picture. */
#ifndef PEL_ESTIMATE_COLOURS_H
#define PEL_ESTIMATE_COLOURS_H

#include "base/vec.h"

/* `image` has three planes and is 0 where `known`, which may have no data, is 0. Both are on the host. */
bool pel_looks_like_colours(pel_vec image, pel_vec known);

#endif
