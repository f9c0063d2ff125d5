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
 * starts at pel_blur_margin(side of the kernel), and whose sides pel_blur_scene_side gives. */
const pel_linop *pel_convolution(pel_run *run, pel_shape frame, pel_vec kernel, pel_boundary boundary);
size_t pel_blur_margin(size_t kernel_side);
size_t pel_blur_scene_side(size_t frame_side, size_t kernel_side);

/* The same blur applied once, on the host, without what a solve would need. `out` may be `in`. */
void pel_convolve(pel_vec out, pel_vec in, pel_vec kernel, pel_boundary boundary);

/* Anti-aliased bicubic reduction by `factor`, onto images of shape `small`. */
const pel_linop *pel_downsampling(pel_run *run, pel_shape small, size_t factor);

/* y[i][j] = x[top + i][left + j]: a crop, or padding. */
const pel_linop *pel_framing(pel_run *run, pel_shape domain, pel_shape range, ptrdiff_t top, ptrdiff_t left,
                             pel_edge edge);

/* An h x w matrix, from the w values of an image, channels interleaved, to a row of h. */
const pel_linop *pel_matrix(pel_run *run, pel_shape image, pel_vec matrix);

/* The caller's functions or matrix, onto a row of `count` values. Fails the run unless the functions are each
 * other's adjoint. */
const pel_linop *pel_custom_operator(pel_run *run, const pel_operator *functions, size_t count);

/* y = scale A x, for an A from one of those two. */
const pel_linop *pel_custom_scaled(pel_run *run, const pel_linop *a, double scale);

/* y = outer(inner(x)). Given a `gain` with data, the chain has the modes of `inner`, which must be complete,
 * and that approximate gain in them. */
pel_linop *pel_chain(pel_run *run, const pel_linop *outer, const pel_linop *inner, pel_vec gain);

/* y = weights A x. */
const pel_linop *pel_weighted(pel_run *run, const pel_linop *a, pel_vec weights);

/* y = after A (before x), with the modes and gain of A, which suits factors that about cancel. It reads the
 * two vectors, which are on the run's back end, each time that it is applied. */
const pel_linop *pel_rescaled(pel_run *run, pel_vec after, const pel_linop *a, pel_vec before);

/* A blur, and then that reduction onto images of shape `measured`. */
const pel_linop *pel_reduced(pel_run *run, const pel_linop *blur, pel_shape measured, size_t scale);

/* Blur, then scale, then weights, onto images of shape `measured`. A vector without data leaves its
 * part out. */
const pel_linop *pel_imaging(pel_run *run, pel_shape measured, pel_vec kernel, pel_boundary boundary,
                             size_t scale, pel_vec weights);

/* On the host, in the layout of pel_vec_fft but not scaled: the transfer function H of a kernel on an h x w
 * grid, and |H|^2 in both halves of each pair. */
pel_vec pel_transfer_function(pel_vec kernel, size_t h, size_t w);
void pel_squared_magnitude(pel_vec out, pel_vec spectrum);

/* Takes the scaling of pel_vec_fft off a host spectrum of images w wide. */
void pel_unscale_spectrum(pel_vec spectrum, size_t w);

/* The row of taps with which pel_downsampling filters, on the host. */
pel_vec pel_bicubic_taps(pel_run *run, size_t factor);

/* By bicubic interpolation. `small` itself at the factor 1, or if it has no data. */
pel_vec pel_enlarged(pel_vec small, size_t factor);

#endif
