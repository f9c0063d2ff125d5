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
    const pel_view unit = pel_view_of(image, 0, 1);
    float low = 0, high = 0;
    for (size_t i = 0; i < unit.height * unit.width; i++) {
        for (size_t c = 0; c < unit.channels; c++) {
            const float value = unit.data[i * unit.pixel_step + c];
            low = value < low ? value : low;
            high = value > high ? value : high;
        }
    }
    /* Noise and ringing overshoot, but not that far. */
    return low > -4 && high < 4 ? unit : pel_view_of(image, low, high);
}
