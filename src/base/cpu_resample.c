/* The CPU back end's windows and separable filters. Each task owns a band of the output's rows. */
#include "base/cpu.h"

#include "base/memory.h"

enum { BAND = 32 };

typedef struct resample_work resample_work;
typedef void band_fn(const resample_work *work, float *out, const float *in, size_t first, size_t end,
                     float *line);

struct resample_work {
    band_fn *band;
    pel_vec out, in, taps;
    size_t stride;
    ptrdiff_t top, left;
    pel_edge edge;
    float *lines; /* One of `line_length` for each worker. */
    size_t line_length;
    size_t rows; /* In a band, if more than BAND. */
};

static void run_band(void *context, size_t index, size_t worker)
{
    const resample_work *work = context;
    const size_t h = work->out.shape.h, bands = pel_ceil_div(h, work->rows),
                 first = index % bands * work->rows;
    work->band(work, pel_vec_plane(work->out, index / bands).data,
               pel_vec_plane(work->in, index / bands).data, first, pel_min(first + work->rows, h),
               work->lines + worker * work->line_length);
}

static void for_bands(resample_work work)
{
    pel_run *run = work.out.run;
    work.rows = pel_max(work.rows, BAND);
    const pel_mark mark = pel_run_mark(run);
    if ((work.lines = pel_run_alloc(run, run->threads * work.line_length, sizeof(float))))
        pel_run_parallel(run, pel_vec_planes(work.out) * pel_ceil_div(work.out.shape.h, work.rows), 16,
                         run_band, &work);
    pel_run_release(run, mark);
}

PEL_INLINE void add_scaled(float *restrict out, float scale, const float *restrict in, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] += scale * in[i];
}

static ptrdiff_t clamp_index(ptrdiff_t i, ptrdiff_t end)
{
    return i < 0 ? 0 : i > end ? end : i;
}

static void window_band(const resample_work *work, float *out, const float *in, size_t first, size_t end,
                        __attribute__((unused)) float *line)
{
    const ptrdiff_t w = (ptrdiff_t)work->out.shape.w, in_w = (ptrdiff_t)work->in.shape.w;
    const ptrdiff_t inside = clamp_index(-work->left, w), outside = clamp_index(in_w - work->left, w);
    for (size_t y = first; y < end; y++) {
        float *row = out + y * work->out.shape.w;
        const ptrdiff_t from =
            pel_edge_index(work->top + (ptrdiff_t)y, (ptrdiff_t)work->in.shape.h, work->edge);
        if (from < 0) {
            memset(row, 0, work->out.shape.w * sizeof *row);
            continue;
        }
        for (ptrdiff_t x = 0; x < w; x++) {
            if (x == inside && inside < outside) {
                memcpy(row + x, in + from * in_w + work->left + x, (size_t)(outside - inside) * sizeof *row);
                x = outside - 1;
                continue;
            }
            const ptrdiff_t column = pel_edge_index(work->left + x, in_w, work->edge);
            row[x] = column < 0 ? 0 : in[from * in_w + column];
        }
    }
}

PEL_VECTORISED static void fold_band(const resample_work *work, float *out, const float *in, size_t first,
                                     size_t end, __attribute__((unused)) float *line)
{
    const ptrdiff_t w = (ptrdiff_t)work->in.shape.w, out_w = (ptrdiff_t)work->out.shape.w;
    const ptrdiff_t inside = clamp_index(-work->left, w), outside = clamp_index(out_w - work->left, w);
    for (size_t y = 0; y < work->in.shape.h; y++) {
        const float *row = in + y * work->in.shape.w;
        const ptrdiff_t to =
            pel_edge_index(work->top + (ptrdiff_t)y, (ptrdiff_t)work->out.shape.h, work->edge);
        if (to < (ptrdiff_t)first || to >= (ptrdiff_t)end)
            continue;
        for (ptrdiff_t x = 0; x < w; x++) {
            if (x == inside && inside < outside) {
                add_scaled(out + to * out_w + work->left + x, 1, row + x, (size_t)(outside - inside));
                x = outside - 1;
                continue;
            }
            const ptrdiff_t column = pel_edge_index(work->left + x, out_w, work->edge);
            if (column >= 0)
                out[to * out_w + column] += row[x];
        }
    }
}

/* Both filters split a long row into `stride` phases, phase[k] = row[stride k + offset], so that every tap is
 * a contiguous multiply-add. */
PEL_VECTORISED static void decimate_band(const resample_work *work, float *out, const float *in, size_t first,
                                         size_t end, float *line)
{
    const size_t w = work->out.shape.w, in_w = work->in.shape.w, count = work->taps.shape.w,
                 stride = work->stride;
    const float *taps = work->taps.data;
    float *phase = line + in_w;
    for (size_t y = first; y < end; y++) {
        memset(line, 0, in_w * sizeof *line);
        for (size_t i = 0; i < count; i++)
            add_scaled(line, taps[i], in + (stride * y + i) * in_w, in_w);
        memset(out + y * w, 0, w * sizeof *out);
        for (size_t offset = 0; offset < stride; offset++) {
            for (size_t k = 0; stride * k + offset < in_w; k++)
                phase[k] = line[stride * k + offset];
            for (size_t j = offset; j < count; j += stride)
                add_scaled(out + y * w, taps[j], phase + j / stride, w);
        }
    }
}

PEL_VECTORISED static void interpolate_band(const resample_work *work, float *out, const float *in,
                                            size_t first, size_t end, float *line)
{
    const size_t w = work->out.shape.w, in_w = work->in.shape.w, count = work->taps.shape.w,
                 stride = work->stride;
    const float *taps = work->taps.data;
    float *phase = line + in_w;
    for (size_t y = first; y < end; y++) {
        memset(line, 0, in_w * sizeof *line);
        for (size_t i = y % stride; i < count && i <= y; i += stride)
            if ((y - i) / stride < work->in.shape.h)
                add_scaled(line, taps[i], in + (y - i) / stride * in_w, in_w);
        for (size_t offset = 0; offset < stride; offset++) {
            memset(phase, 0, pel_ceil_div(w, stride) * sizeof *phase);
            for (size_t j = offset; j < count; j += stride)
                add_scaled(phase + j / stride, taps[j], line, in_w);
            for (size_t k = 0; stride * k + offset < w; k++)
                out[y * w + stride * k + offset] = phase[k];
        }
    }
}

void pel_cpu_window(pel_vec out, pel_vec in, ptrdiff_t top, ptrdiff_t left, pel_edge edge)
{
    for_bands((resample_work){window_band, out, in, .top = top, .left = left, .edge = edge});
}

void pel_cpu_fold(pel_vec out, pel_vec in, ptrdiff_t top, ptrdiff_t left, pel_edge edge)
{
    /* Each band looks through all the rows of `in`, so their number must not grow with the height. */
    for_bands((resample_work){fold_band, out, in, .top = top, .left = left, .edge = edge,
                              .rows = out.shape.h / 64});
}

void pel_cpu_decimate(pel_vec out, pel_vec in, pel_vec taps, size_t stride)
{
    for_bands((resample_work){decimate_band, out, in, taps, stride, .line_length = 2 * in.shape.w});
}

void pel_cpu_interpolate(pel_vec out, pel_vec in, pel_vec taps, size_t stride)
{
    for_bands((resample_work){interpolate_band, out, in, taps, stride, .line_length = 2 * out.shape.w});
}
