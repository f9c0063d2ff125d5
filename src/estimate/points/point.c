#include "estimate/points/point.h"

enum { TAPS = 2 * PEL_POINT_REACH + 1, CORE_RADIUS = PEL_MOST_RADIUS + PEL_POINT_REACH };

/* From this variance up, a sampled Gaussian has the moments of the continuous one. */
static const double WELL_SAMPLED = 2. / 3;

/* A point's light along one axis. Tap PEL_POINT_REACH is its own pixel. */
typedef struct profile {
    float at[TAPS];
    int first, last; /* Of the taps that are not 0. */
} profile;

static profile gaussian(double place, double variance)
{
    const double middle = PEL_POINT_REACH + place, reach = 4 * sqrt(variance);
    profile p = {.first = (int)fmax(ceil(middle - reach), 0), .last = (int)fmin(middle + reach, TAPS - 1)};
    float sum = 0;
    for (int i = p.first; i <= p.last; i++)
        sum += p.at[i] = pel_expf((float)(-(i - middle) * (i - middle) / (2 * variance)));
    for (int i = p.first; i <= p.last; i++)
        p.at[i] /= sum;
    return p;
}

/* Filters by (a, 1 - 2 a, a), which adds 2 a to the variance. */
static profile widened(profile p, double variance)
{
    const float a = (float)variance / 2;
    profile out = {.first = p.first - 1, .last = p.last + 1};
    for (int i = out.first; i <= out.last; i++)
        out.at[i] = p.at[i] + a * (p.at[i - 1] - 2 * p.at[i] + p.at[i + 1]);
    return out;
}

/* The cubic of Catmull and Rom moves a blurred point without widening it. */
static profile exact_profile(double place, double variance)
{
    if (variance >= WELL_SAMPLED)
        return gaussian(place, variance);
    const int below = PEL_POINT_REACH + (int)floor(place);
    const float f = (float)(place - floor(place)), g = 1 - f;
    profile p = {.first = below - 1, .last = below + 2};
    p.at[below - 1] = -f * g * g / 2;
    p.at[below] = g + f * g * (1 - 1.5F * f);
    p.at[below + 1] = f + f * g * (1 - 1.5F * g);
    p.at[below + 2] = -f * f * g / 2;
    return widened(widened(p, variance / 2), variance / 2);
}

/* Sharing the light between two pixels, in the ratio f to 1 - f, already takes a variance of f (1 - f). */
static profile positive_profile(double place, double variance)
{
    if (variance >= WELL_SAMPLED)
        return gaussian(place, variance);
    const int below = PEL_POINT_REACH + (int)floor(place);
    const double f = place - floor(place), rest = fmax(variance - f * (1 - f), 0);
    profile p = {.first = below, .last = below + 1};
    p.at[below] = (float)(1 - f);
    p.at[below + 1] = (float)f;
    return widened(widened(p, rest / 2), rest / 2);
}

pel_vec pel_kernel_core(pel_vec kernel)
{
    const pel_vec core = pel_vec_resized(kernel, 2 * CORE_RADIUS + 1, 2 * CORE_RADIUS + 1);
    pel_vec_window(core, kernel, (ptrdiff_t)(kernel.shape.h / 2) - CORE_RADIUS,
                   (ptrdiff_t)(kernel.shape.w / 2) - CORE_RADIUS, PEL_EDGE_ZERO);
    return core;
}

/* out = the sum over the taps i of p[i] in[-(i - PEL_POINT_REACH) stride] */
static void convolve_row(float *restrict out, const float *restrict in, ptrdiff_t stride, const profile *p,
                         size_t count)
{
    memset(out, 0, count * sizeof *out);
    for (int i = p->first; i <= p->last; i++)
        for (size_t x = 0; x < count; x++)
            out[x] += p->at[i] * (in - (i - PEL_POINT_REACH) * stride)[x];
}

void pel_point_stamp(pel_stamp *out, const pel_point *p, pel_vec core)
{
    const profile across = exact_profile(p->value[PEL_RIGHT], p->value[PEL_SPREAD]);
    const profile down = exact_profile(p->value[PEL_DOWN], p->value[PEL_SPREAD]);
    const size_t side = 2 * p->radius + 1, w = core.shape.w, corner = PEL_MOST_RADIUS - p->radius;
    for (size_t y = 0; y < side; y++) {
        float row[PEL_STAMP_SIDE + TAPS];
        const size_t skipped = (size_t)(TAPS - 1 - across.last);
        convolve_row(row + skipped, core.data + (corner + PEL_POINT_REACH + y) * w + corner + skipped,
                     (ptrdiff_t)w, &down, side + (size_t)(across.last - across.first));
        convolve_row(out->at + y * side, row + PEL_POINT_REACH, 1, &across, side);
    }
}

static float *corner_of(pel_vec plane, const pel_point *p)
{
    return plane.data + (p->row - PEL_POINT_REACH) * plane.shape.w + p->column - PEL_POINT_REACH;
}

void pel_point_deposit(pel_vec plane, const pel_point *p)
{
    const profile across = exact_profile(p->value[PEL_RIGHT], p->value[PEL_SPREAD]);
    const profile down = exact_profile(p->value[PEL_DOWN], p->value[PEL_SPREAD]);
    float *corner = corner_of(plane, p);
    for (int y = down.first; y <= down.last; y++)
        for (int x = across.first; x <= across.last; x++)
            corner[(size_t)y * plane.shape.w + (size_t)x] +=
                (float)p->value[PEL_FLUX] * down.at[y] * across.at[x];
}

typedef struct picture {
    float at[TAPS][TAPS];
} picture;

/* With one term moved by so many of its errors. A point whose place is unsure is drawn that much wider. */
static picture picture_of(const pel_point *p, size_t term, double errors)
{
    double v[PEL_POINT_TERMS];
    memcpy(v, p->value, sizeof v);
    v[term] += errors * p->error[term];
    const double unsure = (pow(p->error[PEL_RIGHT], 2) + pow(p->error[PEL_DOWN], 2)) / 2;
    const double spread = fmin(fmax(v[PEL_SPREAD], 0) + unsure, PEL_MOST_SPREAD);
    const profile across =
        positive_profile(pel_clampf((float)v[PEL_RIGHT], -PEL_MOST_SHIFT, PEL_MOST_SHIFT), spread);
    const profile down =
        positive_profile(pel_clampf((float)v[PEL_DOWN], -PEL_MOST_SHIFT, PEL_MOST_SHIFT), spread);
    picture out;
    for (size_t y = 0; y < TAPS; y++)
        for (size_t x = 0; x < TAPS; x++)
            out.at[y][x] = (float)v[PEL_FLUX] * down.at[y] * across.at[x];
    return out;
}

/* The values are far from linear in the terms, so each is moved well out, to either side. */
void pel_point_draw(pel_vec light, pel_vec variance, const pel_point *p)
{
    const float far = 2;
    const picture best = picture_of(p, PEL_FLUX, 0);
    float *drawn = corner_of(light, p), *doubt = corner_of(variance, p);
    for (size_t y = 0; y < TAPS; y++)
        for (size_t x = 0; x < TAPS; x++)
            drawn[y * light.shape.w + x] += best.at[y][x];
    for (size_t term = 0; term < PEL_POINT_TERMS; term++) {
        const picture less = picture_of(p, term, -far), more = picture_of(p, term, far);
        for (size_t y = 0; y < TAPS; y++)
            for (size_t x = 0; x < TAPS; x++) {
                const float a = (less.at[y][x] - best.at[y][x]) / far,
                            b = (more.at[y][x] - best.at[y][x]) / far;
                doubt[y * light.shape.w + x] += a * a > b * b ? a * a : b * b;
            }
    }
}
