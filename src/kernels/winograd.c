/* winograd.c: the transforms of F(4x4, 3x3) (Lavin and Gray 2016): Y = A^T [(G g G^T) . (B^T d B)] A, which
 * makes 16 outputs with 36 products where the direct form takes 144.
 *
 * The interpolation points are 0, +-P, +-Q and infinity. With Q = 1/P = sqrt(2) the transforms amplify
 * rounding errors much less than with the usual 1 and 2, and that is what makes int16 products accurate
 * enough. Position 6 j + i of a tile is row i and column j of its transform. */
#include "kernels/isa.h"
#include "kernels/pixel.h"
#include "kernels/quantise.h"

#define P 0.70710678118654752f
#define Q 1.41421356237309505f
#define P2 0.5f
#define Q2 2.0f

/* v = B^T d */
INLINE void transform_data(vec v[6], const vec d[6])
{
    const vec even_p = d[4] - Q2 * d[2], odd_p = d[3] - Q2 * d[1];
    const vec even_q = d[4] - P2 * d[2], odd_q = d[3] - P2 * d[1];
    v[0] = (d[0] + d[4]) - (P2 + Q2) * d[2];
    v[1] = even_p + P * odd_p;
    v[2] = even_p - P * odd_p;
    v[3] = even_q + Q * odd_q;
    v[4] = even_q - Q * odd_q;
    v[5] = (d[1] + d[5]) - (P2 + Q2) * d[3];
}

/* u = G g */
INLINE void transform_filter(vec u[6], const vec g[3])
{
    const float over_p = 1 / (2 * P2 * (P2 - Q2)), over_q = 1 / (2 * Q2 * (Q2 - P2));
    u[0] = g[0];
    u[1] = (g[0] + P2 * g[2] + P * g[1]) * over_p;
    u[2] = (g[0] + P2 * g[2] - P * g[1]) * over_p;
    u[3] = (g[0] + Q2 * g[2] + Q * g[1]) * over_q;
    u[4] = (g[0] + Q2 * g[2] - Q * g[1]) * over_q;
    u[5] = g[2];
}

/* y = A^T m */
INLINE void transform_result(vec y[4], const vec m[6])
{
    const vec even_p = m[1] + m[2], odd_p = m[1] - m[2], even_q = m[3] + m[4], odd_q = m[3] - m[4];
    y[0] = m[0] + even_p + even_q;
    y[1] = P * odd_p + Q * odd_q;
    y[2] = P2 * even_p + Q2 * even_q;
    y[3] = m[5] + P * P2 * odd_p + Q * Q2 * odd_q;
}

void ISA(pel_transform_filters)(vec *u, const vec *g, size_t stride, int count)
{
    for (int c = 0; c < count; c++) {
        vec columns[3][6], row[6];
        UNROLL
        for (int j = 0; j < 3; j++)
            transform_filter(columns[j],
                             (vec[]){g[j * stride + c], g[(3 + j) * stride + c], g[(6 + j) * stride + c]});
        UNROLL
        for (int i = 0; i < 6; i++) {
            transform_filter(row, (vec[]){columns[0][i], columns[1][i], columns[2][i]});
            UNROLL
            for (int j = 0; j < 6; j++)
                u[(6 * j + i) * stride + c] = row[j];
        }
    }
}

/* Loading. A tile shares two of its six columns with the one before, so each column of pixels is activated
 * and transformed once, into a buffer of [6][CHUNK_VECTORS], and tiles then transform across six such
 * buffers. */

enum { COLUMN = 6 * CHUNK_VECTORS };

/* Six lines of one part of a source, over the channels that it has in one chunk. */
typedef struct strip {
    const float *lines[6]; /* Those outside the image repeat its edge... */
    float inside[6];       /* ...and have a 0 here. */
    const float *scale, *shift;
    int width, vectors;
} strip;

static strip strip_at(const pel_source *s, int part, int top, int from, int to)
{
    const int start = part ? s->width[0] : 0;
    from = from > start ? from : start;
    to = least(to, start + s->width[part]);
    if (from >= to)
        return (strip){0};
    strip t = {.scale = s->scale + from, .shift = s->shift + from, .width = s->width[part]};
    t.vectors = (to - from) / LANES;
    for (int i = 0; i < 6; i++) {
        const int y = top + i < 0 ? 0 : least(top + i, s->h - 1);
        t.lines[i] = source_pixel(s, part, y, 0) + (from - start);
        t.inside[i] = y == top + i ? 1 : 0;
    }
    return t;
}

INLINE void transform_column(vec *restrict column, const strip *t, int x, pel_act act, bool edge)
{
    const size_t offset = (size_t)x * t->width;
    for (size_t k = 0; k < (size_t)t->vectors; k++) {
        const vec scale = load(t->scale + k * LANES), shift = load(t->shift + k * LANES);
        vec d[6], v[6];
        UNROLL
        for (int i = 0; i < 6; i++) {
            d[i] = activate(load(t->lines[i] + offset + k * LANES) * scale + shift, act);
            if (edge)
                d[i] *= t->inside[i];
        }
        transform_data(v, d);
        UNROLL
        for (size_t i = 0; i < 6; i++)
            column[i * CHUNK_VECTORS + k] = v[i];
    }
}

/* Fills columns[first .. 6), for the tile whose column 0 is at x = left. */
INLINE void transform_columns(vec *const columns[6], const pel_source *s, const strip parts[2], int left,
                              int first, pel_act act)
{
    for (int part = 0, at = 0; part < 2; at += parts[part++].vectors) {
        const strip *t = &parts[part];
        const bool edge = t->inside[0] == 0 || t->inside[5] == 0;
        for (int j = first; j < 6 && t->vectors; j++) {
            const int x = left + j;
            if (x < 0 || x >= s->w)
                for (int i = 0; i < 6; i++)
                    __builtin_memset(columns[j] + (ptrdiff_t)i * CHUNK_VECTORS + at, 0,
                                     t->vectors * sizeof(vec));
            else if (edge)
                transform_column(columns[j] + at, t, x >> s->up, act, true);
            else
                transform_column(columns[j] + at, t, x >> s->up, act, false);
        }
    }
}

INLINE void transform_across(vec v[6], vec *const columns[6], int at)
{
    vec d[6];
    UNROLL
    for (int j = 0; j < 6; j++)
        d[j] = columns[j][at];
    transform_data(v, d);
}

INLINE void write_floats(float *a, const pel_row_block *block, vec *const columns[6], int vectors)
{
    const size_t position = block->position, vector = block->vector;
    for (int i = 0; i < 6; i++) {
        for (int k = 0; k < vectors; k++) {
            vec v[6];
            transform_across(v, columns, i * CHUNK_VECTORS + k);
            UNROLL
            for (int j = 0; j < 6; j++)
                store(a + (6 * j + i) * position + k * vector, v[j]);
        }
    }
}

/* The floats wait for their scales in the four columns that the next tile does not need, and two
 * spare ones. */
INLINE void write_int16(float *a, float *scales, const pel_row_block *block, vec *const columns[6],
                        vec *spare, int vectors)
{
    vec *const out[6] = {columns[0], columns[1], columns[2], columns[3], spare, spare + COLUMN};
    vec *runs[PEL_POSITIONS], powers[PEL_POSITIONS];
    for (int i = 0; i < 6; i++) {
        const vec start = splat(LEAST_POWER);
        vec sums[6] = {start, start, start, start, start, start};
        for (int at = i * CHUNK_VECTORS; at < i * CHUNK_VECTORS + vectors; at++) {
            vec v[6];
            transform_across(v, columns, at);
            UNROLL
            for (int j = 0; j < 6; j++) {
                out[j][at] = v[j];
                sums[j] = add_fourth_power(sums[j], v[j]);
            }
        }
        UNROLL
        for (int j = 0; j < 6; j++) {
            runs[6 * j + i] = out[j] + (ptrdiff_t)i * CHUNK_VECTORS;
            powers[6 * j + i] = sums[j];
        }
    }
    quantise(a, block->position, scales, block, runs, powers, PEL_POSITIONS, vectors);
}

/* The chunk that starts at channel `from`, for rows of the block whose tiles lie side by side. */
static void load_strip(const pel_row_block *block, const pel_source *s, int top, int left, pel_rows rows,
                       int from, vec *scratch)
{
    const int to = least(from + PEL_CHUNK, block->depth), vectors = (to - from) / LANES;
    const strip parts[2] = {strip_at(s, 0, top, from, to), strip_at(s, 1, top, from, to)};
    for (int r = 0; r < rows.count; r++, left += PEL_TILE) {
        /* The last two columns of one tile are the first two of the next. */
        vec *const old = scratch + (r % 2 ? 4 * COLUMN : 0), *const new = scratch + (r % 2 ? 0 : 4 * COLUMN);
        vec *const columns[6] = {old, old + COLUMN, scratch + 2 * COLUMN, scratch + 3 * COLUMN,
                                 new, new + COLUMN};
        const int first = r ? 2 : 0;
        if (s->act == PEL_SILU)
            transform_columns(columns, s, parts, left, first, PEL_SILU);
        else if (s->act == PEL_RELU)
            transform_columns(columns, s, parts, left, first, PEL_RELU);
        else
            transform_columns(columns, s, parts, left, first, PEL_LINEAR);

        const size_t row = (size_t)rows.first + r;
        if (HAS_INT16 && block->scales)
            write_int16(block->a + from / PANEL * block->vector + row * LANES,
                        block->scales + from / PEL_CHUNK * block->scale_chunk + row * block->scale_row, block,
                        columns, scratch + 6 * COLUMN, vectors);
        else
            write_floats(block->a + from / LANES * block->vector + row * LANES, block, columns, vectors);
    }
}

void ISA(pel_load_tiles)(const pel_row_block *block, const pel_source *source, pel_rows rows, float *scratch)
{
    const int across = (source->w + PEL_TILE - 1) / PEL_TILE;
    for (int done = 0; done < rows.count;) {
        const int tile = rows.first + done, y = tile / across * PEL_TILE, x = tile % across * PEL_TILE;
        const pel_rows run = {done, least(rows.count - done, across - tile % across)};
        for (int from = 0; from < block->depth; from += PEL_CHUNK)
            load_strip(block, source, y - 1, x - 1, run, from, (vec *)scratch);
        done += run.count;
    }
}

/* Storing. The sums for the next GroupNorm are gathered while the outputs are still in registers. */

typedef struct sums {
    vec pivot, first, second;
} sums;

/* One vector of channels of the tile at (y, x), of which h x w pixels lie in the image. */
INLINE void store_tile(const pel_sink *s, sums *total, const float *c, int y, int x, int h, int w,
                       int channel, bool residual, bool summed)
{
    vec columns[6][4];
    UNROLL
    for (int j = 0; j < 6; j++) {
        vec m[6];
        UNROLL
        for (int i = 0; i < 6; i++)
            m[i] = load(c + (ptrdiff_t)(6 * j + i) * PANEL);
        transform_result(columns[j], m);
    }
    const vec bias = load(s->bias + channel);
    const size_t width = s->width;
    UNROLL
    for (int i = 0; i < h; i++) {
        vec line[4], first = {0}, second = {0};
        transform_result(line, (vec[]){columns[0][i], columns[1][i], columns[2][i], columns[3][i],
                                       columns[4][i], columns[5][i]});
        float *out = sink_pixel(s, y + i, x) + channel;
        const float *added = residual ? residual_pixel(s, y + i, x) + channel : NULL;
        UNROLL
        for (int j = 0; j < w; j++) {
            vec v = s->gain * line[j] + bias;
            if (residual)
                v += s->residual_gain * load(added + (j >> s->residual_up) * width);
            store(out + j * width, v);
            v -= total->pivot;
            first = j ? first + v : v;
            second = j ? second + v * v : v * v;
        }
        if (summed) {
            total->first += first;
            total->second += second;
        }
    }
}

/* The first output of a tile, to within rounding. */
static vec first_output(const pel_sink *s, const float *c, int y, int x, int channel)
{
    vec sum = {0};
    for (int j = 0; j < 5; j++)
        for (int i = 0; i < 5; i++)
            sum += load(c + (ptrdiff_t)(6 * j + i) * PANEL);
    sum = s->gain * sum + load(s->bias + channel);
    return s->residual ? sum + s->residual_gain * load(residual_pixel(s, y, x) + channel) : sum;
}

static void store_cut_tile(const pel_sink *s, sums *total, const float *c, int y, int x, int h, int w,
                           int channel)
{
    store_tile(s, total, c, y, x, h, w, channel, s->residual != NULL, true);
}

/* Returns the number of pixels stored. */
INLINE int store_tiles(const pel_sink *sink, sums totals[2], pel_product result, pel_rows rows, int y, int x,
                       int channel, bool residual, bool summed)
{
    const pel_sink s = *sink;
    int pixels = 0;
    for (int r = 0; r < rows.count; r++) {
        const int h = least(PEL_TILE, s.h - y), w = least(PEL_TILE, s.w - x);
        for (int v = 0; v < 2; v++) {
            const float *c = result.c + r * result.row + v * result.vector;
            if (h == PEL_TILE && w == PEL_TILE)
                store_tile(&s, &totals[v], c, y, x, PEL_TILE, PEL_TILE, channel + v * LANES, residual,
                           summed);
            else
                store_cut_tile(sink, &totals[v], c, y, x, h, w, channel + v * LANES);
        }
        pixels += h * w;
        x += PEL_TILE;
        if (x >= s.w) {
            x = 0;
            y += PEL_TILE;
        }
    }
    return pixels;
}

void ISA(pel_store_tiles)(const pel_sink *sink, float *out, pel_product result, pel_rows rows, int channel)
{
    const int across = (sink->w + PEL_TILE - 1) / PEL_TILE;
    const int y = rows.first / across * PEL_TILE, x = rows.first % across * PEL_TILE;
    sums totals[2] = {0};
    if (!out) {
        if (sink->residual)
            store_tiles(sink, totals, result, rows, y, x, channel, true, false);
        else
            store_tiles(sink, totals, result, rows, y, x, channel, false, false);
        return;
    }
    for (int v = 0; v < 2; v++)
        totals[v].pivot = first_output(sink, result.c + v * result.vector, y, x, channel + v * LANES);
    const int pixels = sink->residual ? store_tiles(sink, totals, result, rows, y, x, channel, true, true)
                                      : store_tiles(sink, totals, result, rows, y, x, channel, false, true);
    const size_t width = sink->width;
    for (size_t v = 0; v < 2; v++) {
        float *at = out + channel + v * LANES;
        store(at + PEL_SUM_PIVOT * width, totals[v].pivot);
        store(at + PEL_SUM_FIRST * width, totals[v].first);
        store(at + PEL_SUM_SECOND * width, totals[v].second);
        store(at + PEL_SUM_COUNT * width, splat((float)pixels));
    }
}
