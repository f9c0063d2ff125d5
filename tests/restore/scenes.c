#include "restore/scenes.h"

#include "base/random.h"
#include "pellucid/settings.h"
#include "priors/prior.h"
#include "support/check.h"

#include <stdio.h>

static pel_prior *builtin, *idle, *linear;
static pel_result kept[1000];
static size_t kept_count;

static int do_nothing(__attribute__((unused)) void *context, float *x, const float *z, size_t channels,
                      size_t height, size_t width, __attribute__((unused)) double tau)
{
    memcpy(x, z, channels * height * width * sizeof *x);
    return 0;
}

int scenes_begin(__attribute__((unused)) void **state)
{
    const pel_denoiser nothing = {do_nothing, .tau_min = 0.001, .tau_max = 100};
    if (pel_prior_load(&builtin, NULL, &(pel_prior_options){.device = PEL_DEVICE_CPU}, NULL) ||
        pel_prior_from_denoiser(&idle, &nothing, NULL) || pel_prior_from_denoiser(&linear, &nothing, NULL))
        return 1;
    linear->schedule = builtin->schedule;
    return 0;
}

int scenes_end(__attribute__((unused)) void **state)
{
    while (kept_count)
        pel_result_free(&kept[--kept_count]);
    pel_prior_free(builtin);
    pel_prior_free(idle);
    pel_prior_free(linear);
    return 0;
}

const pel_prior *builtin_prior(void)
{
    return builtin;
}

const pel_prior *idle_prior(void)
{
    return idle;
}

const pel_prior *linear_prior(void)
{
    return linear;
}

static pel_result *keep(void)
{
    assert_true(kept_count < PEL_COUNT(kept));
    return &kept[kept_count++];
}

size_t values_in(pel_image image)
{
    return image.height * image.width * image.channels;
}

pel_image flat_image(size_t height, size_t width, size_t channels, float value)
{
    pel_image *image = &keep()->image;
    *image = (pel_image){.height = height, .width = width, .channels = channels};
    assert_int_equal(pel_image_allocate(image, NULL), PEL_OK);
    for (size_t i = 0; i < values_in(*image); i++)
        image->data[i] = value;
    return *image;
}

static void drop_leaf(pel_image image, pel_stream *stream)
{
    const double radius = fmin(2 / sqrt(pel_uniform(stream)), 30), grey = 0.2 + 0.6 * pel_uniform(stream);
    const double row = pel_uniform(stream) * (double)image.height,
                 column = pel_uniform(stream) * (double)image.width;
    for (size_t c = 0; c < image.channels; c++) {
        const double colour = grey + 0.1 * (pel_uniform(stream) - 0.5);
        for (size_t y = (size_t)fmax(row - radius, 0);
             (double)y < fmin(row + radius + 1, (double)image.height); y++) {
            for (size_t x = (size_t)fmax(column - radius, 0);
                 (double)x < fmin(column + radius + 1, (double)image.width); x++) {
                const double cover = fmin(fmax(radius - hypot((double)y - row, (double)x - column), 0), 1);
                float *value = image.data + (y * image.width + x) * image.channels + c;
                *value += (float)(cover * (colour + 0.002 * ((double)x - column) - *value));
            }
        }
    }
}

pel_image leaves(size_t height, size_t width, size_t channels)
{
    const pel_image image = flat_image(height, width, channels, 0.5F);
    pel_stream stream = {.seed = 1};
    for (size_t i = 0; i < height * width / 60; i++)
        drop_leaf(image, &stream);
    return image;
}

pel_image night(size_t height, size_t width, float value)
{
    enum { NIGHT_SIDE = 300 };
    const pel_image scene = scaled(leaves(NIGHT_SIDE, NIGHT_SIDE, 1), 0.4, 0, PEL_DEPTH_FLOAT);
    for (size_t light = 0; light < 12; light++) {
        const size_t top = 35 + 90 * (light / 4) + 7 * (light % 3), left = 25 + 70 * (light % 4) + light;
        for (size_t i = 0; i < height * width; i++)
            scene.data[(top + i / width) * NIGHT_SIDE + left + i % width] = value;
    }
    return scene;
}

pel_image scaled(pel_image image, double gain, double offset, pel_depth depth)
{
    pel_image out = flat_image(image.height, image.width, image.channels, 0);
    out.depth = depth;
    for (size_t i = 0; i < values_in(image); i++) {
        const double value = gain * image.data[i] + offset;
        out.data[i] = (float)(depth == PEL_DEPTH_FLOAT
                                  ? value
                                  : round(fmin(fmax(value, 0), depth == PEL_DEPTH_8 ? 255 : 65535)));
    }
    return out;
}

pel_options options_of(const char *settings)
{
    pel_options options = pel_default_options();
    char name[32], value[32];
    for (int used; sscanf(settings, "%31s %31s%n", name, value, &used) == 2; settings += used)
        assert_int_equal(pel_options_set(&options, name, value, NULL), PEL_OK);
    return options;
}

pel_image degraded(pel_image x, pel_options options)
{
    pel_error error;
    pel_result *result = keep();
    if (pel_degrade(result, &x, &options, &error))
        fail_msg("%s", error.message);
    return result->image;
}

const pel_result *restored_with(const pel_prior *prior, pel_image y, pel_options options)
{
    pel_error error;
    pel_result *result = keep();
    if (pel_restore(result, &y, prior, &options, &error))
        fail_msg("%s", error.message);
    return result;
}

const pel_result *restored(pel_image y, pel_options options)
{
    return restored_with(builtin, y, options);
}

const pel_result *assessed(pel_image y, pel_options options)
{
    options.sampling.calls = 1;
    return restored_with(idle, y, options);
}

void assert_refused(pel_image y, pel_options options, pel_status status, const char *words)
{
    pel_error error;
    pel_result result;
    assert_int_equal(pel_restore(&result, &y, idle, &options, &error), status);
    assert_null(result.image.data);
    if (!strstr(error.message, words))
        fail_msg("\"%s\" lacks \"%s\"", error.message, words);
}

double psnr(pel_image image, pel_image truth)
{
    assert_int_equal(values_in(image), values_in(truth));
    double sum = 0;
    for (size_t i = 0; i < values_in(image); i++)
        sum += pow((double)image.data[i] - truth.data[i], 2);
    return -10 * log10(sum / (double)values_in(image));
}
