/* Whether a blur acted on light or on the stored values. */
#ifndef PEL_ESTIMATE_LINEARITY_H
#define PEL_ESTIMATE_LINEARITY_H

#include "estimate/spectrum.h"

typedef struct pel_linearity {
    double value; /* About 0 for the stored values, and from 1/2 to 1 for linear light. */
    double error; /* Its standard error. */
} pel_linearity;

/* `fit` is that of the kernel to the observed spectrum of this image. Pixels where `kept`, if it has data, is
 * below 1 do not count. */
pel_linearity pel_measure_linearity(pel_vec image, pel_vec kept, const pel_observed_spectrum *observed,
                                    const pel_spectrum *fit, pel_vec kernel);

#endif
