/* The CPU back end: its table, and the operations that go element by element. */
#include "base/cpu.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "base/random.h"

/* Work is cut into spans of this many floats whatever the thread count, which fixes the order of sums. */
enum { SPAN = 1 << 14, LANES = 16 };

typedef struct span {
    size_t row, start, count;
} span;

/* Span `index` of an array whose rows have `length` floats. */
static span span_at(size_t index, size_t length)
{
    const size_t per_row = pel_ceil_div(length, SPAN), start = index % per_row * SPAN;
    return (span){index / per_row, start, pel_min(SPAN, length - start)};
}

/* Runs `task` on every span of v, taken as rows of `length`. Waking threads does not pay for one span's
 * worth. */
static void for_spans(pel_vec v, size_t length, pel_task *task, void *context)
{
    const size_t size = pel_vec_size(v), count = size / length * pel_ceil_div(length, SPAN);
    if (size > SPAN)
        pel_run_parallel(v.run, count, 128, task, context);
    else
        pel_parallel_for(1, count, task, context);
}

static size_t plane_size(pel_vec v)
{
    return v.shape.h * v.shape.w;
}

/* Where a span of planes starts in v, whose planes repeat. */
static float *span_in(pel_vec v, span s)
{
    return v.data + s.row % pel_vec_planes(v) * plane_size(v) + s.start;
}

typedef struct map_work {
    pel_vec out;
    pel_formula formula;
    const pel_map_args *args;
} map_work;

PEL_VECTORISED static void map_span(void *context, size_t index, __attribute__((unused)) size_t worker)
{
    const map_work *work = context;
    const pel_map_args *args = work->args;
    const span at = span_at(index, plane_size(work->out));
    float *out = span_in(work->out, at);
    const float *as = span_in(args->a, at), *bs = span_in(args->b, at);
    const float *cs = span_in(args->c, at), *ds = span_in(args->d, at);
    const float p = (float)args->p, q = (float)args->q, r = (float)args->r, s = (float)args->s;

#define LOOP(name, expression)                                                              \
    case PEL_##name:                                                                        \
        for (size_t i = 0; i < at.count; i++) {                                             \
            __attribute__((unused)) const float a = as[i], b = bs[i], c = cs[i], d = ds[i]; \
            out[i] = (expression);                                                          \
        }                                                                                   \
        break;

    switch (work->formula) {
        PEL_FORMULAS(LOOP)
    case PEL_FORMULA_COUNT:
        break;
    }
}

static void map(pel_vec out, pel_formula formula, const pel_map_args *args)
{
    for_spans(out, plane_size(out), map_span, &(map_work){out, formula, args});
}

typedef struct pair_work {
    pel_vec out, a, b;
    float sign;
    double *sums;
} pair_work;

static void copy_span(void *context, size_t index, __attribute__((unused)) size_t worker)
{
    const pair_work *work = context;
    const span at = span_at(index, pel_vec_size(work->out));
    memcpy(work->out.data + at.start, work->a.data + at.start, at.count * sizeof(float));
}

static void copy(pel_vec out, pel_vec in)
{
    for_spans(out, pel_vec_size(out), copy_span, &(pair_work){.out = out, .a = in});
}

PEL_VECTORISED static void complex_multiply_span(void *context, size_t index,
                                                 __attribute__((unused)) size_t worker)
{
    const pair_work *work = context;
    const span at = span_at(index, plane_size(work->out));
    float *out = span_in(work->out, at);
    const float *a = span_in(work->a, at), *b = span_in(work->b, at);
    const float sign = work->sign;
    for (size_t i = 0; i < at.count; i += 2) {
        const float ar = a[i], ai = a[i + 1], br = b[i], bi = sign * b[i + 1];
        out[i] = ar * br - ai * bi;
        out[i + 1] = ar * bi + ai * br;
    }
}

static void complex_multiply(pel_vec out, pel_vec a, pel_vec b, bool conjugate)
{
    pair_work work = {out, a, b, .sign = conjugate ? -1 : 1};
    for_spans(out, plane_size(out), complex_multiply_span, &work);
}

PEL_VECTORISED double pel_cpu_dot(const float *a, const float *b, size_t count)
{
    double lanes[LANES] = {0}, sum = 0;
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            lanes[lane] += (double)a[i + lane] * b[i + lane];
    for (; i < count; i++)
        sum += (double)a[i] * b[i];
    for (size_t lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

static void dot_span(void *context, size_t index, __attribute__((unused)) size_t worker)
{
    const pair_work *work = context;
    const span at = span_at(index, pel_vec_size(work->a));
    work->sums[index] = pel_cpu_dot(work->a.data + at.start, work->b.data + at.start, at.count);
}

static double dot(pel_vec a, pel_vec b)
{
    const pel_mark mark = pel_run_mark(a.run);
    const size_t spans = pel_ceil_div(pel_vec_size(a), SPAN);
    pair_work work = {.a = a, .b = b, .sums = pel_run_alloc(a.run, spans, sizeof(double))};
    double sum = 0;
    if (work.sums) {
        for_spans(a, pel_vec_size(a), dot_span, &work);
        for (size_t i = 0; i < spans; i++)
            sum += work.sums[i];
    }
    pel_run_release(a.run, mark);
    return sum;
}

typedef struct noise_work {
    pel_vec v;
    float scale;
    uint64_t seed, draw;
} noise_work;

PEL_VECTORISED static void add_noise_span(void *context, size_t index, __attribute__((unused)) size_t worker)
{
    enum { GROUPS = 64 };
    const noise_work work = *(const noise_work *)context;
    const size_t length = pel_vec_size(work.v) / work.v.shape.n;
    const span at = span_at(index, length);
    float *out = work.v.data + at.row * length + at.start;
    for (size_t done = 0; done < at.count; done += 4 * GROUPS) {
        float noise[4 * GROUPS];
        const uint32_t first = (uint32_t)((at.start + done) / 4);
        for (size_t g = 0; g < GROUPS; g++)
            pel_gaussian_group(noise + 4 * g, work.seed, work.draw, (uint32_t)at.row, first + (uint32_t)g);
        for (size_t i = 0; i < pel_min(4 * GROUPS, at.count - done); i++)
            out[done + i] += work.scale * noise[i];
    }
}

static void add_noise(pel_vec v, double scale, uint64_t seed, uint64_t draw)
{
    for_spans(v, pel_vec_size(v) / v.shape.n, add_noise_span, &(noise_work){v, (float)scale, seed, draw});
}

const pel_backend pel_cpu_backend = {
    .memory = &pel_host_allocator,
    .copy = copy,
    .map = map,
    .complex_multiply = complex_multiply,
    .dot = dot,
    .add_noise = add_noise,
    .window = pel_cpu_window,
    .fold = pel_cpu_fold,
    .decimate = pel_cpu_decimate,
    .interpolate = pel_cpu_interpolate,
    .stencil = pel_cpu_stencil,
    .fft = pel_cpu_fft,
    .ifft = pel_cpu_ifft,
};
