/* The operator of a blur that varies across the picture. */
#ifndef PEL_OPERATORS_VARYING_H
#define PEL_OPERATORS_VARYING_H

#include "operators/field.h"
#include "operators/linop.h"
#include "pellucid/options.h"

/* Its domain and range are those of pel_convolution with a kernel of the field's size. */
const pel_linop *pel_varying_blur(pel_run *run, pel_shape frame, const pel_blur_field *field,
                                  pel_boundary boundary);

/* The same blur applied once, on the host, as pel_convolve does. `out` may be `in`. */
void pel_vary(pel_vec out, pel_vec in, const pel_blur_field *field, pel_boundary boundary);

/* How many floats the operator holds at the most, without its preconditioner. Only the shapes of the field
 * are read. */
double pel_varying_floats(const pel_blur_field *field, pel_shape frame);

#endif
