/* The size and angle of a blur, from the picture alone. */
#ifndef PEL_ESTIMATE_BLUR_FIT_H
#define PEL_ESTIMATE_BLUR_FIT_H

#include "base/vec.h"
#include "pellucid/options.h"

/* Searches all sizes and angles for a blur of this kind. `image` is on the host, in the light in which the
 * blur acted. */
pel_blur pel_find_blur(pel_vec image, pel_blur_kind kind);

/* Improves on a blur that is about right. */
pel_blur pel_refine_blur(pel_vec image, pel_blur blur);

/* The least size that the search can tell from a sharp picture. */
double pel_least_blur(pel_blur_kind kind);

#endif
