/* An even sample of a picture's values, which stands for all of them in robust statistics. */
#ifndef PEL_BASE_SAMPLE_H
#define PEL_BASE_SAMPLE_H

#include "base/vec.h"

typedef struct pel_sample {
    float *values; /* In rising order, in the run's scratch memory. */
    size_t count;
} pel_sample;

/* Of a host image, where `known` is not 0 or has no data. */
pel_sample pel_sample_of(pel_vec image, pel_vec known);

/* The value below which that share lies. 0 for an empty sample. */
double pel_sample_at(pel_sample s, double share);

#endif
