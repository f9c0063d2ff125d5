/* Where a sensor saturated. */
#ifndef PEL_ESTIMATE_CLIPPING_H
#define PEL_ESTIMATE_CLIPPING_H

#include "base/vec.h"

/* The highest value of a host plane if several reach it, which noise would not let them unless they were
 * clipped. Otherwise infinity. */
float pel_clipping_level(pel_vec plane);

#endif
