/* A network reads the noise in each block of a sample of tiles: it tells texture from noise far better than a
 * statistic of the block does, and sees correlated noise too. */
#include "estimate/noise.h"

#include "base/filter.h"
#include "base/memory.h"
#include "base/sample.h"
#include "estimate/noise_fit.h"
#include "priors/estimators.h"

#include <stdlib.h>

enum {
    MOST_TILES = 40,
    FEW_TILES = 8,
    MOST_ACROSS = 32, /* Candidates, along each side. */
    CONTEXT = 3,      /* How far the planes' filters reach past a tile. */
    SEEN = PEL_TILE + 2 * CONTEXT,
    TILE_AREA = PEL_TILE * PEL_TILE,
};

/* The first plane of each group that the network sees, and the first answer of each group that it gives. */
enum { FINEST = 0, WIDE = 3, COARSE = 6, SMOOTH = 9, UNIT = 12, KNOWN = 13 };
enum { LEVELS = 0, SPECTRA = 3, JPEG = 13, ERRORS = 16 };

/* The network has seen few pictures that span less of the range than this. A fainter one is stretched. */
static const double LEAST_SPAN = 0.1;

typedef struct tile {
    size_t plane, top, left;
    double brightness;
    double unit; /* Its finest detail, by which the network's planes and levels are divided. */
} tile;

typedef struct survey {
    pel_vec image, known;
    size_t channels;     /* Of a tile: 3, or 1. */
    double low, stretch; /* The network sees (value - low) stretch - 1. */
} survey;

static void choose_view(survey *s)
{
    const pel_sample sample = pel_sample_of(s->image, s->known);
    const double low = pel_sample_at(sample, 0.001), span = pel_sample_at(sample, 0.95) - low;
    const bool faint = span > 0 && span < LEAST_SPAN;
    s->stretch = faint ? LEAST_SPAN / span : 1;
    s->low = faint && low > -1 + span ? low - span : faint ? fmin(low, -1) : -1;
}

/* The mean of a few known values of the tile. NaN if it has none. */
static double brightness_of(const survey *s, tile t)
{
    const pel_shape shape = s->image.shape;
    const float *plane = pel_vec_plane(s->image, t.plane + s->channels / 2).data;
    double sum = 0, count = 0;
    for (size_t y = t.top; y < pel_min(t.top + PEL_TILE, shape.h); y += 3) {
        for (size_t x = t.left; x < pel_min(t.left + PEL_TILE, shape.w); x += 3) {
            const bool known = !s->known.data || s->known.data[y * shape.w + x] != 0;
            sum += known ? plane[y * shape.w + x] : 0;
            count += known;
        }
    }
    return sum / count;
}

static int by_brightness(const void *a, const void *b)
{
    const double first = ((const tile *)a)->brightness, second = ((const tile *)b)->brightness;
    return (first > second) - (first < second);
}

static size_t start_of(size_t index, size_t count, size_t length)
{
    return count > 1 ? index * (length - PEL_TILE) / (count - 1) : (length - pel_min(length, PEL_TILE)) / 2;
}

/* From a grid over the picture, evenly by their rank in brightness. But a fifth are the very brightest, since
 * bright things are few in a micrograph, and its noise matters most there. Returns how many. */
static size_t choose_tiles(tile chosen[MOST_TILES], const survey *s, size_t most)
{
    const pel_shape shape = s->image.shape;
    const size_t rows = pel_min(pel_max((shape.h + PEL_TILE / 2) / PEL_TILE, 1), MOST_ACROSS);
    const size_t columns = pel_min(pel_max((shape.w + PEL_TILE / 2) / PEL_TILE, 1), MOST_ACROSS);
    const size_t pictures = pel_vec_planes(s->image) / s->channels;
    tile *all = pel_run_alloc(s->image.run, rows * columns * pictures, sizeof *all);
    size_t count = 0;
    for (size_t i = 0; i < rows * columns * pictures && all; i++) {
        all[count] = (tile){i / (rows * columns), start_of(i / columns % rows, rows, shape.h),
                            start_of(i % columns, columns, shape.w)};
        all[count].brightness = brightness_of(s, all[count]);
        count += !isnan(all[count].brightness);
    }
    if (!count)
        return 0;
    qsort(all, count, sizeof *all, by_brightness);
    const size_t taken = pel_min(count, most), brightest = most / 5, spread = most - brightest;
    for (size_t i = 0; i < taken; i++)
        chosen[i] = all[count == taken ? i
                        : i < spread   ? (2 * i + 1) * (count - brightest) / (2 * spread)
                                       : count - (taken - i)];
    return taken;
}

/* The mean of the known values in the square around each. */
static pel_vec mean_around(pel_vec x, pel_vec known, size_t radius)
{
    const pel_vec mean = pel_vec_like(x), share = pel_vec_like(known);
    pel_vec_multiply(mean, x, known);
    pel_vec_box_mean(mean, mean, radius);
    pel_vec_box_mean(share, known, radius);
    PEL_MAP(mean, QUOTIENT, .a = mean, .b = share, .p = 1, .q = 1e-7);
    return mean;
}

static pel_vec less_its_mean(pel_vec x, pel_vec known, size_t radius)
{
    const pel_vec detail = mean_around(x, known, radius);
    pel_vec_combine(detail, 1, x, -1, detail);
    return detail;
}

static pel_vec three_planes(pel_vec planes, size_t first)
{
    pel_vec three = pel_vec_plane(planes, first);
    three.shape.c = 3;
    return three;
}

/* Without the context, and with a grey picture repeated. */
static void place(pel_vec planes, size_t first, pel_vec seen)
{
    for (size_t c = 0; c < 3; c++)
        pel_vec_window(pel_vec_plane(planes, first + c), pel_vec_plane(seen, c % seen.shape.c), CONTEXT,
                       CONTEXT, PEL_EDGE_ZERO);
}

/* The square of the mean root, so that a few edges count little. */
static double unit_of(pel_vec finest, pel_vec known)
{
    double roots = 0, count = 1e-3;
    for (size_t i = 0; i < 3 * TILE_AREA && pel_run_ok(known.run); i++) {
        roots += known.data[i % TILE_AREA] * sqrtf(fabsf(finest.data[i]));
        count += known.data[i % TILE_AREA];
    }
    return pow(roots / count, 2) + 3e-5;
}

/* One pixel that is far beyond the rest of its tile would set the tile's unit. */
static void cut_off_extremes(pel_vec y)
{
    const pel_vec tamed = pel_vec_like(y);
    PEL_MAP(y, CLAMP, .a = y, .p = -1e6, .q = 1e6);
    PEL_MAP(tamed, ASINH, .a = y, .p = 1);
    const double most = 6 * cosh(pel_vec_norm(tamed) / sqrt((double)pel_vec_size(y)));
    PEL_MAP(y, CLAMP, .a = y, .p = -most, .q = most);
}

/* Detail of three sizes in units of the tile's finest, then what those hide. Sets the tile's unit. */
static void describe(pel_vec planes, tile *t, const survey *s)
{
    const pel_mark mark = pel_run_mark(planes.run);
    const ptrdiff_t top = (ptrdiff_t)t->top - CONTEXT, left = (ptrdiff_t)t->left - CONTEXT;
    const pel_vec y = pel_vec_host(planes.run, (pel_shape){1, s->channels, SEEN, SEEN});
    const pel_vec known = pel_vec_like(pel_vec_plane(y, 0)), inside = pel_vec_plane(planes, KNOWN);
    for (size_t i = 0; i < SEEN * SEEN && known.data; i++) {
        const size_t row = (size_t)top + i / SEEN, column = (size_t)left + i % SEEN, w = s->image.shape.w;
        known.data[i] =
            row < s->image.shape.h && column < w && (!s->known.data || s->known.data[row * w + column] != 0);
    }
    for (size_t c = 0; c < s->channels; c++)
        pel_vec_window(pel_vec_plane(y, c), pel_vec_plane(s->image, t->plane + c), top, left, PEL_EDGE_ZERO);
    PEL_MAP(y, RESCALE, .a = y, .p = s->low + 1 / s->stretch, .q = s->stretch);
    cut_off_extremes(y);

    place(planes, FINEST, less_its_mean(less_its_mean(y, known, 1), known, 1));
    place(planes, WIDE, less_its_mean(y, known, CONTEXT));
    place(planes, SMOOTH, mean_around(y, known, CONTEXT));
    pel_vec_window(inside, known, CONTEXT, CONTEXT, PEL_EDGE_ZERO);
    const pel_vec finest = three_planes(planes, FINEST), wide = three_planes(planes, WIDE),
                  smooth = three_planes(planes, SMOOTH);
    const double unit = t->unit = unit_of(finest, inside), count = pel_vec_dot(inside, inside);
    PEL_MAP(finest, ASINH, .a = finest, .p = 1 / (3 * unit));
    PEL_MAP(wide, ASINH, .a = wide, .p = 1 / (6 * unit));
    for (size_t c = 0; c < 3; c++) {
        const pel_vec own = pel_vec_plane(smooth, c);
        PEL_MAP(pel_vec_plane(planes, COARSE + c), ASINH, .a = own, .p = 1 / (30 * unit),
                .q = -pel_vec_dot(own, inside) / count / (30 * unit));
    }
    PEL_MAP(smooth, CLAMP, .a = smooth, .p = -2, .q = 2);
    pel_vec_fill(pel_vec_plane(planes, UNIT), log(unit) / 3 + 1.5);
    for (size_t i = 0; i < KNOWN; i++)
        pel_vec_multiply(pel_vec_plane(planes, i), pel_vec_plane(planes, i), inside);
    pel_run_release(planes.run, mark);
}

/* Sets the reading's means and deviation. False if the block has no known value. */
static bool measure_block(pel_noise_reading *r, const survey *s, tile t, size_t block)
{
    const pel_shape shape = s->image.shape;
    const size_t top = t.top + block / PEL_BLOCKS_ACROSS * PEL_BLOCK,
                 left = t.left + block % PEL_BLOCKS_ACROSS * PEL_BLOCK;
    double sums[3] = {0}, squares = 0, count = 0;
    for (size_t y = top; y < pel_min(top + PEL_BLOCK, shape.h); y++) {
        for (size_t x = left; x < pel_min(left + PEL_BLOCK, shape.w); x++) {
            if (s->known.data && s->known.data[y * shape.w + x] == 0)
                continue;
            for (size_t c = 0; c < s->channels; c++) {
                const double value = s->image.data[((t.plane + c) * shape.h + y) * shape.w + x];
                sums[c] += value;
                squares += value * value;
            }
            count++;
        }
    }
    for (size_t c = 0; c < 3; c++) {
        r->value[c] = (float)(sums[c] / count);
        squares -= sums[c] * sums[c] / count;
    }
    r->deviation = (float)sqrt(fmax(squares, 0) / fmax(count - 1, 1) / (double)s->channels);
    return count > 0;
}

/* `answer` is a block's first, and its others follow a tile's blocks apart. */
static void read_block(pel_noise_reading *r, const float *answer, double unit, double stretch)
{
    const size_t apart = PEL_BLOCKS_ACROSS * PEL_BLOCKS_ACROSS;
    for (size_t c = 0; c < 3; c++) {
        r->level[c] = answer[(LEVELS + c) * apart] + (float)log(unit / stretch);
        r->level_error[c] = (float)pel_answer_error(answer[(ERRORS + c) * apart]);
    }
    for (size_t i = 0; i < 2; i++) {
        for (size_t f = 0; f < PEL_FREQUENCIES; f++)
            r->spectrum[i][f] = answer[(SPECTRA + i * PEL_FREQUENCIES + f) * apart];
        r->spectrum_error[i] = (float)pel_answer_error(answer[(ERRORS + 3 + i) * apart]);
        r->jpeg[i] = (float)pel_jpeg_strength(pel_jpeg_step_of(answer[(JPEG + i) * apart]) / stretch);
    }
    r->subsampled = 2 * answer[(JPEG + 2) * apart];
    r->jpeg_error = (float)pel_answer_error(answer[(ERRORS + 5) * apart]);
}

static pel_noise estimate(pel_vec image, pel_vec known, size_t most_tiles)
{
    enum { BLOCKS = PEL_BLOCKS_ACROSS * PEL_BLOCKS_ACROSS };
    pel_run *run = image.run;
    const pel_mark mark = pel_run_mark(run);
    survey s = {image, known, image.shape.c == 3 ? 3 : 1};
    choose_view(&s);
    tile tiles[MOST_TILES] = {0};
    const pel_vec planes = pel_question_planes(run, PEL_ASK_NOISE, choose_tiles(tiles, &s, most_tiles));
    for (size_t i = 0; i < planes.shape.n; i++)
        describe(pel_vec_item(planes, i), &tiles[i], &s);
    const pel_vec answers = pel_ask(PEL_ASK_NOISE, planes);

    pel_noise_reading *readings = pel_run_alloc(run, MOST_TILES * BLOCKS, sizeof *readings);
    size_t count = 0;
    for (size_t i = 0; i < planes.shape.n * BLOCKS && readings; i++)
        if (measure_block(&readings[count], &s, tiles[i / BLOCKS], i % BLOCKS))
            read_block(&readings[count++], pel_vec_item(answers, i / BLOCKS).data + i % BLOCKS,
                       tiles[i / BLOCKS].unit, s.stretch);
    const pel_noise noise =
        count ? pel_fit_noise(run, readings, count, s.channels) : (pel_noise){.dark_value = NAN, .doubt = 1};
    pel_run_release(run, mark);
    return noise;
}

pel_noise pel_estimate_fine_noise(pel_vec image, pel_vec known)
{
    return estimate(image, known, MOST_TILES);
}

static pel_vec every_second_pixel(pel_vec x)
{
    if (!x.data)
        return x;
    const pel_vec half = pel_vec_resized(x, x.shape.h / 2, x.shape.w / 2);
    const size_t h = half.shape.h, w = half.shape.w;
    for (size_t row = 0; row < pel_vec_planes(x) * h && half.data; row++)
        for (size_t i = 0; i < w; i++)
            half.data[row * w + i] = x.data[(row / h * x.shape.h + row % h * 2) * x.shape.w + 2 * i];
    return half;
}

/* The network takes grains that were smoothed or enlarged for detail. In every second pixel they are as
 * strong, and nearly white. */
pel_noise pel_estimate_noise(pel_vec image, pel_vec known)
{
    const pel_noise fine = pel_estimate_fine_noise(image, known);
    if (!pel_is_worth_a_coarser_look(&fine) || pel_min(image.shape.h, image.shape.w) < 3 * PEL_TILE / 2)
        return fine;
    const pel_mark mark = pel_run_mark(image.run);
    const pel_noise coarse = pel_estimate_fine_noise(every_second_pixel(image), every_second_pixel(known));
    pel_run_release(image.run, mark);
    return pel_surer_noise(&fine, &coarse);
}

pel_noise pel_estimate_noise_quickly(pel_vec image)
{
    return estimate(image, (pel_vec){0}, FEW_TILES);
}
