#include "base/image.h"

pel_status pel_image_check(const pel_image *image, pel_error *err)
{
    const double pixels = (double)image->height * (double)image->width;
    if (image->slices > 1 && (double)image->slices * pixels > PEL_MAX_VOXELS)
        return pel_blame(err, "image", PEL_ERR_LIMIT,
                         "a %zux%zux%zu volume is past the limit of %d million voxels", image->width,
                         image->height, image->slices, PEL_MAX_VOXELS / 1000000);
    if (pixels > PEL_MAX_PIXELS)
        return pel_blame(err, "image", PEL_ERR_LIMIT, "a %zux%zu image is past the limit of %d megapixels",
                         image->width, image->height, PEL_MAX_PIXELS / 1000000);
    if (image->channels > PEL_MAX_CHANNELS)
        return pel_blame(err, "image", PEL_ERR_LIMIT, "%zu channels are past the limit of %d",
                         image->channels, PEL_MAX_CHANNELS);
    return PEL_OK;
}

pel_status pel_image_allocate(pel_image *image, pel_error *err)
{
    image->data = NULL;
    if (pel_image_check(image, err) != PEL_OK)
        return PEL_ERR_LIMIT;
    image->data = pel_alloc(pel_image_pixels(image), image->channels * sizeof(float));
    if (!image->data)
        return pel_fail(err, PEL_ERR_MEMORY, "out of memory for a %zux%zu image", image->width,
                        image->height);
    return PEL_OK;
}

void pel_image_free(pel_image *image)
{
    pel_free(image->data);
    *image = (pel_image){0};
}
