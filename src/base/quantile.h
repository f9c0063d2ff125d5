/* Order statistics. */
#ifndef PEL_BASE_QUANTILE_H
#define PEL_BASE_QUANTILE_H

#include <stddef.h>

/* The value below which `share` of the count > 0 values lie. It reorders them, and none may be NaN. */
float pel_quantile(float *values, size_t count, double share);

#endif
