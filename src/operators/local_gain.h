/* A preconditioner for an operator that is a different filter in each place. With windows S_p that overlap by
 * half and whose squares add up to 1, and the gain g_p of A^T A under each,
 *     (A^T A + lambda)^-1 is about the sum over p of S_p (g_p + lambda)^-1 S_p. */
#ifndef PEL_OPERATORS_LOCAL_GAIN_H
#define PEL_OPERATORS_LOCAL_GAIN_H

#include "operators/field.h"

/* Its vectors are on the run's back end. All zeros: there is none. */
typedef struct pel_local_gain {
    pel_vec gains;  /* A spectrum for each window. Each item of the batch is a column of them that touch. */
    pel_vec window; /* One plane. */
    double factor;  /* On all the gains, for what follows the blur. */
    bool outlined;  /* The blur changes at once along some lines, where the windows are a poor guide. */
} pel_local_gain;

/* For a field whose frame starts at (top, left) of the domain. */
pel_local_gain pel_local_gain_of(pel_run *run, const pel_blur_field *field, pel_shape domain, pel_shape frame,
                                 size_t top, size_t left);

/* `out` and `in` are distinct. */
void pel_local_gain_invert(const pel_local_gain *local, pel_vec out, pel_vec in, double lambda);

/* How many floats it holds, at the most. */
double pel_local_gain_floats(const pel_blur_field *field, pel_shape domain);

#endif
