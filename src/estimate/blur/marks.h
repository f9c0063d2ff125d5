/* Planes that mark places, from 0 to 1, and coarse planes of square cells. All are on the host. */
#ifndef PEL_ESTIMATE_BLUR_MARKS_H
#define PEL_ESTIMATE_BLUR_MARKS_H

#include "base/vec.h"

/* 1 within `radius` of any 1, and otherwise 0. */
void pel_widen(pel_vec marks, size_t radius);

/* 1 - marks */
void pel_invert(pel_vec marks);

/* 0 up to `from`, and 1 from `to`, which may be the smaller. */
void pel_ramp(pel_vec v, double from, double to);

/* Clears the island of positive values around `start`, lists its places, and returns how many they are. Two
 * are joined if they are at most `leap` apart along each axis. */
size_t pel_take_island(size_t *places, pel_vec rest, size_t start, size_t leap);

/* The mean of each cell of so many pixels across; and back, linearly between the cells' centres. */
void pel_take_means(pel_vec cells, pel_vec plane, size_t cell);
void pel_spread_cells(pel_vec plane, pel_vec cells, size_t cell);

#endif
