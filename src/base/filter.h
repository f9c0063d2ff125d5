/* Separable filters over whole frames, whose edges are continued by reflection. */
#ifndef PEL_BASE_FILTER_H
#define PEL_BASE_FILTER_H

#include "base/vec.h"

/* A row of taps on the back end of `like`. */
pel_vec pel_vec_taps(pel_vec like, const float *taps, size_t count);

/* Filters by symmetric taps and keeps every stride-th value. The number of taps has the parity of
 * the stride. */
void pel_vec_filter(pel_vec out, pel_vec in, pel_vec taps, size_t stride);

/* Its adjoint times stride^2, which enlarges and keeps flat images as they are. */
void pel_vec_enlarge(pel_vec out, pel_vec in, pel_vec taps, size_t stride);

/* The mean over squares of side 2 radius + 1. `out` may be `in`. */
void pel_vec_box_mean(pel_vec out, pel_vec in, size_t radius);

/* In place, on the channels of a volume whose faces meet: nearly a Gaussian of 1.3 voxels along all three
 * axes. */
void pel_vec_soften(pel_vec v);

/* In place: the highest value in the square of that radius for a sign of 1, and the lowest for -1. */
void pel_vec_spread_extreme(pel_vec v, size_t radius, double sign);

#endif
