/* The blur of a rigid camera that shifts, and turns about its axis. Small turns about the other two axes are
 * shifts. A roll moves each point at right angles to its offset from the middle, so its kernel is
 *     sum over rolls of (the shifts made at that roll), moved by roll * (the offset, turned by a right angle)
 */
#ifndef PEL_OPERATORS_TURN_H
#define PEL_OPERATORS_TURN_H

#include "operators/field.h"

/* A point of the picture, from its middle, in units of half its diagonal. */
typedef struct pel_offset {
    double down, right;
} pel_offset;

/* A motion is a host vector with the time spent in each pose. It has a plane of shifts for each of an odd
 * number of rolls, which move the corners by one pixel more each. The middle one does not roll. */

/* A new motion, from the poses at evenly spaced moments. */
typedef struct pel_pose {
    double roll, down, right;
} pel_pose;

enum { PEL_MOMENTS = 256 };
pel_vec pel_motion_along(pel_run *run, const pel_pose path[PEL_MOMENTS]);

/* The kernel at a point, and the adjoint of that, added to the motion. All sides are odd. */
void pel_turn_kernel(pel_vec kernel, pel_vec motion, pel_offset at);
void pel_turn_gather(pel_vec motion, pel_vec kernel, pel_offset at);

/* Its kernels over a picture of h x w pixels. Without rows and columns, as many as it needs. The mean roll
 * is taken out, so that a restoration is not tilted. */
pel_blur_field pel_turn_field(pel_vec motion, size_t rows, size_t columns, double h, double w);

/* The same for a motion that is drawn from the seed. It uses none of the run's own draws. */
pel_blur_field pel_random_turn(pel_run *run, uint64_t seed, size_t rows, size_t columns, double h, double w);

/* No kernel of such a motion is wider. */
enum { PEL_TURN_SIDE = 41 };

#endif
