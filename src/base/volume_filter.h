/* A periodic convolution of volumes on the CPU, three times as fast as pel_vec_fft, a product and
 * pel_vec_ifft. It skips the zeros around its input and what is cut from its output, and passes over the
 * memory only three times. */
#ifndef PEL_BASE_VOLUME_FILTER_H
#define PEL_BASE_VOLUME_FILTER_H

#include "base/vec.h"

typedef struct pel_volume_filter pel_volume_filter;

/* A grid from these sides up that it can work on, and quickly. */
pel_shape pel_volume_filter_grid(pel_shape least);

/* From a kernel of one channel that fills such a grid, with its centre at index 0. NULL if the run fails. */
const pel_volume_filter *pel_volume_filter_of(pel_vec wrapped);

/* `in` lies on the grid at `from`, among zeros, and `out` at `to`. The adjoint correlates instead. */
void pel_volume_filter_apply(const pel_volume_filter *filter, pel_vec out, pel_corner to, pel_vec in,
                             pel_corner from, bool adjoint);

#endif
