/* Cooley and Tukey's algorithm with mixed radices: decimation in frequency on the way there, and in time on
 * the way back. With the real and imaginary parts exchanged, a forward transform is the inverse. */
#include "base/row_fft.h"

#include "base/cpu.h"

#include <assert.h>

enum { LARGEST_RADIX = 5, MOST_STAGES = 32 };

#define UNROLLED _Pragma("GCC unroll 5")

typedef struct number {
    float re, im;
} number;

static size_t radix_of(size_t length)
{
    return length % 4 == 0 ? 4 : length % 5 == 0 ? 5 : length % 3 == 0 ? 3 : length % 2 == 0 ? 2 : 0;
}

size_t pel_row_fft_size(size_t n)
{
    for (;; n++) {
        size_t rest = n;
        while (rest > 1 && radix_of(rest))
            rest /= radix_of(rest);
        if (rest == 1)
            return n;
    }
}

pel_row_fft pel_row_fft_plan(pel_run *run, size_t length)
{
    assert(pel_row_fft_size(length) == length);
    const pel_row_fft plan = {length, pel_run_alloc(run, length, sizeof(float)),
                              pel_run_alloc(run, length, sizeof(float))};
    for (size_t k = 0; k < length && pel_run_ok(run); k++) {
        plan.cosines[k] = (float)cos(2 * M_PI * (double)k / (double)length);
        plan.sines[k] = (float)-sin(2 * M_PI * (double)k / (double)length);
    }
    return plan;
}

PEL_INLINE number plus(number a, float p, number b)
{
    return (number){a.re + p * b.re, a.im + p * b.im};
}

PEL_INLINE number scaled(float p, number a)
{
    return (number){p * a.re, p * a.im};
}

PEL_INLINE number times(number a, number b)
{
    return (number){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* Modes k and -k are even - i odd and even + i odd. */
PEL_INLINE void set_pair(number *mode, number *opposite, number even, number odd)
{
    *mode = (number){even.re + odd.im, even.im - odd.re};
    *opposite = (number){even.re - odd.im, even.im + odd.re};
}

/* The transform of `radix` numbers. */
PEL_INLINE void butterfly(number *v, size_t radix)
{
    const number first = v[0];
    if (radix == 2) {
        v[0] = plus(first, 1, v[1]);
        v[1] = plus(first, -1, v[1]);
        return;
    }
    const number sum = plus(v[1], 1, v[radix - 1]), difference = plus(v[1], -1, v[radix - 1]);
    if (radix == 3) {
        v[0] = plus(first, 1, sum);
        set_pair(&v[1], &v[2], plus(first, -0.5F, sum), scaled(0.866025404F, difference));
    } else if (radix == 4) {
        const number even = plus(first, 1, v[2]);
        set_pair(&v[1], &v[3], plus(first, -1, v[2]), difference);
        v[0] = plus(even, 1, sum);
        v[2] = plus(even, -1, sum);
    } else {
        const float cos1 = 0.309016994F, cos2 = -0.809016994F, sin1 = 0.951056516F, sin2 = 0.587785252F;
        const number sum2 = plus(v[2], 1, v[3]), difference2 = plus(v[2], -1, v[3]);
        v[0] = plus(plus(first, 1, sum), 1, sum2);
        set_pair(&v[1], &v[4], plus(plus(first, cos1, sum), cos2, sum2),
                 plus(scaled(sin1, difference), sin2, difference2));
        set_pair(&v[2], &v[3], plus(plus(first, cos2, sum), cos1, sum2),
                 plus(scaled(sin2, difference), -sin1, difference2));
    }
}

typedef enum twiddling { NOT, AFTER, BEFORE } twiddling;

/* On `radix` rows that are `step` floats apart. */
PEL_INLINE void combine_rows(float *re, float *im, size_t step, size_t width, const number *twiddles,
                             size_t radix, twiddling when)
{
    PEL_INDEPENDENT for (size_t x = 0; x < width; x++)
    {
        number v[LARGEST_RADIX];
        UNROLLED for (size_t q = 0; q < radix; q++)
        {
            v[q] = (number){re[q * step + x], im[q * step + x]};
            v[q] = q && when == BEFORE ? times(v[q], twiddles[q]) : v[q];
        }
        butterfly(v, radix);
        UNROLLED for (size_t q = 0; q < radix; q++)
        {
            v[q] = q && when == AFTER ? times(v[q], twiddles[q]) : v[q];
            re[q * step + x] = v[q].re;
            im[q * step + x] = v[q].im;
        }
    }
}

/* Splits each group of `span` rows into `radix` shorter ones, or joins those. */
PEL_INLINE void stage_of(const pel_row_fft *plan, pel_rows r, size_t span, size_t radix, twiddling when)
{
    const size_t part = span / radix, groups = plan->length / span;
    for (size_t first = 0; first < plan->length; first += span) {
        combine_rows(r.re + first * r.pitch, r.im + first * r.pitch, part * r.pitch, r.width, NULL, radix,
                     NOT);
        for (size_t j = 1; j < part; j++) {
            number twiddles[LARGEST_RADIX];
            UNROLLED for (size_t q = 0; q < radix; q++) twiddles[q] =
                (number){plan->cosines[j * q * groups], plan->sines[j * q * groups]};
            combine_rows(r.re + (first + j) * r.pitch, r.im + (first + j) * r.pitch, part * r.pitch, r.width,
                         twiddles, radix, when);
        }
    }
}

/* The cases are spelt out so that each is compiled with its constants. */
PEL_INLINE void stage(const pel_row_fft *plan, pel_rows rows, size_t span, twiddling when)
{
    const size_t radix = radix_of(span);
    if (radix == 4)
        stage_of(plan, rows, span, 4, when);
    else if (radix == 5)
        stage_of(plan, rows, span, 5, when);
    else if (radix == 3)
        stage_of(plan, rows, span, 3, when);
    else
        stage_of(plan, rows, span, 2, when);
}

PEL_VECTORISED void pel_row_fft_forward(const pel_row_fft *plan, pel_rows rows)
{
    for (size_t span = plan->length; radix_of(span); span /= radix_of(span))
        stage(plan, rows, span, AFTER);
}

PEL_VECTORISED void pel_row_fft_inverse(const pel_row_fft *plan, pel_rows rows)
{
    size_t spans[MOST_STAGES], count = 0;
    for (size_t span = plan->length; radix_of(span); span /= radix_of(span))
        spans[count++] = span;
    while (count-- > 0)
        stage(plan, (pel_rows){rows.im, rows.re, rows.pitch, rows.width}, spans[count], BEFORE);
}
