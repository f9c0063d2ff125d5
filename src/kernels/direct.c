/* direct.c: the load and store of a convolution whose rows are pixels. A row's depth is its whole window, tap
 * by tap. */
#include "kernels/isa.h"
#include "kernels/pixel.h"
#include "kernels/quantise.h"

/* Reads depths [from, to) of the row for output pixel (y, x). */
INLINE void read_window(float *out, size_t stride, const pel_source *s, pel_window window, int y, int x,
                        int from, int to, pel_act act)
{
    y = y * window.stride - window.pad;
    x = x * window.stride - window.pad;
    if (window.size == 1) {
        read_pixel(out, stride, s, y, x, from, to, act);
        return;
    }
    const int width = s->width[0] + s->width[1];
    for (int tap = from / width; from < to; tap++) {
        const int start = tap * width, end = least(to, start + width);
        read_pixel(out, stride, s, y + tap / window.size, x + tap % window.size, from - start, end - start,
                   act);
        out += (size_t)(end - from) / LANES * stride;
        from = end;
    }
}

INLINE void load_floats(const pel_row_block *block, const pel_source *s, pel_window window, pel_rows rows,
                        pel_act act)
{
    for (int r = 0; r < rows.count; r++) {
        const int y = (rows.first + r) / window.w, x = (rows.first + r) % window.w;
        read_window(block->a + (size_t)r * LANES, block->vector, s, window, y, x, 0, block->depth, act);
    }
}

/* One group of rows, from row `at` of the block. Those past the layer's end repeat its last, and are never
 * multiplied. */
INLINE void load_int16(const pel_row_block *block, const pel_source *s, pel_window window, pel_rows rows,
                       int at, vec *scratch, pel_act act)
{
    for (int from = 0; from < block->depth; from += PEL_CHUNK) {
        const int vectors = least(PEL_CHUNK, block->depth - from) / LANES;
        vec *runs[PEL_ROW_GROUP], powers[PEL_ROW_GROUP];
        int y = rows.first / window.w, x = rows.first % window.w;
        for (int r = 0; r < PEL_ROW_GROUP; r++) {
            vec *run = runs[r] = scratch + (size_t)r * CHUNK_VECTORS, sum = splat(LEAST_POWER);
            read_window((float *)run, LANES, s, window, y, x, from, from + vectors * LANES, act);
            for (int k = 0; k < vectors; k += 2)
                sum = add_fourth_power(add_fourth_power(sum, run[k]), run[k + 1]);
            powers[r] = sum;
            if (r + 1 < rows.count && ++x == window.w) {
                x = 0;
                y++;
            }
        }
        quantise(block->a + from / PANEL * block->vector + (size_t)at * LANES, LANES,
                 block->scales + from / PEL_CHUNK * block->scale_chunk + at, block, runs, powers,
                 PEL_ROW_GROUP, vectors);
    }
}

INLINE void load_pixels(const pel_row_block *block, const pel_source *s, pel_window window, pel_rows rows,
                        float *scratch, pel_act act)
{
    if (!HAS_INT16 || !block->scales) {
        load_floats(block, s, window, rows, act);
        return;
    }
    for (int r = 0; r < rows.count; r += PEL_ROW_GROUP)
        load_int16(block, s, window, (pel_rows){rows.first + r, rows.count - r}, r, (vec *)scratch, act);
}

void ISA(pel_load_pixels)(const pel_row_block *block, const pel_source *source, pel_window window,
                          pel_rows rows, float *scratch)
{
    const pel_source s = *source;
    if (s.act == PEL_SILU)
        load_pixels(block, &s, window, rows, scratch, PEL_SILU);
    else if (s.act == PEL_RELU)
        load_pixels(block, &s, window, rows, scratch, PEL_RELU);
    else
        load_pixels(block, &s, window, rows, scratch, PEL_LINEAR);
}

void ISA(pel_store_pixels)(const pel_sink *sink, pel_product result, pel_rows rows, int channel)
{
    const pel_sink s = *sink;
    const int step = s.scatter ? 2 : 1, corner = channel / s.width, from = channel % s.width;
    int y = rows.first / (s.w / step) * step, x = rows.first % (s.w / step) * step;
    for (int r = 0; r < rows.count; r++) {
        write_pixel(&s, result.c + r * result.row, y + corner / 2, x + corner % 2, from, from + PANEL);
        x += step;
        if (x == s.w) {
            x = 0;
            y += step;
        }
    }
}
