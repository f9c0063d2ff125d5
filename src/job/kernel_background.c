/* A kernel's background, removed only on clear evidence: a level that is flat far from the kernel, unlike
 * wings or a halo, which fall towards the corners, and from which the kernel stands out, unlike a box or a
 * disk. */
#include "base/quantile.h"
#include "job/kernel.h"
#include "job/measured_psf.h"

static const double SD_PER_MAD = 1.4826;   /* For Gaussian noise, */
static const double MEDIAN_ERROR = 1.2533; /* as is this ratio of a median's standard error to a mean's. */
static const double SIGNIFICANT = 3;       /* Standard deviations. */

/* How unequal a background may be, as a share of its level. A faint wing may lie on that of a measured bead,
 * but a kernel that sums to 1 has been prepared. */
static const double UNEVEN_IF_MEASURED = 0.1, UNEVEN_IF_PREPARED = 0.01;

/* Distances from the middle, where the middle of a side is at 1 and a corner at 1.41. */
typedef struct zone {
    double from, to;
} zone;

static const zone HALFWAY = {0.5, 0.8}, SIDES = {0.8, 1.1}, OUTSIDE = {1.1, 2}, CORNERS = {1.25, 2},
                  FAR = {0.8, 2};

typedef struct survey {
    pel_vec plane;
    float *scratch; /* As large as the plane. */
} survey;

static float at(pel_vec plane, size_t y, size_t x)
{
    return plane.data[y * plane.shape.w + x];
}

static bool lies_in(zone z, pel_vec plane, size_t y, size_t x)
{
    const double distance = hypot(2 * (double)y / (double)(plane.shape.h - 1) - 1,
                                  2 * (double)x / (double)(plane.shape.w - 1) - 1);
    return z.from <= distance && distance < z.to;
}

typedef struct level {
    double median, spread; /* The spread is a robust standard deviation. */
    size_t count;
} level;

static level level_among(float *values, size_t count)
{
    if (count == 0)
        return (level){NAN, NAN, 0};
    const float median = pel_quantile(values, count, 0.5);
    for (size_t i = 0; i < count; i++)
        values[i] = fabsf(values[i] - median);
    return (level){median, SD_PER_MAD * pel_quantile(values, count, 0.5), count};
}

static level level_in(const survey *s, zone z)
{
    size_t count = 0;
    for (size_t y = 0; y < s->plane.shape.h; y++)
        for (size_t x = 0; x < s->plane.shape.w; x++)
            if (lies_in(z, s->plane, y, x))
                s->scratch[count++] = at(s->plane, y, x);
    return level_among(s->scratch, count);
}

/* From the differences between far pixels and their opposites through the middle, which is half a pixel
 * farther on with `shift`. Neither a symmetric kernel's slope nor its rings add to that. */
static double noise_of(const survey *s, size_t shift)
{
    const size_t h = s->plane.shape.h, w = s->plane.shape.w, down = h % 2 ? 0 : shift,
                 right = w % 2 ? 0 : shift;
    size_t count = 0;
    for (size_t y = down; y < h; y++)
        for (size_t x = right; x < w; x++)
            if (lies_in(FAR, s->plane, y, x))
                s->scratch[count++] = at(s->plane, y, x) - at(s->plane, h - 1 + down - y, w - 1 + right - x);
    return level_among(s->scratch, count).spread / M_SQRT2;
}

static double error_of(level l, double noise)
{
    return MEDIAN_ERROR * noise / sqrt((double)l.count);
}

static bool is_flat(const survey *s, level outside, double noise, bool whole_numbers, double sum)
{
    const double uneven =
        (fabs(sum - 1) < 1e-3 ? UNEVEN_IF_PREPARED : UNEVEN_IF_MEASURED) * fabs(outside.median);
    /* Rounding flattens a wing of a few counts, so its slope is sought over a longer way. */
    const level inner = level_in(s, whole_numbers && uneven < 1 ? HALFWAY : SIDES),
                corners = level_in(s, CORNERS);
    const double error = hypot(error_of(inner, noise), error_of(corners, noise));
    return fabs(inner.median - corners.median) <= uneven + SIGNIFICANT * error &&
           outside.spread <= uneven + 2 * noise &&
           fabs(outside.median) > SIGNIFICANT * error_of(outside, noise);
}

/* The place of the value that is farthest from the level. */
static size_t find_peak(pel_vec plane, double background)
{
    size_t peak = 0;
    for (size_t i = 0; i < pel_vec_size(plane); i++)
        peak = fabs(plane.data[i] - background) > fabs(plane.data[peak] - background) ? i : peak;
    return peak;
}

/* It is high above the noise, leaves a third of the frame at the level, and is not just the frame's corners.
 */
static bool stands_out(pel_vec plane, double background, double height, double noise)
{
    size_t at_level = 0;
    double all = 0, outside = 0;
    for (size_t i = 0; i < pel_vec_size(plane); i++) {
        const double excess = fabs(plane.data[i] - background);
        const bool raised = excess > 0.1 * height + SIGNIFICANT * noise;
        at_level += !raised;
        all += raised ? excess : 0;
        outside += raised && lies_in(OUTSIDE, plane, i / plane.shape.w, i % plane.shape.w) ? excess : 0;
    }
    return height > 8 * noise && 3 * at_level >= pel_vec_size(plane) && outside < all / 2;
}

static size_t steps_between(size_t a, size_t b)
{
    return a > b ? a - b : b - a;
}

/* Wings that are lost in each pixel's noise still raise the median of a square ring about the peak. */
static size_t reach_of_wings(const survey *s, size_t peak, double noise)
{
    const ptrdiff_t h = (ptrdiff_t)s->plane.shape.h, w = (ptrdiff_t)s->plane.shape.w;
    for (ptrdiff_t r = 1;; r++) {
        size_t count = 0;
        for (ptrdiff_t down = -r; down <= r; down++) {
            for (ptrdiff_t right = -r; right <= r; right += down == -r || down == r ? 1 : 2 * r) {
                const ptrdiff_t y = (ptrdiff_t)peak / w + down, x = (ptrdiff_t)peak % w + right;
                if (0 <= y && y < h && 0 <= x && x < w)
                    s->scratch[count++] = at(s->plane, (size_t)y, (size_t)x);
            }
        }
        const level ring = level_among(s->scratch, count);
        if (!(ring.median > 2 * error_of(ring, noise)))
            return (size_t)r - 1;
    }
}

/* Beyond the wings, what is within the noise goes. */
static void remove_noise(const survey *s, size_t peak, double noise)
{
    const size_t w = s->plane.shape.w, reach = reach_of_wings(s, peak, noise);
    for (size_t i = 0; i < pel_vec_size(s->plane); i++) {
        const bool near = steps_between(i / w, peak / w) <= reach && steps_between(i % w, peak % w) <= reach;
        if (s->plane.data[i] <= (near ? 0 : SIGNIFICANT * noise))
            s->plane.data[i] = 0;
    }
}

/* `sign` is 1 for a bright kernel on that level, -1 for a dark one, and 0 if there is no background. */
typedef struct backdrop {
    double level, noise, sign;
    size_t peak;
} backdrop;

static backdrop find_background(const survey *s, bool whole_numbers)
{
    enum { LEAST_SIDE = 5 };
    const pel_vec plane = s->plane;
    const size_t size = pel_vec_size(plane);
    if (!s->scratch || plane.shape.h < LEAST_SIDE || plane.shape.w < LEAST_SIDE)
        return (backdrop){0};
    const level outside = level_in(s, OUTSIDE);
    const double sum = pel_vec_mean(plane) * (double)size;
    if (fabs(outside.median) * (double)size <= 0.01 * fabs(sum)) /* Too little to matter. */
        return (backdrop){0};
    const double noise = fmin(noise_of(s, 0), noise_of(s, 1));
    const size_t peak = find_peak(plane, outside.median);
    const double height = plane.data[peak] - outside.median;
    if (!is_flat(s, outside, noise, whole_numbers, sum) ||
        !stands_out(plane, outside.median, fabs(height), noise))
        return (backdrop){0};
    return (backdrop){outside.median, fmax(noise, outside.spread), height > 0 ? 1 : -1, peak};
}

/* A volume's shows in the slice that is in focus. In the others the light itself reaches the corners. */
void pel_remove_kernel_background(pel_job *job, pel_vec channel, bool whole_numbers)
{
    const bool deep = channel.shape.slices > 1;
    const pel_vec plane = deep ? pel_vec_plane(channel, (size_t)pel_brightest_voxel(channel).front) : channel;
    const survey s = {plane, pel_run_alloc(&job->run, pel_vec_size(plane), sizeof(float))};
    const backdrop b = find_background(&s, whole_numbers);
    if (b.sign == 0)
        return;
    PEL_MAP(channel, RESCALE, .a = channel, .p = b.level, .q = b.sign);
    if (deep)
        pel_quieten_psf(channel, b.noise);
    else
        remove_noise(&s, b.peak, b.noise);
    pel_note(job,
             b.sign > 0 ? "kernel: removed a background of %.4g"
                        : "kernel: read as dark on a background of %.4g",
             b.level);
}
