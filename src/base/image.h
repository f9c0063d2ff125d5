/* The caller's images. */
#ifndef PEL_BASE_IMAGE_H
#define PEL_BASE_IMAGE_H

#include "base/memory.h"
#include "base/vec.h"

/* Over all the slices of a volume. */
static inline size_t pel_image_pixels(const pel_image *image)
{
    return pel_max(image->slices, 1) * image->height * image->width;
}

static inline pel_shape pel_image_shape(const pel_image *image)
{
    return (pel_shape){1, image->channels, image->height, image->width, image->slices};
}

#endif
