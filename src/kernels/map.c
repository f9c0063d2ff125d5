/* map.c: layers without weights, and the sums that GroupNorm needs. */
#include "kernels/isa.h"
#include "kernels/pixel.h"

INLINE void read_whole(float *out, const pel_source *s, int y, int x)
{
    read_pixel(out, LANES, s, y, x, 0, s->width[0] + s->width[1], s->act);
}

INLINE void pool(float *out, const pel_source *s, pel_window window, int y, int x, bool mean, float *pixel)
{
    const int width = s->width[0] + s->width[1];
    const float weight = mean ? 1.0f / (float)(window.size * window.size) : 1;
    for (int i = 0; i < window.size; i++) {
        for (int j = 0; j < window.size; j++) {
            read_whole(pixel, s, y * window.stride + i, x * window.stride + j);
            const float *in = source_pixel(s, 0, y * window.stride + i, x * window.stride + j);
            for (int c = 0; c < s->width[0]; c += LANES)
                fetch_next_page(in + c);
            for (int c = 0; c < width; c += LANES) {
                const vec v = weight * load(pixel + c), so_far = i + j ? load(out + c) : v;
                /* Adding 0 v keeps a NaN in v, which at_least would drop. */
                store(out + c, !mean ? at_least(so_far, v) + 0 * v : i + j ? so_far + v : v);
            }
        }
    }
}

/* out[4c + i] = corners[i][c], for the `count` channels that fill a pixel of the sink. */
INLINE void interleave(float *restrict out, const float *restrict corners, size_t width, size_t count)
{
    for (size_t c = 0; c < count; c++)
        for (size_t i = 0; i < 4; i++)
            out[4 * c + i] = corners[i * width + c];
}

/* corners[i][c] = pixel[4c + i], then zeros. */
INLINE void deinterleave(float *corners, size_t width, const float *pixel, size_t count)
{
    const vec *in = (const vec *)pixel;
    for (size_t c = 0; c < width; c += LANES) {
        vec v[4];
        UNROLL
        for (size_t i = 0; i < 4; i++)
            v[i] = 4 * c + i * LANES < count ? in[4 * c / LANES + i] : splat(0);
        const vec even[2] = {even_lanes(v[0], v[1]), even_lanes(v[2], v[3])};
        const vec odd[2] = {odd_lanes(v[0], v[1]), odd_lanes(v[2], v[3])};
        store(corners + c, even_lanes(even[0], even[1]));
        store(corners + width + c, even_lanes(odd[0], odd[1]));
        store(corners + 2 * width + c, odd_lanes(even[0], even[1]));
        store(corners + 3 * width + c, odd_lanes(odd[0], odd[1]));
    }
}

static void shuffle_line(const pel_sink *sink, const pel_source *s, int y, float *scratch)
{
    const size_t width = (size_t)s->width[0] + s->width[1];
    float *corners = scratch + width;
    for (int x = 0; x < s->w; x++) {
        read_whole(scratch, s, y, x);
        deinterleave(corners, sink->width, scratch, width);
        for (int i = 0; i < 4; i++)
            write_pixel(sink, corners + (size_t)i * sink->width, 2 * y + i / 2, 2 * x + i % 2, 0,
                        sink->width);
    }
}

void ISA(pel_map)(const pel_sink *sink, const pel_source *source, pel_mapping mapping, pel_window window,
                  int y, float *scratch)
{
    const pel_source s = *source;
    const pel_sink to = *sink;
    if (mapping == PEL_MAP_SHUFFLE) {
        if (y % 2 == 0)
            shuffle_line(&to, &s, y / 2, scratch);
        return;
    }
    const size_t width = (size_t)s.width[0] + s.width[1];
    float *out = scratch + 4 * width;
    for (int x = 0; x < to.w; x++) {
        if (mapping == PEL_MAP_SAME) {
            read_whole(out, &s, y, x);
        } else if (mapping == PEL_MAP_SPREAD) {
            const int i = y - window.pad, j = x - window.pad;
            const bool hit = i % window.stride == 0 && j % window.stride == 0;
            read_whole(out, &s, hit ? i / window.stride : -1, j / window.stride);
        } else if (mapping == PEL_MAP_UNSHUFFLE) {
            for (int i = 0; i < 4; i++)
                read_whole(scratch + i * width, &s, 2 * y + i / 2, 2 * x + i % 2);
            interleave(out, scratch, width, to.width / 4);
        } else if (mapping == PEL_MAP_MEAN) {
            pool(out, &s, window, y, x, true, scratch);
        } else {
            pool(out, &s, window, y, x, false, scratch);
        }
        write_pixel(&to, out, y, x, 0, to.width);
    }
}

void ISA(pel_sum_pixels)(float *sums, const float *x, int width, size_t count)
{
    const size_t stride = width;
    for (size_t c = 0; c < stride; c += LANES) {
        const vec pivot = load(x + c);
        vec first = {0}, second = {0};
        for (size_t i = 0; i < count; i++) {
            const vec v = load(x + i * stride + c) - pivot;
            first += v;
            second += v * v;
        }
        store(sums + PEL_SUM_PIVOT * stride + c, pivot);
        store(sums + PEL_SUM_FIRST * stride + c, first);
        store(sums + PEL_SUM_SECOND * stride + c, second);
        store(sums + PEL_SUM_COUNT * stride + c, splat((float)count));
    }
}
