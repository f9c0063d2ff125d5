/* At night each small lamp draws the camera's shake, and the same streak appears all over the picture. */
#ifndef PEL_ESTIMATE_BLUR_STREAKS_H
#define PEL_ESTIMATE_BLUR_STREAKS_H

#include "base/vec.h"

enum { PEL_MOST_STREAKS = 8 };

typedef struct pel_streaks {
    size_t count;
    pel_vec kernels[PEL_MOST_STREAKS]; /* Examples of the shape that recurs most. */
    pel_vec marks; /* 1 on all thin things that are brighter than their ground, and near them. */
} pel_streaks;

/* From one plane of light, on [0, 1]. A streak reaches `most` pixels from its middle at the most. Windows and
 * letters recur too, so these are only candidates. */
pel_streaks pel_find_streaks(pel_vec light, size_t most);

#endif
