/* In photons, the error's scale is
 *
 *     PEAKING |x - softened x| + NOISE sqrt(x + read variance) + HAZE (A x - the least of A x)
 *
 * `bench/volumes.py fit-bounds` finds the constants on simulated specimens, so the bounds trust the PSF. */
#include "uncertainty/volume_bounds.h"

#include "base/filter.h"

static const double PEAKING = 0.1708, NOISE = 0.0846, HAZE = 0.1303;

/* The multiple of the scale that holds each share of the errors. */
static const double LEVELS[] = {0, 0.2, 0.5, 0.68, 0.8, 0.9, 0.95, 0.98, 0.99, 0.999};
static const double MULTIPLES[] = {0, 0.06, 0.55, 1.09, 1.66, 2.49, 3.5, 4.95, 6.19, 11.76};

/* The tails are about exponential, so it is interpolated in the logarithm of the share that is missed. */
static double multiple_for(double level)
{
    size_t i = 1;
    while (i + 1 < PEL_COUNT(LEVELS) && LEVELS[i] < level)
        i++;
    const double share = log((1 - level) / (1 - LEVELS[i - 1])) / log((1 - LEVELS[i]) / (1 - LEVELS[i - 1]));
    return MULTIPLES[i - 1] + share * (MULTIPLES[i] - MULTIPLES[i - 1]);
}

static float least_of(pel_vec v)
{
    float least = INFINITY;
    for (size_t i = 0; i < pel_vec_size(v) && pel_run_ok(v.run); i++)
        least = fminf(least, v.data[i]);
    return least;
}

pel_vec pel_volume_error(pel_vec x, pel_vec blurred, const pel_photons *photons, double level)
{
    const double gain = photons->gain, multiple = multiple_for(level);
    const pel_vec width = pel_vec_like(x);
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec other = pel_vec_clone(x);
    PEL_MAP(width, RESCALE, .a = blurred, .p = least_of(blurred), .q = HAZE);
    pel_vec_soften(other);
    PEL_MAP(width, ADD_DISTANCE, .a = width, .b = x, .c = other, .p = PEAKING, .q = 1);
    PEL_MAP(other, RESCALE, .a = x, .p = photons->offset - pow(photons->read_noise, 2) / gain, .q = 1 / gain);
    PEL_MAP(other, CLAMP, .a = other, .p = 0, .q = INFINITY);
    PEL_MAP(other, ROOT, .a = other);
    pel_vec_combine(width, multiple, width, multiple * NOISE * gain, other);
    pel_run_release(x.run, mark);
    return width;
}
