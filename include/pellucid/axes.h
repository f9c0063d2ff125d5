/* Arrays whose axes are some of time, depth, channel, row and column, in any order. A hyperstack is one
 * volume for each time and channel:
 *
 *     pel_layout_of(&layout, "TZCYX", shape, 5, &error);
 *     pel_image volume = pel_layout_volume(&layout);
 *     pel_image_allocate(&volume, &error);
 *     pel_layout_gather(&volume, &layout, (pel_stretch){array, 0, count}, time, channel);
 *     pel_restore(&result, &volume, prior, &options, &error);
 *     pel_layout_scatter((pel_stretch){restored, 0, count}, &layout, &result.image, time, channel); */
#ifndef PELLUCID_AXES_H
#define PELLUCID_AXES_H

#include "pellucid/types.h"

#define PEL_AXIS_LETTERS "TZCYX"
typedef enum pel_axis { PEL_AXIS_T, PEL_AXIS_Z, PEL_AXIS_C, PEL_AXIS_Y, PEL_AXIS_X, PEL_AXES } pel_axis;

/* An axis that the array lacks has the size 1. */
typedef struct pel_layout {
    size_t sizes[PEL_AXES], strides[PEL_AXES];
    pel_axis last; /* The one whose values adjoin. */
} pel_layout;

/* Fails unless `axes` has Y, X and any of T, Z and C, once each and in either case. */
PEL_API pel_status pel_axes_check(const char *axes, pel_error *err);

/* Of an array without gaps, which has a side for each letter, the slowest first. */
PEL_API pel_status pel_layout_of(pel_layout *layout, const char *axes, const size_t *shape, size_t count,
                                 pel_error *err);

/* The sizes of one volume, without data. */
PEL_API pel_image pel_layout_volume(const pel_layout *layout);

/* The array's values from number `first` on: all of them, or whole runs along its last axis, such as a page.
 */
typedef struct pel_stretch {
    float *values;
    size_t first, count;
} pel_stretch;

/* These copy what the stretch holds of the volume at that time and channel. */
PEL_API void pel_layout_gather(pel_image *volume, const pel_layout *layout, pel_stretch from, size_t time,
                               size_t channel);
PEL_API void pel_layout_scatter(pel_stretch to, const pel_layout *layout, const pel_image *volume,
                                size_t time, size_t channel);

#endif
