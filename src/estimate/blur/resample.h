/* Resampling by any factor, for pyramids whose levels are less than an octave apart. */
#ifndef PEL_ESTIMATE_BLUR_RESAMPLE_H
#define PEL_ESTIMATE_BLUR_RESAMPLE_H

#include "base/vec.h"

/* out[y][x] = in at (top + step y, left + step x), by anti-aliased bicubic interpolation. Both are single
 * planes on the host. */
void pel_resample(pel_vec out, pel_vec in, double top, double left, double step, pel_edge edge);

#endif
