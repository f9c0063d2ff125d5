/* A free-form kernel and its size, from coarse to fine. */
#ifndef PEL_ESTIMATE_BLUR_PYRAMID_H
#define PEL_ESTIMATE_BLUR_PYRAMID_H

#include "estimate/blur/kernel_fit.h"
#include "estimate/blur/view.h"

/* It reaches `most` pixels from its middle at the most. */
pel_vec pel_trace_kernel(const pel_photo *photo, size_t most);

/* One round's first half: the cost of kernels against the edges of the view's cartoon under this one. Ever
 * fainter edges speak as `progress` goes from 0 to 1. */
pel_kernel_cost pel_cartoon_cost(const pel_blur_view *view, pel_vec kernel, double progress);

#endif
