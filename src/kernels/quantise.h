/* quantise.h: int16 operands whose sums cannot overflow.
 *
 * Every chunk of a row of A is scaled to the Euclidean length ROW_LENGTH, and every chunk of a column of B to
 * at most COLUMN_LENGTH. Rounding adds at most sqrt(PEL_CHUNK) / 2 < 6 to either. By the Cauchy-Schwarz
 * inequality no partial sum of their product passes (ROW_LENGTH + 6)(COLUMN_LENGTH + 6) < 2^31, whatever the
 * weights and the input. */
#ifndef PEL_KERNELS_QUANTISE_H
#define PEL_KERNELS_QUANTISE_H

#include <math.h>

#include "kernels/vec.h"

#define ROW_LENGTH 32750.0f /* Also bounds each element, of A and of B, to an int16. */
#define COLUMN_LENGTH 65500.0f
#define LEAST_LENGTH 1e-32f /* Keeps the factors finite. */

/* Rounds both to int16, and pairs them lane by lane. */
INLINE vec pair(vec low, vec high)
{
    return (vec)(((bits)(low + ROUNDER) & 0xffff) | ((bits)(high + ROUNDER) << 16));
}

/* For the rare run whose squares leave the range of a float. */
static inline float length_in_double(const vec *run, int vectors)
{
    typedef double wide __attribute__((vector_size(8 * LANES)));
    wide squares = {0};
    for (int k = 0; k < vectors; k++)
        squares += __builtin_convertvector(run[k], wide) * __builtin_convertvector(run[k], wide);
    double sum = 0;
    for (int i = 0; i < LANES; i++)
        sum += squares[i];
    return (float)sqrt(sum) + LEAST_LENGTH;
}

/* Turns squares[i], whose lanes add up to the squared length of runs[i], into an array of the lengths
 * themselves. */
INLINE const float *measure(vec *squares, vec *const *runs, int count, int vectors)
{
    int n = count;
    UNROLL
    for (int span = 1; span < LANES; span *= 2, n = (n + 1) / 2) {
        UNROLL
        for (int i = 0; i < n; i += 2)
            squares[i / 2] = fold(squares[i], squares[least(i + 1, n - 1)]);
    }

    vec unusual = {0};
    UNROLL
    for (int i = 0; i < n; i++) {
        unusual = choose((squares[i] > 1e-30f) & (squares[i] < 1e30f), unusual, splat(1));
        squares[i] = square_root(squares[i]);
    }
    float *lengths = (float *)squares;
    if (sum_lanes(unusual) != 0)
        for (int i = 0; i < count; i++)
            if (!(lengths[i] > 2e-15f && lengths[i] < 5e14f))
                lengths[i] = length_in_double(runs[i], vectors);
    return lengths;
}

/* Writes `count` runs of `vectors` vectors as int16: panel k of run i goes to a + i * run_stride + k *
 * panel_stride, and what its integers must be multiplied by goes to scales[i]. `squares` is as for `measure`,
 * and is spent. */
INLINE void quantise(float *a, size_t run_stride, size_t panel_stride, float *scales, vec *const *runs,
                     vec *squares, int count, int vectors)
{
    const float *lengths = measure(squares, runs, count, vectors);
    _Alignas(vec) float factors[PEL_TILE_SCALES];
    UNROLL
    for (int i = 0; i < count; i += LANES) {
        store(factors + i, ROW_LENGTH / load(lengths + i));
        store(scales + i, load(lengths + i) * (1 / ROW_LENGTH));
    }
    for (int i = 0; i < count; i++, a += run_stride) {
        const vec *run = runs[i];
        const vec factor = splat(factors[i]);
        UNROLL
        for (int k = 0; k < least(CHUNK_VECTORS, vectors) / 2; k++)
            store(a + k * panel_stride, pair(run[2 * k] * factor, run[2 * k + 1] * factor));
    }
}

#endif
