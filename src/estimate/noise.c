/* Noise from the flattest 8x8 blocks, after Ponomarenko et al. (2007). Blocks are chosen by their low
 * frequencies and measured in their high ones. Under white noise the two are independent, so the choice does
 * not bias the measure. */
#include "estimate/noise.h"

#include "base/memory.h"
#include "base/quantile.h"
#include "estimate/jpeg_blocks.h"

#include <stdlib.h>

enum { SIDE = PEL_BLOCK_SIDE, MAX_BLOCKS = 6000, FEW_BLOCKS = 24 };

/* The DCT's coefficients (u, v), in bands of u + v: 1 and 2, 3 to 5, 6 and 7, and the rest. */
typedef enum band { LOW, MIDDLE, UPPER, HIGH, BANDS } band;
static const float band_size[BANDS] = {5, 15, 15, 28};

static band band_of(int u, int v)
{
    return u + v < 3 ? LOW : u + v < 6 ? MIDDLE : u + v < 8 ? UPPER : HIGH;
}

/* Ways in which a block hides the noise. Photon counts are often 0 without being clipped. */
typedef enum flaw { SOUND, AT_BLACK, AT_WHITE_OR_FLAT } flaw;

typedef struct block {
    float mean;
    float power[3][BANDS]; /* Mean squares, for each colour. */
    flaw flaw;
} block;

/* Orthonormal opponent colours. Pictures have little fine detail in the last two. */
static const float opponent[3][3] = {
    {0.577350F, 0.577350F, 0.577350F}, {0.707107F, 0, -0.707107F}, {0.408248F, -0.816497F, 0.408248F}};

/* Separate grey pictures are taken to share one sensor, and the first speaks for all. */
static size_t colours_of(pel_vec image)
{
    return image.shape.c == 3 ? 3 : 1;
}

static float colour_at(pel_vec image, size_t colour, size_t pixel)
{
    const size_t area = image.shape.h * image.shape.w;
    if (image.shape.c != 3)
        return image.data[colour * area + pixel];
    const float *weight = opponent[colour], *value = image.data + pixel;
    return weight[0] * value[0] + weight[1] * value[area] + weight[2] * value[2 * area];
}

static flaw flaw_of(pel_vec image, size_t corner)
{
    size_t black = 0, white = 0, same = 0;
    for (size_t c = 0; c < image.shape.c; c++) {
        const float *first = pel_vec_plane(image, c).data + corner;
        for (size_t i = 0; i < SIDE * SIDE; i++) {
            const float value = first[i / SIDE * image.shape.w + i % SIDE];
            black += fabsf(value + 1) < 1e-6F;
            white += fabsf(value - 1) < 1e-6F;
            same += value == *first;
        }
    }
    if (white > image.shape.c || same == image.shape.c * SIDE * SIDE)
        return AT_WHITE_OR_FLAT;
    return black > image.shape.c ? AT_BLACK : SOUND;
}

static block measure_block(pel_vec image, size_t corner, const pel_square *basis)
{
    block b = {.flaw = flaw_of(image, corner)};
    for (size_t colour = 0; colour < colours_of(image); colour++) {
        pel_square dct;
        for (size_t y = 0; y < SIDE; y++)
            for (size_t x = 0; x < SIDE; x++)
                dct.at[y][x] = colour_at(image, colour, corner + y * image.shape.w + x);
        pel_dct(&dct, basis);
        b.mean = colour == 0 ? dct.at[0][0] / SIDE / (image.shape.c == 3 ? sqrtf(3) : 1) : b.mean;
        for (int u = 0; u < SIDE; u++)
            for (int v = u == 0; v < SIDE; v++)
                b.power[colour][band_of(u, v)] += dct.at[u][v] * dct.at[u][v];
        for (band k = LOW; k < BANDS; k++)
            b.power[colour][k] /= band_size[k];
    }
    return b;
}

static bool all_known(pel_vec known, size_t corner, size_t side)
{
    for (size_t i = 0; i < side * side && known.data; i++)
        if (known.data[corner + i / side * known.shape.w + i % side] == 0)
            return false;
    return true;
}

static size_t measure_blocks(block *blocks, pel_vec image, pel_vec known)
{
    const pel_square basis = pel_dct_basis();
    const size_t h = image.shape.h, w = image.shape.w;
    size_t step = 3, count = 0; /* An odd step does not keep to a JPEG's grid. */
    while (pel_ceil_div(h, step) * pel_ceil_div(w, step) > MAX_BLOCKS)
        step += 2;
    for (size_t y = 0; y + SIDE <= h; y += step)
        for (size_t x = 0; x + SIDE <= w; x += step)
            if (all_known(known, y * w + x, SIDE))
                blocks[count++] = measure_block(image, y * w + x, &basis);
    return count;
}

/* Drops the blocks with a flaw from `least` up, unless they are nearly all there is: then the picture really
 * is that clean. */
static size_t drop_flawed(block *blocks, size_t count, flaw least)
{
    size_t sound = 0;
    for (size_t i = 0; i < count; i++)
        sound += blocks[i].flaw < least;
    if (sound < pel_max(FEW_BLOCKS, count / 20))
        return count;
    for (size_t i = 0, kept = 0; i < count; i++)
        if (blocks[i].flaw < least)
            blocks[kept++] = blocks[i];
    return sound;
}

/* For tiny or riddled pictures: the median of |a - b - c + d| / 2 over 2x2 squares (Donoho and Johnstone
 * 1994). */
static double from_squares(pel_vec image, pel_vec known, float *scratch)
{
    const size_t w = image.shape.w;
    double least = INFINITY;
    for (size_t colour = 0; colour < colours_of(image); colour++) {
        size_t count = 0;
        for (size_t i = 0; i + w + 1 < image.shape.h * w && count < MAX_BLOCKS; i++)
            if ((i + 1) % w && all_known(known, i, 2))
                scratch[count++] =
                    fabsf(colour_at(image, colour, i) - colour_at(image, colour, i + 1) -
                          colour_at(image, colour, i + w) + colour_at(image, colour, i + w + 1)) /
                    2;
        least = fmin(least, count >= FEW_BLOCKS ? 1.4826 * pel_quantile(scratch, count, 0.5) : 0);
    }
    return least;
}

static float power_below(const block *b, band end)
{
    float sum = 0;
    for (size_t colour = 0; colour < 3; colour++)
        for (band k = LOW; k < end; k++)
            sum += band_size[k] * b->power[colour][k];
    return sum;
}

/* The mean of the `share` of the blocks that have the least in the bands below `end`. */
static block flattest(const block *blocks, size_t count, band end, double share, float *scratch)
{
    for (size_t i = 0; i < count; i++)
        scratch[i] = power_below(&blocks[i], end);
    const float limit =
        pel_quantile(scratch, count, fmin(fmax(share, (double)FEW_BLOCKS / (double)count), 1));
    block mean = {0};
    float chosen = 0;
    for (const block *b = blocks; b < blocks + count; b++) {
        if (power_below(b, end) > limit)
            continue;
        chosen++;
        mean.mean += (b->mean - mean.mean) / chosen;
        for (size_t colour = 0; colour < 3; colour++)
            for (band k = LOW; k < BANDS; k++)
                mean.power[colour][k] += (b->power[colour][k] - mean.power[colour][k]) / chosen;
    }
    return mean;
}

static double least_power(const block *b, band k, size_t first_colour, size_t colours)
{
    double least = INFINITY;
    for (size_t colour = first_colour; colour < colours; colour++)
        least = fmin(least, b->power[colour][k]);
    return least;
}

static void measure_levels(pel_noise *noise, const block *blocks, size_t count, size_t colours,
                           float *scratch)
{
    const block flat = flattest(blocks, count, HIGH, 0.1, scratch);
    noise->white = sqrt(least_power(&flat, HIGH, 0, colours));

    const block smooth = flattest(blocks, count, MIDDLE, 0.03, scratch);
    noise->coarse = sqrtf(smooth.power[0][MIDDLE]);
    if (colours < 3)
        return;
    /* A sensor's noise has colour too, so brightness that far exceeds it is texture. */
    noise->coarse = fmin(noise->coarse, 6 * sqrt(least_power(&smooth, MIDDLE, 1, 3)));
    const block calm = flattest(blocks, count, MIDDLE, 0.2, scratch);
    noise->tint = sqrt(fmax(least_power(&calm, MIDDLE, 1, 3) - least_power(&calm, HIGH, 1, 3), 0));
}

static int by_mean(const void *a, const void *b)
{
    const float first = ((const block *)a)->mean, second = ((const block *)b)->mean;
    return (first > second) - (first < second);
}

/* Weighted least squares through groups of blocks of like brightness. The groups get smaller towards the
 * bright end, since in a fluorescence picture that is a small part. */
static void measure_growth(pel_noise *noise, block *blocks, size_t count, size_t colours, float *scratch)
{
    enum { MAX_GROUPS = 16 };
    double value[MAX_GROUPS], variance[MAX_GROUPS], w = 0, wx = 0, wy = 0, wxx = 0, wxy = 0;
    bool white[MAX_GROUPS]; /* Texture, which also grows with brightness, is not. */
    size_t groups = 0;
    qsort(blocks, count, sizeof *blocks, by_mean);
    for (size_t first = 0, size; groups < MAX_GROUPS && count - first >= FEW_BLOCKS;
         first += size, groups++) {
        size = pel_max((count - first) / 4, FEW_BLOCKS);
        const block flat = flattest(blocks + first, size, HIGH, colours == 1 ? 0.6 : 1, scratch);
        const double x = value[groups] = flat.mean,
                     y = variance[groups] = least_power(&flat, HIGH, 0, colours);
        white[groups] = flat.power[0][UPPER] < 1.7 * y;
        const double weight = sqrt((double)size) / pow(y + 0.01 * noise->white * noise->white + 1e-9, 2);
        w += weight, wx += weight * x, wy += weight * y, wxx += weight * x * x, wxy += weight * x * y;
    }
    if (groups > 0) {
        noise->dark_value = value[0];
        noise->dark_variance = variance[0];
    }
    if (groups < 5)
        return;
    const double slope = (w * wxy - wx * wy) / (w * wxx - wx * wx), floor = (wy - slope * wx) / w;
    size_t on_the_line = 0;
    for (size_t i = 0; i < groups; i++)
        on_the_line += white[i] && fabs(floor + slope * value[i] - variance[i]) <= 0.25 * variance[i];
    if (5 * on_the_line >= 4 * groups && floor + slope * value[groups - 1] > 2 * (floor + slope * value[0]))
        noise->slope = slope;
}

/* The share of pixels that equal their neighbour. */
static double equal_share(pel_vec image, pel_vec known)
{
    const size_t area = image.shape.h * image.shape.w, step = area / MAX_BLOCKS | 1;
    size_t pairs = 0, equal = 0;
    for (size_t i = 0; i + 1 < area; i += step) {
        if (known.data && (known.data[i] == 0 || known.data[i + 1] == 0))
            continue;
        bool same = true;
        for (size_t c = 0; c < image.shape.c; c++)
            same &= image.data[c * area + i] == image.data[c * area + i + 1];
        pairs++;
        equal += same;
    }
    return (double)equal / (double)pel_max(pairs, 1);
}

pel_noise pel_estimate_noise(pel_vec image, pel_vec known)
{
    const pel_mark mark = pel_run_mark(image.run);
    const size_t colours = colours_of(image);
    block *blocks = pel_run_alloc(image.run, MAX_BLOCKS, sizeof *blocks);
    float *scratch = pel_run_alloc(image.run, MAX_BLOCKS, sizeof *scratch);
    pel_noise noise = {.dark_value = NAN};
    const size_t count =
        scratch ? drop_flawed(blocks, measure_blocks(blocks, image, known), AT_WHITE_OR_FLAT) : 0;
    if (count >= FEW_BLOCKS) {
        measure_growth(&noise, blocks, count, colours, scratch);
        measure_levels(&noise, blocks, drop_flawed(blocks, count, AT_BLACK), colours, scratch);
        noise.blocky = pel_shows_jpeg_grid(image);
    } else if (scratch) {
        noise.white = from_squares(image, known, scratch);
    }
    /* Drawings and screenshots have sharp, coloured detail in every block, but plain areas as no sensor's
     * noise allows. */
    const double plain = scratch && !noise.blocky ? equal_share(image, known) : 0;
    if (plain > 0.2)
        noise.tint = 0;
    if (plain > 0.6)
        noise.white = noise.coarse = 0;
    pel_run_release(image.run, mark);
    return noise;
}
