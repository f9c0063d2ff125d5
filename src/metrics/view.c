#include "metrics/view.h"

pel_view pel_view_of(const pel_image *image, double black, double white)
{
    return (pel_view){image->data,
                      image->height,
                      image->width,
                      image->channels - image->alpha,
                      .row_step = image->width * image->channels,
                      .pixel_step = image->channels,
                      .black = (float)black,
                      .span = (float)(white - black)};
}

pel_view pel_view_on_own_scale(const pel_image *image)
{
    if (image->depth != PEL_DEPTH_FLOAT)
        return pel_view_of(image, 0, image->depth == PEL_DEPTH_8 ? 255 : 65535);
    double black, white;
    pel_image_range(&black, &white, image);
    return pel_view_of(image, black, white);
}
