/* Levinson's recursion (1947), on several systems side by side so that it vectorises. It works in double,
 * since a condition number of a million is usual. */
#include "base/toeplitz.h"

#include "base/cpu.h"
#include "base/memory.h"

enum { LANES = 8 };

typedef struct complexes {
    double re[LANES], im[LANES];
} complexes;

typedef struct toeplitz_work {
    pel_vec b, t;
    double ridge;
    complexes *scratch; /* Three columns for each worker. */
} toeplitz_work;

/* sum += a b, or a conj(b) if `sign` is -1. */
PEL_INLINE void add_product(complexes *restrict sum, const complexes *a, const complexes *b, double sign)
{
#pragma GCC unroll 1
    for (size_t i = 0; i < LANES; i++) {
        sum->re[i] += a->re[i] * b->re[i] - sign * a->im[i] * b->im[i];
        sum->im[i] += a->im[i] * b->re[i] + sign * a->re[i] * b->im[i];
    }
}

/* With the first n equations solved, T a = (error, 0, ..., 0) and T x = b. Each step adds an equation, and
 * mends both with a multiple of conj(a) reversed, which only the new equation sees. */
PEL_INLINE void levinson(complexes *x, complexes *a, const complexes *t, size_t count, double ridge)
{
    double error[LANES];
    for (size_t i = 0; i < LANES; i++) {
        error[i] = t[0].re[i] + ridge;
        a[0].re[i] = 1, a[0].im[i] = 0;
        x[0].re[i] /= error[i], x[0].im[i] /= error[i];
    }
    for (size_t n = 1; n < count; n++) {
        complexes reflection = {0}, step = {0};
        for (size_t j = 0; j < n; j++) {
            add_product(&reflection, &t[n - j], &a[j], 1);
            add_product(&step, &t[n - j], &x[j], 1);
        }
        for (size_t i = 0; i < LANES; i++) {
            const double re = reflection.re[i] /= -error[i], im = reflection.im[i] /= -error[i];
            error[i] *= 1 - re * re - im * im;
            step.re[i] = (x[n].re[i] - step.re[i]) / error[i];
            step.im[i] = (x[n].im[i] - step.im[i]) / error[i];
        }
        a[n] = x[n] = (complexes){0};
        for (size_t j = 0; 2 * j <= n; j++) {
            complexes low = a[j], high = a[n - j];
            add_product(&low, &reflection, &a[n - j], -1);
            add_product(&high, &reflection, &a[j], -1);
            a[j] = low, a[n - j] = high;
        }
        for (size_t j = 0; j <= n; j++)
            add_product(&x[j], &step, &a[n - j], -1);
    }
}

/* Lanes past the last system repeat it. */
PEL_INLINE void load(complexes *out, pel_vec in, size_t first)
{
    for (size_t row = 0; row < in.shape.h; row++) {
        for (size_t i = 0; i < LANES; i++) {
            const float *pair = in.data + row * in.shape.w + pel_min(2 * (first + i), in.shape.w - 2);
            out[row].re[i] = pair[0], out[row].im[i] = pair[1];
        }
    }
}

PEL_VECTORISED static void solve_some(void *context, size_t index, size_t worker)
{
    const toeplitz_work *work = context;
    const size_t count = work->b.shape.h, w = work->b.shape.w, first = index * LANES;
    complexes *x = work->scratch + 3 * worker * count, *a = x + count, *t = a + count;
    load(x, work->b, first);
    load(t, work->t, first);
    levinson(x, a, t, count, work->ridge);
    for (size_t row = 0; row < count; row++) {
        float *pairs = work->b.data + row * w + 2 * first;
        for (size_t i = 0; i < pel_min(LANES, w / 2 - first); i++)
            pairs[2 * i] = (float)x[row].re[i], pairs[2 * i + 1] = (float)x[row].im[i];
    }
}

void pel_solve_toeplitz(pel_vec b, pel_vec t, double ridge)
{
    pel_run *run = b.run;
    const pel_mark mark = pel_run_mark(run);
    toeplitz_work work = {b, t, ridge, pel_run_alloc(run, 3 * run->threads * b.shape.h, sizeof(complexes))};
    pel_run_parallel(run, pel_ceil_div(b.shape.w / 2, LANES), 64, solve_some, &work);
    pel_run_release(run, mark);
}
