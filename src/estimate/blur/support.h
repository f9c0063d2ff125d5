/* Where a kernel lies. Kernels are single planes on the host, with odd sides and no negative values. */
#ifndef PEL_ESTIMATE_BLUR_SUPPORT_H
#define PEL_ESTIMATE_BLUR_SUPPORT_H

#include "base/vec.h"

typedef struct pel_moments {
    double sum, peak;
    double y, x;       /* The centre of mass, from the middle pixel. */
    double yy, xy, xx; /* The covariance. */
} pel_moments;

pel_moments pel_moments_of(pel_vec kernel);

/* The standard deviation along an axis, in the mean over all directions. */
double pel_spread_of(pel_vec kernel);

/* No blur. */
pel_vec pel_point_kernel(pel_run *run);

/* Drops values below `faint` times the peak, and islands with less than the share `small` of the sum. The
 * rest sums to 1. */
void pel_prune_kernel(pel_vec kernel, double faint, double small);

/* A new kernel, `factor` times as large, with its centre of mass exactly in the middle and empty borders of
 * `room` pixels. It reaches `most` pixels from the middle at the most. */
pel_vec pel_resize_kernel(pel_vec kernel, double factor, size_t room, size_t most);

/* A new kernel with the same values, centred by whole pixels and without empty borders. */
pel_vec pel_trim_kernel(pel_vec kernel);

#endif
