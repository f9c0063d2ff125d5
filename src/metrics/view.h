/* Part of an image as the metrics read it: in place, without opacity, and on [0, 1]. */
#ifndef PEL_METRICS_VIEW_H
#define PEL_METRICS_VIEW_H

#include "pellucid/options.h"

typedef struct pel_view {
    const float *data;
    size_t height, width, channels;
    size_t row_step, pixel_step; /* In floats. */
    float black, span;           /* Full scale is black + span. */
} pel_view;

pel_view pel_view_of(const pel_image *image, double black, double white);

/* On the scale of its depth, or for floats on that of pel_image_range. */
pel_view pel_view_on_own_scale(const pel_image *image);

static inline float pel_view_at(pel_view v, size_t y, size_t x, size_t channel)
{
    return (v.data[y * v.row_step + x * v.pixel_step + channel] - v.black) / v.span;
}

static inline pel_view pel_view_crop(pel_view v, pel_rect part)
{
    v.data += part.y * v.row_step + part.x * v.pixel_step;
    v.height = part.height;
    v.width = part.width;
    return v;
}

static inline bool pel_rect_fits(pel_rect r, const pel_image *image)
{
    return r.width && r.width <= image->width && r.x <= image->width - r.width && r.height &&
           r.height <= image->height && r.y <= image->height - r.height;
}

#endif
