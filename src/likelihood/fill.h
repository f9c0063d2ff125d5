/* A first guess at what a mask hides. */
#ifndef PEL_LIKELIHOOD_FILL_H
#define PEL_LIKELIHOOD_FILL_H

#include "base/vec.h"

/* Continues x smoothly into the pixels where `known` is 0. */
void pel_fill_holes(pel_vec x, pel_vec known);

/* A copy of x that is so filled, or x itself if `known` has no data. */
pel_vec pel_without_holes(pel_vec x, pel_vec known);

#endif
