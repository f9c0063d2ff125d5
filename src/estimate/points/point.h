/* One point of light, and how it looks through a blur. */
#ifndef PEL_ESTIMATE_POINTS_POINT_H
#define PEL_ESTIMATE_POINTS_POINT_H

#include "base/vec.h"

/* What is fitted: the flux, the place in pixels from the point's own, and the variance of its light along
 * either axis in pixels squared. That is 0 for a star if the kernel is a star too. */
enum { PEL_FLUX, PEL_RIGHT, PEL_DOWN, PEL_SPREAD, PEL_POINT_TERMS };

enum {
    PEL_MOST_SHIFT = 2,
    PEL_MOST_SPREAD = 4,
    PEL_POINT_REACH = 10, /* With those, its light lies within so many pixels of its own. */
    PEL_MOST_RADIUS = 24, /* Of the square on which it is fitted. */
    PEL_STAMP_SIDE = 2 * PEL_MOST_RADIUS + 1,
};

typedef struct pel_point {
    size_t row, column, radius;
    double value[PEL_POINT_TERMS], error[PEL_POINT_TERMS]; /* Errors are standard deviations. */
    double seen_spread, seen_variance; /* By its own pixels alone, without a belief about the field. */
    double misfit; /* The power that the fit leaves beyond noise, as a share of the point's own. */
} pel_point;

/* The square of the point's radius, in rows without gaps. */
typedef struct pel_stamp {
    float at[PEL_STAMP_SIDE * PEL_STAMP_SIDE];
} pel_stamp;

/* A new plane with the middle of a kernel, as the next function needs it. */
pel_vec pel_kernel_core(pel_vec kernel);

/* The blurred point, at a flux of 1. */
void pel_point_stamp(pel_stamp *out, const pel_point *p, pel_vec core);

/* Adds the point to a plane, such that blurring that gives its stamp. Some values may be negative. */
void pel_point_deposit(pel_vec plane, const pel_point *p);

/* Adds the point as it is to be seen, nowhere negative and with its flux and centroid, to one plane, and the
 * variance of those values to another. */
void pel_point_draw(pel_vec light, pel_vec variance, const pel_point *p);

#endif
