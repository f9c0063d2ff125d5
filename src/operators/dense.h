/* Dense matrices, which are host vectors of one plane. */
#ifndef PEL_OPERATORS_DENSE_H
#define PEL_OPERATORS_DENSE_H

#include "base/vec.h"

/* The functions of a pel_operator whose context points to a matrix. */
int pel_dense_multiply(void *matrix, float *y, const float *x);
int pel_dense_multiply_transposed(void *matrix, float *x, const float *y);

/* Replaces the rows by the right singular vectors, and sets `gain` to the squared singular values. Both are 0
 * where the singular value is only rounding error. */
void pel_dense_factor(pel_vec rows, pel_vec gain);

#endif
