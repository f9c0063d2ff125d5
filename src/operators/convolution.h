/* The geometry of pel_convolution along all three axes. */
#ifndef PEL_OPERATORS_CONVOLUTION_H
#define PEL_OPERATORS_CONVOLUTION_H

#include "operators/operators.h"

pel_corner pel_kernel_centre(pel_shape kernel);

/* Under an unknown boundary: the scene, and where the frame starts in it. */
pel_shape pel_blur_scene(pel_shape frame, pel_shape kernel);
pel_corner pel_blur_corner(pel_shape kernel);

/* pel_framing, for volumes too. */
const pel_linop *pel_framing_at(pel_run *run, pel_shape domain, pel_shape range, pel_corner corner,
                                pel_edge edge);

#endif
