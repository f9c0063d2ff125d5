/* What a graph means, in plain loops and double precision. It needs only libc, so that it also runs under
 * emulation. */
#ifndef PEL_TESTS_NET_REFERENCE_H
#define PEL_TESTS_NET_REFERENCE_H

#include "net/graph.h"

/* The value `output` for one planar h x w image, in memory that the caller frees. */
double *reference_forward(const pel_graph *g, pel_value output, const double *input, int h, int w,
                          const float *conditioning);

#endif
