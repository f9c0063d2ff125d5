/* The operators. Kernels, weights and matrices are host vectors, and are only borrowed. */
#ifndef PEL_OPERATORS_OPERATORS_H
#define PEL_OPERATORS_OPERATORS_H

#include "operators/linop.h"
#include "pellucid/options.h"

const pel_linop *pel_identity(pel_run *run, pel_shape image);

/* y = weights x, with one plane of weights or one for each channel. A mask has weights of 0 and 1. */
const pel_linop *pel_weighting(pel_run *run, pel_shape image, pel_vec weights);

/* Convolution with one plane of `kernel` or one for each channel, centred on index side / 2. The range is
 * `frame`. So is the domain, unless the boundary is unknown: then it is a larger scene, in which the frame
 * starts at pel_blur_margin(side of the kernel). */
const pel_linop *pel_convolution(pel_run *run, pel_shape frame, pel_vec kernel, pel_boundary boundary);
size_t pel_blur_margin(size_t kernel_side);

/* Anti-aliased bicubic reduction by `factor`, onto images of shape `small`. */
const pel_linop *pel_downsampling(pel_run *run, pel_shape small, size_t factor);

/* y[i][j] = x[top + i][left + j]: a crop, or padding. */
const pel_linop *pel_framing(pel_run *run, pel_shape domain, pel_shape range, ptrdiff_t top, ptrdiff_t left,
                             pel_edge edge);

/* An h x w matrix, from the w values of an image to a row of h. */
const pel_linop *pel_matrix(pel_run *run, pel_shape image, pel_vec matrix);

/* The caller's functions, which see one image at a time, with interleaved channels. Fails the run unless they
 * are each other's adjoint. */
const pel_linop *pel_callback_operator(pel_run *run, const pel_operator *functions, pel_shape range);

/* y = outer(inner(x)). */
const pel_linop *pel_chain(pel_run *run, const pel_linop *outer, const pel_linop *inner);

#endif
