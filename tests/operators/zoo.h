/* One of every operator, for suites that must hold for all of them, on any back end. */
#ifndef PEL_TESTS_ZOO_H
#define PEL_TESTS_ZOO_H

#include "operators/operators.h"

extern const size_t zoo_size;

/* Operator `index`, with random parts, measuring images of about the shape `measured`. */
const pel_linop *zoo_operator(const char **name, pel_run *run, size_t index, pel_shape measured);

/* Positive, lopsided, and with a sum of 1 in each plane. */
pel_vec random_kernel(pel_run *run, pel_shape shape);

#endif
