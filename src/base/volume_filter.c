/* A spectrum here is slices of rows, each the real parts of w / 2 + 1 modes and then their imaginary parts.
 */
#include "base/volume_filter.h"

#include "base/cpu.h"
#include "base/memory.h"
#include "base/row_fft.h"

/* Rows are padded to whole vectors, and taken in strips that stay in the cache. */
enum { LANES = 8, CACHE_LINE = 16, STRIP = 128 };

struct pel_volume_filter {
    pel_shape grid;
    size_t modes, pitch; /* The padded length of half a row, and the distance between slices. */
    pel_row_fft down, deep;
    float *transfer;
};

typedef struct pass {
    const pel_volume_filter *f;
    float *spectrum;
    pel_vec part;  /* The input or the output, */
    pel_corner at; /* and where it lies. */
    const pel_line_fft *across;
    float *lines; /* For each worker. */
    float sign;   /* Of the transfer function's imaginary part. 0 while that is being made. */
} pass;

pel_shape pel_volume_filter_grid(pel_shape least)
{
    least.slices = pel_row_fft_size(least.slices);
    least.h = pel_row_fft_size(least.h);
    least.w = LANES * pel_row_fft_size(pel_ceil_div(least.w, LANES));
    return least;
}

/* ---- Along x. Two real rows go through one complex transform, as z = a + i b. ---- */

/* A worker's: the transform's input and output, the parts of Z apart, and a row that nobody reads. */
typedef struct lines {
    float *in, *out, *re, *im, *spare;
} lines;

static size_t line_floats(const pel_volume_filter *f)
{
    return 2 * f->grid.w + 2 * CACHE_LINE;
}

enum { LINES = sizeof(lines) / sizeof(float *) };

static lines lines_of(const pass *p, size_t worker)
{
    const size_t n = line_floats(p->f);
    float *first = p->lines + LINES * worker * n;
    return (lines){first, first + n, first + 2 * n, first + 3 * n, first + 4 * n};
}

PEL_INLINE void interleave(float *z, const float *re, const float *im, size_t count)
{
    PEL_INDEPENDENT for (size_t i = 0; i < count; i++)
    {
        z[2 * i] = re[i];
        z[2 * i + 1] = im[i];
    }
}

PEL_INLINE void take_apart(float *re, float *im, const float *z, size_t count)
{
    PEL_INDEPENDENT for (size_t i = 0; i < count; i++)
    {
        re[i] = z[2 * i];
        im[i] = z[2 * i + 1];
    }
}

/* 2 A[k] = Z[k] + conj Z[-k] and 2 B[k] = (Z[k] - conj Z[-k]) / i. The padding gets further modes. */
PEL_INLINE void separate(float *a, float *b, size_t modes, lines l, size_t w)
{
    l.re[w] = l.re[0];
    l.im[w] = l.im[0];
    PEL_INDEPENDENT for (size_t k = 0; k < modes; k++)
    {
        a[k] = l.re[k] + l.re[w - k];
        a[modes + k] = l.im[k] - l.im[w - k];
        b[k] = l.im[k] + l.im[w - k];
        b[modes + k] = l.re[w - k] - l.re[k];
    }
}

/* Z[k] = A[k] + i B[k] and Z[-k] = conj A[k] + i conj B[k] */
PEL_INLINE void join(lines l, const float *a, const float *b, size_t modes, size_t w)
{
    PEL_INDEPENDENT for (size_t k = 0; k < w / 2; k++)
    {
        l.re[k] = a[k] - b[modes + k];
        l.im[k] = a[modes + k] + b[k];
        l.re[w - 1 - k] = a[k + 1] + b[modes + k + 1];
        l.im[w - 1 - k] = b[k + 1] - a[modes + k + 1];
    }
}

/* ---- The three passes ---- */

static void transform_down(const pel_volume_filter *f, float *slice,
                           void (*transform)(const pel_row_fft *, pel_rows))
{
    for (size_t x = 0; x < f->modes; x += STRIP)
        transform(&f->down,
                  (pel_rows){slice + x, slice + f->modes + x, 2 * f->modes, pel_min(STRIP, f->modes - x)});
}

PEL_VECTORISED static void analyse_slice(void *context, size_t index, size_t worker)
{
    const pass *p = context;
    const pel_volume_filter *f = p->f;
    const size_t h = p->part.shape.h, w = p->part.shape.w, top = (size_t)p->at.top, row = 2 * f->modes;
    const lines l = lines_of(p, worker);
    float *slice = p->spectrum + ((size_t)p->at.front + index) * f->pitch;
    memset(slice, 0, top * row * sizeof *slice);
    memset(slice + (top + h) * row, 0, (f->grid.h - top - h) * row * sizeof *slice);
    memset(l.in, 0, 2 * f->grid.w * sizeof *l.in);
    for (size_t y = 0; y < h; y += 2) {
        const float *values = p->part.data + (index * h + y) * w;
        float *modes = slice + (top + y) * row;
        interleave(l.in + 2 * p->at.left, values, y + 1 < h ? values + w : values, w);
        pel_line_fft_run(p->across, l.out, l.in);
        take_apart(l.re, l.im, l.out, f->grid.w);
        separate(modes, y + 1 < h ? modes + row : l.spare, f->modes, l, f->grid.w);
    }
    transform_down(f, slice, pel_row_fft_forward);
}

PEL_VECTORISED static void synthesise_slice(void *context, size_t index, size_t worker)
{
    const pass *p = context;
    const pel_volume_filter *f = p->f;
    const size_t h = p->part.shape.h, w = p->part.shape.w, row = 2 * f->modes;
    const lines l = lines_of(p, worker);
    float *slice = p->spectrum + ((size_t)p->at.front + index) * f->pitch;
    transform_down(f, slice, pel_row_fft_inverse);
    for (size_t y = 0; y < h; y += 2) {
        float *values = p->part.data + (index * h + y) * w;
        const float *modes = slice + ((size_t)p->at.top + y) * row;
        join(l, modes, y + 1 < h ? modes + row : modes, f->modes, f->grid.w);
        interleave(l.in, l.im, l.re, f->grid.w); /* With the parts exchanged, it is the inverse transform. */
        pel_line_fft_run(p->across, l.out, l.in);
        take_apart(y + 1 < h ? values + w : l.spare, values, l.out + 2 * p->at.left, w);
    }
}

PEL_INLINE void multiply(float *re, float *im, const float *by, size_t modes, size_t width, float sign)
{
    PEL_INDEPENDENT for (size_t x = 0; x < width; x++)
    {
        const float a = re[x], b = im[x], c = by[x], d = sign * by[modes + x];
        re[x] = a * c - b * d;
        im[x] = a * d + b * c;
    }
}

/* Row y of every slice: there, times the transfer function, and back. That is stored by rows first. */
PEL_VECTORISED static void filter_row(void *context, size_t y, __attribute__((unused)) size_t worker)
{
    const pass *p = context;
    const pel_volume_filter *f = p->f;
    const size_t modes = f->modes, slices = f->grid.slices, front = (size_t)p->at.front;
    float *row = p->spectrum + y * 2 * modes, *transfer = f->transfer + y * slices * 2 * modes;
    for (size_t z = 0; z < slices; z++)
        if (z < front || z >= front + p->part.shape.slices)
            memset(row + z * f->pitch, 0, 2 * modes * sizeof *row);
    for (size_t x = 0; x < modes; x += STRIP) {
        const pel_rows strip = {row + x, row + modes + x, f->pitch, pel_min(STRIP, modes - x)};
        pel_row_fft_forward(&f->deep, strip);
        if (p->sign == 0)
            continue;
        for (size_t z = 0; z < slices; z++)
            multiply(strip.re + z * f->pitch, strip.im + z * f->pitch, transfer + z * 2 * modes + x, modes,
                     strip.width, p->sign);
        pel_row_fft_inverse(&f->deep, strip);
    }
    const float scale =
        (float)(0.25 / (double)pel_shape_size(f->grid)); /* separate() doubles both factors. */
    for (size_t z = 0; z < slices && p->sign == 0; z++)
        for (size_t x = 0; x < 2 * modes; x++)
            transfer[z * 2 * modes + x] = scale * row[z * f->pitch + x];
}

static pass analyse(const pel_volume_filter *f, pel_run *run, pel_vec in, pel_corner from, float sign)
{
    pass p = {f, .part = in, .at = from, .sign = sign};
    p.spectrum = pel_run_alloc_on(run, &pel_host_allocator, f->grid.slices * f->pitch, sizeof(float));
    p.lines = pel_run_alloc(run, run->threads * LINES * line_floats(f), sizeof(float));
    if (p.lines)
        p.across = pel_line_fft_plan(run, f->grid.w, p.lines + line_floats(f), p.lines);
    pel_run_parallel(run, in.shape.slices, 8, analyse_slice, &p);
    pel_run_parallel(run, f->grid.h, 32, filter_row, &p);
    return p;
}

const pel_volume_filter *pel_volume_filter_of(pel_vec wrapped)
{
    pel_run *run = wrapped.run;
    pel_volume_filter *f = pel_run_alloc(run, 1, sizeof *f);
    if (!f)
        return NULL;
    const pel_shape grid = wrapped.shape;
    const size_t modes = pel_round_up(grid.w / 2 + 1, LANES),
                 lines_in_slice = grid.h * 2 * modes / CACHE_LINE;
    *f = (pel_volume_filter){
        grid,
        modes,
        (lines_in_slice | 1) * CACHE_LINE, /* An odd number spreads over all sets. */
        pel_row_fft_plan(run, grid.h),
        pel_row_fft_plan(run, grid.slices),
        pel_run_alloc_on(run, &pel_host_allocator, grid.slices * grid.h * 2 * modes, sizeof(float))};
    const pel_mark mark = pel_run_mark(run);
    analyse(f, run, wrapped, (pel_corner){0}, 0);
    pel_run_release(run, mark);
    return pel_run_ok(run) ? f : NULL;
}

void pel_volume_filter_apply(const pel_volume_filter *f, pel_vec out, pel_corner to, pel_vec in,
                             pel_corner from, bool adjoint)
{
    const pel_mark mark = pel_run_mark(out.run);
    pass p = analyse(f, out.run, in, from, adjoint ? -1 : 1);
    p.part = out;
    p.at = to;
    pel_run_parallel(out.run, out.shape.slices, 8, synthesise_slice, &p);
    pel_run_release(out.run, mark);
}
