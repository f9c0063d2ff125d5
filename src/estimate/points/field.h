/* One plane of a measurement, and the points that are fitted to it. */
#ifndef PEL_ESTIMATE_POINTS_FIELD_H
#define PEL_ESTIMATE_POINTS_FIELD_H

#include "estimate/points/point.h"
#include "operators/linop.h"

/* The variance of a value v is least + slope (v - dark), and never below `least`. */
typedef struct pel_variance_line {
    double least, slope, dark;
} pel_variance_line;

static inline float pel_variance_at(const pel_variance_line *line, float value)
{
    return (float)(line->least + (value > line->dark ? line->slope * (value - line->dark) : 0));
}

/* Its planes are on the host, and reach past the frame by a margin that holds any stamp. */
typedef struct pel_field {
    pel_vec values;
    pel_vec trust; /* The square of each value's weight. 0 where it is missing, clipped or in the margin. */
    pel_vec model; /* The blurred points. */
    size_t margin;
    pel_shape frame;
    float clipped_at;

    pel_variance_line noise;
    double clutter;  /* How many times the noise's own effect on a flux the background has. */
    double crowding; /* The same, with the points that are too faint to be fitted. */
    bool starry;     /* Most of what stands out is points. */

    const pel_linop *blur;
    pel_vec core;
    double width;  /* The standard deviation of a Gaussian that is as sharp as the kernel. */
    size_t radius; /* Of the square on which a point is fitted, unless it is clipped. */

    double usual_spread, spread_range; /* The mean and the standard deviation among this field's points. */
    pel_point *points;
    size_t count, capacity;
} pel_field;

/* Between a plane of the frame's size and one of the field's. */
static inline void pel_field_widen(pel_vec out, pel_vec frame, const pel_field *field, pel_edge edge)
{
    pel_vec_window(out, frame, -(ptrdiff_t)field->margin, -(ptrdiff_t)field->margin, edge);
}

static inline void pel_field_narrow(pel_vec frame, pel_vec in, const pel_field *field)
{
    pel_vec_window(frame, in, (ptrdiff_t)field->margin, (ptrdiff_t)field->margin, PEL_EDGE_ZERO);
}

/* Fewer than these say nothing about a field. */
enum { PEL_FEW_POINTS = 8 };

/* The share of its light by which a real point's picture differs from the kernel, at the least. */
#define PEL_KERNEL_ERROR 0.03F

/* Takes Gauss-Newton steps for one point beside a sloping background, and keeps the model up to date within
 * its square. */
void pel_fit_point(pel_field *field, pel_point *p, int steps);

/* Takes it out of the model, within its square. */
void pel_forget_point(pel_field *field, const pel_point *p);

/* Fills `points` and `model`. */
void pel_search_points(pel_field *field);

#endif
