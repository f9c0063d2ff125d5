#include "restore/white.h"

#include "support/check.h"

static int shrink(__attribute__((unused)) void *context, float *x, const float *z, size_t channels,
                  size_t height, size_t width, double tau)
{
    const double variance = 4 * WHITE_SD * WHITE_SD;
    for (size_t i = 0; i < channels * height * width; i++)
        x[i] = (float)(z[i] * variance / (variance + tau * tau));
    return 0;
}

pel_prior *white_prior(void)
{
    pel_prior *prior;
    assert_int_equal(pel_prior_from_denoiser(&prior, &(pel_denoiser){shrink, NULL, 0.002, 80}, NULL), PEL_OK);
    return prior;
}

pel_image white_picture(size_t height, size_t width, size_t channels, uint64_t seed)
{
    pel_image picture = {NULL, height, width, .channels = channels};
    assert_int_equal(pel_image_allocate(&picture, NULL), PEL_OK);
    pel_run run = pel_run_begin(1);
    run.seed = seed;
    const pel_vec values = pel_vec_wrap(&run, picture.data, (pel_shape){1, 1, height, width * channels});
    pel_vec_fill(values, 0.5);
    pel_vec_add_noise(values, WHITE_SD);
    assert_run_succeeded(&run);
    return picture;
}
