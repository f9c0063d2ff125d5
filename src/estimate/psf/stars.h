/* The stars of a picture, before anything is known of their shape. */
#ifndef PEL_ESTIMATE_PSF_STARS_H
#define PEL_ESTIMATE_PSF_STARS_H

#include "base/vec.h"

typedef struct pel_star {
    size_t row, column;
    float height; /* Of its smoothed peak, above the background. */
} pel_star;

typedef struct pel_stars {
    pel_vec light;    /* The picture less its background. Values that are not finite stay so. */
    pel_vec picture;  /* As it was given. */
    float clipped_at; /* Infinite if nothing is clipped. */
    double noise;     /* The standard deviation of the background's values. */
    double width;     /* The usual full width at half height among the bright stars. */
    pel_star *all;    /* The brightest first. */
    size_t count;
} pel_stars;

/* From one plane on the host. */
pel_stars pel_find_stars(pel_vec picture);

/* The full width at half the value of a place, up to twice `reach`: the geometric mean of both axes. */
double pel_width_at(pel_vec plane, size_t row, size_t column, size_t reach);

#endif
