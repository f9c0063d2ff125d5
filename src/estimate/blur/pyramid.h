/* A free-form kernel and its size, from coarse to fine. */
#ifndef PEL_ESTIMATE_BLUR_PYRAMID_H
#define PEL_ESTIMATE_BLUR_PYRAMID_H

#include "estimate/blur/view.h"

/* It reaches `most` pixels from its middle at the most. */
pel_vec pel_trace_kernel(const pel_photo *photo, size_t most);

#endif
