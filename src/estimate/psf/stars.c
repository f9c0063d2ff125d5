#include "estimate/psf/stars.h"

#include "base/filter.h"
#include "base/quantile.h"
#include "estimate/clipping.h"
#include "pellucid/options.h"

#include <stdlib.h>

/* The background is the median of each square of this side. */
enum { TILE = 48 };

/* A fainter star cannot be centred well. In standard deviations of the smoothed background. */
static const double LEAST_HEIGHT = 10;

enum { WIDTH_FROM = 25, WIDTH_REACH = 24 };

/* Of the finite values in the rectangle, or of their magnitudes. 0 if there are none. */
static float median_in(pel_vec plane, pel_rect part, bool magnitudes, float *scratch)
{
    size_t count = 0;
    for (size_t y = part.y; y < part.y + part.height; y++)
        for (size_t x = part.x; x < part.x + part.width; x++) {
            const float value = plane.data[y * plane.shape.w + x];
            scratch[count] = magnitudes ? fabsf(value) : value;
            count += isfinite(value) != 0;
        }
    return count ? pel_quantile(scratch, count, 0.5) : 0;
}

static double deviation_of(pel_vec plane)
{
    const pel_mark mark = pel_run_mark(plane.run);
    const pel_vec scratch = pel_vec_like(plane);
    const pel_rect all = {0, 0, plane.shape.w, plane.shape.h};
    const double deviation = scratch.data ? median_in(plane, all, true, scratch.data) / 0.6745 : 0;
    pel_run_release(plane.run, mark);
    return deviation;
}

static void subtract_background(pel_vec light, pel_vec picture)
{
    const size_t h = picture.shape.h, w = picture.shape.w;
    const size_t rows = pel_ceil_div(h, TILE), columns = pel_ceil_div(w, TILE);
    float scratch[TILE * TILE];
    for (size_t i = 0; i < rows * columns && pel_run_poll(light.run); i++) {
        const size_t top = i / columns * h / rows, bottom = (i / columns + 1) * h / rows;
        const size_t left = i % columns * w / columns, right = (i % columns + 1) * w / columns;
        const float level =
            median_in(picture, (pel_rect){left, top, right - left, bottom - top}, false, scratch);
        for (size_t y = top; y < bottom; y++)
            for (size_t x = left; x < right; x++)
                light.data[y * w + x] = level;
    }
    pel_vec_box_mean(light, light, TILE / 2);
    pel_vec_combine(light, 1, picture, -1, light);
}

static bool is_peak(pel_vec smooth, size_t y, size_t x)
{
    const ptrdiff_t w = (ptrdiff_t)smooth.shape.w, around[] = {1, w - 1, w, w + 1};
    const float *v = smooth.data + y * smooth.shape.w + x;
    for (size_t k = 0; k < PEL_COUNT(around); k++)
        if (!(v[0] > v[around[k]] && v[0] >= v[-around[k]]))
            return false;
    return true;
}

static int brighter_first(const void *first, const void *second)
{
    const pel_star *a = first, *b = second;
    if (a->height != b->height)
        return a->height > b->height ? -1 : 1;
    return a->row != b->row ? (a->row < b->row ? -1 : 1) : (a->column > b->column) - (a->column < b->column);
}

/* How far from v[0], in steps of `stride` and up to `most` of them, the values cross half of it. */
static double half_way(const float *v, ptrdiff_t stride, size_t most)
{
    const float half = v[0] / 2;
    for (size_t i = 0; i < most; i++, v += stride)
        if (v[stride] <= half)
            return (double)i + (v[0] - half) / (v[0] - v[stride]);
    return (double)most;
}

double pel_width_at(pel_vec plane, size_t row, size_t column, size_t reach)
{
    const size_t h = plane.shape.h, w = plane.shape.w;
    const float *peak = plane.data + row * w + column;
    const double across =
        half_way(peak, -1, pel_min(reach, column)) + half_way(peak, 1, pel_min(reach, w - 1 - column));
    const double down = half_way(peak, -(ptrdiff_t)w, pel_min(reach, row)) +
                        half_way(peak, (ptrdiff_t)w, pel_min(reach, h - 1 - row));
    return sqrt(across * down);
}

/* Clipped stars look too wide, and hot pixels too narrow. Either counts only if there is nothing else. */
static double usual_width(const pel_stars *s)
{
    float widths[WIDTH_FROM];
    size_t count = 0;
    for (const pel_star *star = s->all; star < s->all + s->count && count < WIDTH_FROM; star++) {
        widths[count] = (float)pel_width_at(s->light, star->row, star->column, WIDTH_REACH);
        count += widths[count] > 1.2F &&
                 s->picture.data[star->row * s->picture.shape.w + star->column] < s->clipped_at;
    }
    return count ? pel_quantile(widths, count, 0.5) : 1;
}

pel_stars pel_find_stars(pel_vec picture)
{
    const size_t h = picture.shape.h, w = picture.shape.w;
    pel_stars s = {pel_vec_like(picture), picture, pel_clipping_level(picture),
                   .all = pel_run_alloc(picture.run, (h / 2 + 1) * (w / 2 + 1), sizeof(pel_star))};
    const pel_mark mark = pel_run_mark(picture.run);
    const pel_vec smooth = pel_vec_like(picture);
    subtract_background(s.light, picture);
    pel_vec_filter(smooth, s.light,
                   pel_vec_taps(smooth, (const float[]){0.0625F, 0.25F, 0.375F, 0.25F, 0.0625F}, 5), 1);
    s.noise = deviation_of(s.light);
    const double least = LEAST_HEIGHT * deviation_of(smooth);
    for (size_t y = 1; y + 1 < h && pel_run_ok(picture.run); y++)
        for (size_t x = 1; x + 1 < w; x++)
            if (smooth.data[y * w + x] > least && is_peak(smooth, y, x))
                s.all[s.count++] = (pel_star){y, x, smooth.data[y * w + x]};
    pel_run_release(picture.run, mark);
    if (s.count) {
        qsort(s.all, s.count, sizeof *s.all, brighter_first);
        s.width = usual_width(&s);
    }
    return s;
}
