/* A blur that varies across the picture, as plain data. Each pixel gathers light by its own mix of a few
 * kernels, so a flat scene stays flat:
 *     A x = cover (sum over k of w_k (kernel_k * x)) + (1 - cover) x */
#ifndef PEL_OPERATORS_FIELD_H
#define PEL_OPERATORS_FIELD_H

#include "base/regions.h"

/* `count` equal cells side by side, in the frame's pixels. Each has a kernel at its centre. */
typedef struct pel_cells {
    size_t count;
    double start, side;
} pel_cells;

/* Its vectors are borrowed, and on the host. All zeros: one kernel serves everywhere. */
typedef struct pel_blur_field {
    pel_vec kernels; /* A batch, row by row. Each has odd sides, and one plane or one for each channel. */
    pel_cells rows, columns; /* The weights w_k interpolate linearly between their centres, */
    pel_vec level;           /* unless this plane of the frame gives each pixel its place in the batch. */
    pel_vec cover;           /* A plane of the frame, from 0 to 1. No data: 1. */
} pel_blur_field;

static inline bool pel_field_varies(const pel_blur_field *field)
{
    return pel_vec_size(field->kernels) > 0;
}

/* The kernels of a grid over a picture of h x w pixels. */
pel_blur_field pel_field_of_grid(pel_vec kernels, size_t rows, size_t columns, double h, double w);

/* The same blur, for a frame that is a part of this one. */
pel_blur_field pel_field_part(const pel_blur_field *field, pel_rect frame);

/* And for one channel alone. */
pel_blur_field pel_field_of_plane(const pel_blur_field *field, size_t plane);

/* The kernels at one pixel of the frame. Their weights, some of which may be 0, add up to the cover. */
enum { PEL_MIXED = 4 };
typedef struct pel_mix {
    size_t kernel[PEL_MIXED];
    float weight[PEL_MIXED], cover;
} pel_mix;

pel_mix pel_field_mix(const pel_blur_field *field, size_t y, size_t x);

/* The batch laid out as one picture of rows x columns tiles, in a new vector. */
pel_vec pel_field_mosaic(const pel_blur_field *field);

/* Sets a plane of the frame's size to the radius of the disk that would spread light as far as the field. */
void pel_field_radii(pel_vec radii, const pel_blur_field *field);

/* The standard deviation of a kernel's first plane along an axis, in the mean over all directions. */
double pel_kernel_spread(pel_vec kernel);

#endif
