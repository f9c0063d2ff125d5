/* A border is made of runs of a corner's value that start at the picture's edge. White paper and a blown sky
 * are such runs too, but a picture fades into those, and meets a border with a step. */
#include "estimate/borders.h"

#include "base/memory.h"
#include "job/blanks.h"

/* Of the runs that end within the picture, so many must end in a step: one this much higher than the next. */
static const double ABRUPT_SHARE = 0.7, ABRUPT = 2;

/* In pixels, with subsampled colour; and the most of a step that its ripples reach. */
enum { JPEG_BLOCK = 16 };
static const double RIPPLE_SHARE = 0.2;

/* A line of pixels from one of the four edges inwards. */
typedef struct ray {
    size_t start, length;
    ptrdiff_t step;
} ray;

static ray ray_at(pel_shape s, size_t index)
{
    if (index < 2 * s.h)
        return index < s.h ? (ray){index * s.w, s.w, 1} : (ray){(index - s.h + 1) * s.w - 1, s.w, -1};
    const size_t x = index - 2 * s.h;
    return x < s.w ? (ray){x, s.h, (ptrdiff_t)s.w} : (ray){(s.h - 1) * s.w + x - s.w, s.h, -(ptrdiff_t)s.w};
}

static size_t pixel_on(ray r, size_t distance)
{
    return (size_t)((ptrdiff_t)r.start + (ptrdiff_t)distance * r.step);
}

static double difference(pel_vec y, size_t pixel, size_t other)
{
    const size_t area = y.shape.h * y.shape.w;
    double sum = 0;
    for (size_t c = 0; c < y.shape.c; c++)
        sum += fabsf(y.data[c * area + pixel] - y.data[c * area + other]);
    return sum;
}

static size_t run_along(ray r, pel_vec y, size_t corner)
{
    size_t length = 0;
    while (length < r.length && difference(y, pixel_on(r, length), corner) == 0)
        length++;
    return length;
}

/* A drawing's shapes meet its ground with a step too, but are plain themselves, and a measurement is not. */
static bool is_border(pel_vec y, size_t corner)
{
    size_t ends = 0, abrupt = 0, plain = 0;
    for (size_t i = 0; i < 2 * (y.shape.h + y.shape.w); i++) {
        const ray r = ray_at(y.shape, i);
        const size_t length = run_along(r, y, corner);
        if (length == 0 || length + 4 > r.length)
            continue;
        const size_t first = pixel_on(r, length), second = pixel_on(r, length + 1);
        ends++;
        abrupt += difference(y, first, corner) > ABRUPT * difference(y, first, second);
        plain +=
            difference(y, second, pixel_on(r, length + 2)) + difference(y, second, pixel_on(r, length + 3)) ==
            0;
    }
    return 2 * ends >= pel_min(y.shape.h, y.shape.w) + 16 && (double)abrupt > ABRUPT_SHARE * (double)ends &&
           2 * plain < ends;
}

static bool blank_exact_borders(pel_job *job)
{
    const pel_vec y = job->plan.y;
    const size_t area = y.shape.h * y.shape.w, corners[] = {0, y.shape.w - 1, area - y.shape.w, area - 1};
    bool found = false;
    for (size_t k = 0; k < PEL_COUNT(corners) && pel_run_ok(&job->run); k++) {
        const pel_vec known = job->plan.known;
        if ((known.data && known.data[corners[k]] == 0) || !is_border(y, corners[k]))
            continue;
        found = true;
        for (size_t i = 0; i < 2 * (y.shape.h + y.shape.w); i++) {
            const ray r = ray_at(y.shape, i);
            for (size_t d = run_along(r, y, corners[k]); d-- > 0;)
                pel_job_blank(job, pixel_on(r, d));
        }
    }
    return found;
}

/* Over the `count` rays of one side from `first` on: the mean difference of the pixels at two distances,
 * where SIZE_MAX stands for the side's corner. */
static double difference_along(pel_vec y, size_t first, size_t count, size_t distance, size_t other)
{
    double sum = 0;
    for (size_t i = first; i < first + count; i++)
        sum += difference(y, pixel_on(ray_at(y.shape, i), distance),
                          other == SIZE_MAX ? ray_at(y.shape, first).start
                                            : pixel_on(ray_at(y.shape, i), other));
    return sum / (double)(count * y.shape.c);
}

/* JPEG leaves ripples in a bar, so there it must be straight, and is judged a whole line at a time. In the
 * block that holds the step, the ripples grow with it. */
static bool blank_rippled_bar(pel_job *job, size_t first, size_t count, double ripple)
{
    const pel_vec y = job->plan.y;
    const size_t length = ray_at(y.shape, first).length;
    size_t plain = 0;
    while (plain + 2 < length && difference_along(y, first, count, plain, SIZE_MAX) < ripple)
        plain++;
    size_t depth = 0;
    double step = 0;
    for (size_t d = pel_max(plain, 2); plain > 0 && d < plain + JPEG_BLOCK && d + 2 < length; d++) {
        const double here = difference_along(y, first, count, d, d - 1);
        depth = here > step ? d : depth;
        step = fmax(step, here);
    }
    if (depth == 0 || step < ABRUPT * fmax(difference_along(y, first, count, depth, depth + 1), ripple) ||
        difference_along(y, first, count, depth - 1, SIZE_MAX) > fmax(RIPPLE_SHARE * step, ripple))
        return false;
    for (size_t i = 0; i < count * depth; i++)
        pel_job_blank(job, pixel_on(ray_at(y.shape, first + i / depth), i % depth));
    return true;
}

static bool blank_rippled_bars(pel_job *job, double ripple)
{
    const size_t h = job->plan.y.shape.h, w = job->plan.y.shape.w, firsts[] = {0, h, 2 * h, 2 * h + w};
    bool found = false;
    for (size_t side = 0; side < PEL_COUNT(firsts) && pel_run_ok(&job->run); side++)
        found |= blank_rippled_bar(job, firsts[side], side < 2 ? h : w, ripple);
    return found;
}

void pel_blank_borders(pel_job *job)
{
    const pel_noise_model file = {.jpeg = {pel_jpeg_step(job->problem->file.jpeg_tables[0])}};
    const bool bars = file.jpeg[0] > 0 && blank_rippled_bars(job, 2 * pel_noise_of_jpeg(&file));
    if (!(blank_exact_borders(job) || bars) || !pel_run_ok(&job->run))
        return;
    pel_vec_multiply(job->plan.y, job->plan.y, job->plan.known);
    pel_note(job, "a plain border is no part of the picture, and stays as it is");
}
