#include "base/range.h"

#include "base/error.h"
#include "base/image.h"
#include "base/quantile.h"

#include <math.h>

typedef struct extent {
    double low, high;
} extent;

/* The range of the finite values in an even sample of the image, less the share `tail` at either end. */
static extent sampled_extent(const pel_image *image, double tail)
{
    enum { SAMPLES = 1 << 13 };
    float sample[SAMPLES];
    const size_t colours = image->channels - image->alpha, total = pel_image_pixels(image) * colours;
    size_t count = 0;
    for (size_t i = 0; i < pel_min(total, SAMPLES); i++) {
        /* Steps of the golden ratio never fall into step with rows or channels. */
        const size_t at =
            total <= SAMPLES ? i : (size_t)(fmod((double)i * 0.6180339887498949, 1) * (double)total);
        sample[count] = image->data[at / colours * image->channels + at % colours];
        count += isfinite(sample[count]) != 0;
    }
    if (count == 0)
        return (extent){0, 1};
    return (extent){pel_quantile(sample, count, tail), pel_quantile(sample, count, 1 - tail)};
}

static extent full_extent(const pel_image *image)
{
    float low = INFINITY, high = -INFINITY;
    const size_t colours = image->channels - image->alpha;
    for (size_t i = 0; i < pel_image_pixels(image); i++) {
        for (size_t c = 0; c < colours; c++) {
            const float value = image->data[i * image->channels + c];
            low = value < low && isfinite(value) ? value : low;
            high = value > high && isfinite(value) ? value : high;
        }
    }
    return low <= high ? (extent){low, high} : (extent){0, 1};
}

/* Cameras put 8, 10, 12 or 14 bits in the low end of 16. */
static double top_of_used_bits(const pel_image *image)
{
    const double highest = full_extent(image).high;
    int bits = 8;
    while (bits < 16 && highest >= 1 << bits)
        bits += 2;
    return (1 << bits) - 1;
}

static pel_range float_range(const pel_image *image, bool from_zero)
{
    extent e = sampled_extent(image, 0.001);
    if (e.low == e.high) /* A few stars on an empty sky. */
        e = full_extent(image);
    if (e.low >= -0.6 && e.high >= 0.02 && e.high <= 2)
        return (pel_range){0, 1, true};

    /* Integers that were only converted. Noise may have carried them a little past the ends. */
    static const double tops[] = {255, 4095, 65535};
    for (size_t i = 0; i < PEL_COUNT(tops); i++)
        if (e.low >= -0.2 * tops[i] && e.low <= 0.5 * tops[i] && e.high >= 0.7 * tops[i] &&
            e.high <= 1.2 * tops[i])
            return (pel_range){0, tops[i], true};

    if (e.low == e.high)
        return e.high == 0 ? (pel_range){0, 1} : (pel_range){fmin(e.low, 0), fmax(e.high, 0)};
    return (pel_range){from_zero && fabs(e.low) < 0.25 * e.high ? 0 : e.low, e.high};
}

pel_range pel_range_of(const pel_image *image, bool from_zero)
{
    if (image->depth == PEL_DEPTH_FLOAT)
        return float_range(image, from_zero);
    return (pel_range){0, image->depth == PEL_DEPTH_16 ? top_of_used_bits(image) : 255, true};
}

void pel_image_range(double *black, double *white, const pel_image *image)
{
    const pel_range range = pel_range_of(image, true);
    *black = range.black;
    *white = range.white;
}
