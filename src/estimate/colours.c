/* The colours of one picture show the same edges, so their gradients are parallel or opposed. Different dyes
 * light different things. */
#include "estimate/colours.h"

#include "base/quantile.h"
#include "samplers/methods.h"

/* Photographs reach 0.5 to 1 even through blur and noise, and unrelated pictures stay near 0. Dyes in the
 * same cells, which share their outlines, reach about 0.25. */
static const double LEAST_ALIGNMENT = 0.35;

/* Noise hides the edges at first, so the picture is halved a few times. With fewer than so many pixels left,
 * chance alone would align them. */
enum { HALVINGS = 3, LEAST_PIXELS = 100 };

static pel_vec halved(pel_vec v)
{
    const pel_vec half = pel_vec_resized(v, v.shape.h / 2, v.shape.w / 2);
    for (size_t row = 0; row < pel_vec_planes(half) * half.shape.h && pel_run_ok(v.run); row++) {
        const float *a = v.data + (row / half.shape.h * v.shape.h + row % half.shape.h * 2) * v.shape.w;
        const float *b = a + v.shape.w;
        for (size_t x = 0; x < half.shape.w; x++)
            half.data[row * half.shape.w + x] = (a[2 * x] + a[2 * x + 1] + b[2 * x] + b[2 * x + 1]) / 4;
    }
    return half;
}

/* The mean of cos(2 angle) between the gradients of two planes, weighted by both their lengths. Next to a
 * pixel of which nothing is known, they are NaN and do not count. */
static float alignment(pel_vec first, pel_vec second)
{
    const size_t w = first.shape.w;
    double aligned = 0, total = 0;
    for (size_t y = 0; y + 1 < first.shape.h; y++)
        for (size_t x = 0; x + 1 < w; x++) {
            const float *a = first.data + y * w + x, *b = second.data + y * w + x;
            const double a1 = a[w + 1] - a[0], a2 = a[w] - a[1], b1 = b[w + 1] - b[0], b2 = b[w] - b[1];
            const double dot = a1 * b1 + a2 * b2, cross = a1 * b2 - a2 * b1;
            const double lengths = sqrt(dot * dot + cross * cross);
            if (lengths > 0) {
                aligned += (dot * dot - cross * cross) / lengths;
                total += lengths;
            }
        }
    return total > 0 ? (float)(aligned / total) : 0;
}

/* Two pairs of the three are enough to tie all the channels together. */
static bool aligned(pel_vec sums, pel_vec known)
{
    const pel_vec means = known.data ? pel_vec_like(sums) : sums;
    if (known.data)
        PEL_MAP(means, QUOTIENT, .a = sums, .b = known, .p = 1);
    float pairs[3] = {0};
    for (size_t c = 0; c < 3 && pel_run_ok(sums.run); c++)
        pairs[c] = alignment(pel_vec_plane(means, c), pel_vec_plane(means, (c + 1) % 3));
    return pel_quantile(pairs, 3, 0.5) > LEAST_ALIGNMENT;
}

static bool can_be_halved(pel_shape s)
{
    return s.h >= 4 && s.w >= 4 && (s.h / 2) * (s.w / 2) >= LEAST_PIXELS;
}

static bool looks_like_colours(pel_vec image, pel_vec known)
{
    const pel_mark mark = pel_run_mark(image.run);
    bool colours = !can_be_halved(image.shape); /* Too small to show otherwise. */
    for (int i = 0; i < HALVINGS && !colours && can_be_halved(image.shape); i++) {
        image = halved(image);
        known = known.data ? halved(known) : known;
        colours = aligned(image, known);
    }
    pel_run_release(image.run, mark);
    return colours;
}

/* The published methods solve the textbook problem. With a stated noise, only colours differ from channels
 * that the prior takes as one batch. */
bool pel_channels_may_be_separate(const pel_options *options, size_t count)
{
    const pel_problem *p = &options->problem;
    if (count < 2 || p->custom.height)
        return false;
    if (p->channels != PEL_CHANNELS_AUTO)
        return p->channels == PEL_CHANNELS_SEPARATE;
    return pel_is_fast(&options->sampling) && (count == 3 ? !p->file.jpeg_tables[1][0] : isnan(p->noise));
}

bool pel_channels_are_separate(const pel_options *options, pel_vec image, pel_vec known)
{
    const pel_problem *p = &options->problem;
    return pel_channels_may_be_separate(options, image.shape.c) &&
           (image.shape.c != 3 || p->channels == PEL_CHANNELS_SEPARATE || p->file.measurement ||
            !looks_like_colours(image, known));
}
