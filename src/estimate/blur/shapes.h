/* The search within one family of blurs: disks, lines or Gaussians. */
#ifndef PEL_ESTIMATE_BLUR_SHAPES_H
#define PEL_ESTIMATE_BLUR_SHAPES_H

#include "estimate/blur/ripples.h"

typedef struct pel_shape_fit {
    pel_blur blur;
    pel_match match;
} pel_shape_fit;

/* The disk or the line whose zeros best match the picture's. It reaches about `most` pixels from its middle
 * at the most. */
pel_shape_fit pel_shape_by_ripples(const pel_ripples *ripples, pel_blur_kind kind, size_t most);

/* For a blur that leaves no ripples, because it is slight or a Gaussian: the one that best explains how the
 * spectrum falls, if the scene's is a power law. It is of the kind of `guess`, which is tried too if it has a
 * size. A size of 0 if it cannot be told from none. */
pel_blur pel_shape_by_decay(const pel_photo *photo, pel_blur guess);

#endif
