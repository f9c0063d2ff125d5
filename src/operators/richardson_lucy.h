/* The iteration of Richardson (1972) and Lucy (1974), which climbs the likelihood of counted photons:
 *
 *     x <- x A^T (weights y / A x) / A^T weights */
#ifndef PEL_OPERATORS_RICHARDSON_LUCY_H
#define PEL_OPERATORS_RICHARDSON_LUCY_H

#include "operators/linop.h"

/* The iteration takes light below this to be this much, so scale the light to be far above it. */
#define PEL_LEAST_LIGHT 1e-3

/* Its vectors are in the range of A. Those after `light` may have no data. */
typedef struct pel_lucy {
    const pel_linop *a; /* It has no negative element. */
    size_t iterations;
    pel_vec light;   /* y, from 0 up. */
    pel_vec weights; /* 0 where a value is missing. */

    /* Where `stored` is above `clipped_from`, y only says "at least this" (Whyte, Sivic and Zisserman 2014).
     */
    pel_vec stored;
    double clipped_from;

    /* Momentum in the logarithm, which keeps the scene positive, saves most of the iterations. So that it
     * does not run away, steps are limited, and not scaled up where the measurement sees little. */
    bool accelerated;
} pel_lucy;

/* From a positive start in x. */
void pel_lucy_iterate(pel_vec x, const pel_lucy *lucy);

#endif
