#include "estimate/transfer.h"

#include "base/quantile.h"
#include "estimate/clipping.h"

#include <stdlib.h>

enum { BLOCK = 8, MOST_ACROSS = 96, BINS = 16, FEWEST_BLOCKS = 6, FEWEST_BINS = 4 };

/* The median of a block's estimate of the variance, over its mean, for white noise. */
static const double MEDIAN_SHARE = 0.93;

/* The network must have seen the noise rise by this factor, or else what rises is texture. */
static const double LEAST_RISE = 1.2;

/* The most that the bins may miss the line by, on average, as the logarithm of their variance. */
static const double MOST_MISS = 0.15;

typedef struct reading {
    double mean, variance, weight;
    double second, third; /* The central moments of its values themselves. */
} reading;

/* By second differences along both axes, which little but noise survives. False if the block has a value
 * that is missing or clipped. */
static bool read_block(reading *r, pel_vec image, pel_vec known, size_t corner, float clipped_at)
{
    const size_t w = image.shape.w;
    const float *v = image.data + corner;
    *r = (reading){0};
    for (size_t i = 0; i < (BLOCK + 2) * (BLOCK + 2); i++) {
        const size_t at = i / (BLOCK + 2) * w + i % (BLOCK + 2);
        if (v[at] >= clipped_at || (known.data && known.data[corner + at] == 0))
            return false;
    }
    for (size_t i = 0; i < BLOCK * BLOCK; i++) {
        const float *above = v + i / BLOCK * w + i % BLOCK, *level = above + w, *below = level + w;
        const double detail = (above[0] - 2 * above[1] + above[2]) -
                              2 * (level[0] - 2 * level[1] + level[2]) + (below[0] - 2 * below[1] + below[2]);
        r->mean += level[1] / (double)(BLOCK * BLOCK);
        r->variance += detail * detail / (36 * BLOCK * BLOCK);
    }
    for (size_t i = 0; i < BLOCK * BLOCK; i++) {
        const double away = v[(i / BLOCK + 1) * w + i % BLOCK + 1] - r->mean;
        r->second += away * away / (BLOCK * BLOCK);
        r->third += away * away * away / (BLOCK * BLOCK);
    }
    return true;
}

static int by_mean(const void *first, const void *second)
{
    const reading *a = first, *b = second;
    return a->mean != b->mean ? (a->mean > b->mean) - (a->mean < b->mean)
                              : (a->variance > b->variance) - (a->variance < b->variance);
}

/* From the darkest to the brightest. Returns how many. */
static size_t read_blocks(reading *blocks, pel_vec image, pel_vec known)
{
    const size_t h = image.shape.h - 2, w = image.shape.w - 2;
    const size_t rows = pel_min(h / BLOCK, MOST_ACROSS), columns = pel_min(w / BLOCK, MOST_ACROSS);
    const float clipped_at = pel_clipping_level(image);
    size_t count = 0;
    for (size_t i = 0; i < rows * columns; i++)
        count += read_block(&blocks[count], image, known,
                            i / columns * h / rows * image.shape.w + i % columns * w / columns, clipped_at);
    qsort(blocks, count, sizeof *blocks, by_mean);
    return count;
}

/* Bins are evenly spaced in the root of the brightness. Returns how many have enough blocks. */
static size_t gather_bins(reading bins[BINS], const reading *blocks, size_t count, float *scratch)
{
    const double low = blocks[count / 100].mean, span = blocks[count - FEWEST_BLOCKS / 2].mean - low;
    size_t filled = 0;
    for (size_t k = 1, first = 0, end = 0; k <= BINS; k++) {
        while (end < count && blocks[end].mean <= low + span * pow((double)k / BINS, 2))
            end++;
        if (end - first < FEWEST_BLOCKS)
            continue;
        for (size_t i = first; i < end; i++)
            scratch[i - first] = (float)blocks[i].variance;
        bins[filled++] =
            (reading){blocks[(first + end) / 2].mean, pel_quantile(scratch, end - first, 0.5) / MEDIAN_SHARE,
                      sqrt((double)(end - first))};
        first = end;
    }
    return filled;
}

/* By relative errors, with little weight for a bin that texture has raised. Returns the mean miss. */
static double fit_line(pel_noise *line, const reading *bins, size_t count)
{
    const double least = 0.02 * bins[count / 2].variance; /* The darkest parts may have no noise at all. */
    double misses = 0, weights = 0;
    line->dark_value = bins[0].mean;
    for (int round = 0; round < 8; round++) {
        double w = 0, wx = 0, wy = 0, wxx = 0, wxy = 0;
        misses = weights = 0;
        for (const reading *b = bins; b < bins + count; b++) {
            const double x = b->mean - line->dark_value, y = b->variance;
            const double fitted = (round ? line->dark_variance + line->slope * x : y) + least;
            const double miss = log((y + least) / fitted),
                         weight = b->weight / (fitted * fitted * hypot(1, miss / 0.05));
            w += weight, wx += weight * x, wy += weight * y, wxx += weight * x * x, wxy += weight * x * y;
            misses += b->weight * fabs(miss);
            weights += b->weight;
        }
        line->slope = fmax((w * wxy - wx * wy) / (w * wxx - wx * wx), 0);
        line->dark_variance = fmax((wy - line->slope * wx) / w, 0);
    }
    return misses / weights;
}

static bool rises_along_line(pel_noise *line, const reading *blocks, size_t count, float *scratch)
{
    const pel_noise_model *m = &line->model;
    reading bins[BINS];
    const size_t filled = gather_bins(bins, blocks, count, scratch);
    if (m->curve[0][PEL_KNOTS - 1] <= LEAST_RISE * m->curve[0][0] || filled < FEWEST_BINS ||
        !(fit_line(line, bins, filled) < MOST_MISS) ||
        line->slope * (bins[filled - 1].mean - line->dark_value) <= line->dark_variance)
        return false;
    /* The differences see the finest detail, of which correlated noise has less than its share. */
    const double whole = exp(-2 * m->spectrum[0][PEL_FREQUENCIES - 1]);
    line->slope *= whole;
    line->dark_variance *= whole;
    return true;
}

/* A flat sky has no range of brightness to draw a line through. But all cumulants of a Poisson count are
 * equal, so the gain is the third over the second. Blocks that vary much more than their noise hold stars. */
static bool is_skewed_as_counts(pel_noise *line, const reading *blocks, size_t count, float *scratch)
{
    const double n = BLOCK * BLOCK, most_variance = 1.7, deviations = 6;
    for (size_t i = 0; i < count; i++)
        scratch[i] = (float)blocks[i].variance;
    const double noise = pel_quantile(scratch, count, 0.5) / MEDIAN_SHARE;
    reading sum = {0};
    for (const reading *b = blocks; b < blocks + count; b++)
        if (b->second < most_variance * noise)
            sum = (reading){sum.mean + b->mean, .weight = sum.weight + 1, sum.second + b->second,
                            sum.third + b->third};
    line->dark_value = sum.mean / sum.weight;
    line->dark_variance = sum.second / sum.weight * n / (n - 1);
    line->slope = sum.third / sum.second * n / (n - 2);
    const double error = sqrt(6 * line->dark_variance / (n * sum.weight));
    return 2 * sum.weight > (double)count && line->slope > deviations * error &&
           fabs(log(line->dark_variance / noise)) < MOST_MISS;
}

void pel_refine_photon_line(pel_noise *noise, pel_vec image, pel_vec known, bool measurement)
{
    if (image.shape.c != 1 || pel_min(image.shape.h, image.shape.w) < 4 * BLOCK)
        return;
    const pel_mark mark = pel_run_mark(image.run);
    reading *blocks = pel_run_alloc(image.run, MOST_ACROSS * MOST_ACROSS, sizeof *blocks);
    float *scratch = pel_run_alloc(image.run, MOST_ACROSS * MOST_ACROSS, sizeof *scratch);
    const size_t count = scratch ? read_blocks(blocks, image, known) : 0;
    pel_noise line = *noise;
    if (count >= FEWEST_BLOCKS && (rises_along_line(&line, blocks, count, scratch) ||
                                   (measurement && is_skewed_as_counts(&line, blocks, count, scratch))))
        *noise = line;
    pel_run_release(image.run, mark);
}
