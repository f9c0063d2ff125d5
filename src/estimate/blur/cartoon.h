/* The picture step of the coarse search: the scene as flat patches with sharp edges. */
#ifndef PEL_ESTIMATE_BLUR_CARTOON_H
#define PEL_ESTIMATE_BLUR_CARTOON_H

#include "estimate/blur/view.h"

/* The gradients of the x that roughly minimises |kernel * x - y|^2 + price (the number of pixels on edges).
 * It completes the view from that x. */
void pel_cartoon_edges(pel_vec edges, const pel_blur_view *view, pel_vec kernel, double price);

#endif
