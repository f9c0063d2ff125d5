/* quantise.h: int16 operands whose sums cannot overflow, whatever the weights and the input.
 *
 * Hoelder's inequality bounds a sum of products by |a|_4 |b|_(4/3). So every chunk of a row of A is scaled
 * until its 4-norm is ROW_NORM, and every chunk of a column of B until its 4/3-norm is at most COLUMN_NORM.
 * Rounding 128 values adds at most 2 and 20 to those, and (ROW_NORM + 2)(COLUMN_NORM + 20) < 2^31.
 *
 * The 4-norm also bounds a row's largest element, and closely. With LARGEST_WEIGHT, that keeps the sum of an
 * element of A and one of B within an int16, which the paired product needs. */
#ifndef PEL_KERNELS_QUANTISE_H
#define PEL_KERNELS_QUANTISE_H

#include <math.h>

#include "kernels/vec.h"

#define ROW_NORM 18000.0f
#define COLUMN_NORM 119200.0f
#define LARGEST_WEIGHT 14760.0f
#define LEAST_NORM 1e-32f  /* Keeps the factors finite. */
#define LEAST_POWER 1e-36f /* Starts a sum of fourth powers above the denormal numbers, which are slow. */

INLINE vec add_fourth_power(vec sum, vec v)
{
    return sum + (v * v) * (v * v);
}

/* Rounds both to int16, and pairs them lane by lane. */
INLINE vec pair(vec low, vec high)
{
    return (vec)(((bits)(low + ROUNDER) & 0xffff) | ((bits)(high + ROUNDER) << 16));
}

/* For the rare run whose fourth powers leave the range of a float. */
static inline float norm_in_double(const vec *run, int vectors)
{
    typedef double wide __attribute__((vector_size(8 * LANES)));
    wide powers = {0};
    for (int k = 0; k < vectors; k++) {
        const wide v = __builtin_convertvector(run[k], wide);
        powers += (v * v) * (v * v);
    }
    double sum = 0;
    for (int i = 0; i < LANES; i++)
        sum += powers[i];
    return (float)sqrt(sqrt(sum)) + LEAST_NORM;
}

/* Replaces `count` vectors, of floats or of wrapping integers, by the array of the sums of their lanes. */
INLINE void sum_each(vec *v, int count, bool integers)
{
    UNROLL
    for (int span = 1; span < LANES; span *= 2, count = (count + 1) / 2) {
        UNROLL
        for (int i = 0; i < count; i += 2) {
            const vec a = v[i], b = v[least(i + 1, count - 1)];
            v[i / 2] = integers ? (vec)((bits)even_lanes(a, b) + (bits)odd_lanes(a, b)) : fold(a, b);
        }
    }
}

/* Turns powers[i], whose lanes add up to the sum of the fourth powers of runs[i], into an array of the
 * 4-norms. */
INLINE const float *measure(vec *powers, vec *const *runs, int count, int vectors)
{
    sum_each(powers, count, false);
    vec unusual = {0};
    UNROLL
    for (int i = 0; i * LANES < count; i++) {
        unusual = choose((powers[i] > 1e-32f) & (powers[i] < 1e36f), unusual, splat(1));
        powers[i] = square_root(square_root(powers[i]));
    }
    float *norms = (float *)powers;
    if (sum_lanes(unusual) != 0)
        for (int i = 0; i < count; i++)
            if (!(norms[i] > 2e-8f && norms[i] < 5e8f))
                norms[i] = norm_in_double(runs[i], vectors);
    return norms;
}

/* Writes `count` runs of `vectors` vectors as int16: panel k of run i goes to a + i * run_stride + k *
 * block->vector, and what its integers must be multiplied by goes to scales[i]. `powers` is as for `measure`,
 * and is spent. */
INLINE void quantise(float *a, size_t run_stride, float *scales, const pel_row_block *block, vec *const *runs,
                     vec *powers, int count, int vectors)
{
    const float *norms = measure(powers, runs, count, vectors);
    const size_t stride = block->vector;
    _Alignas(vec) float factors[PEL_TILE_SCALES];
    UNROLL
    for (int i = 0; i < count; i += LANES) {
        store(factors + i, ROW_NORM / load(norms + i));
        store(scales + i, load(norms + i) * (1 / ROW_NORM));
    }
    for (int i = 0; i < count; i++, a += run_stride) {
        const vec *run = runs[i];
        const vec factor = splat(factors[i]);
        ints excess = {0};
        UNROLL
        for (int k = 0; k < least(CHUNK_VECTORS, vectors) / 2; k++) {
            const vec pairs = pair(run[2 * k] * factor, run[2 * k + 1] * factor);
            store(a + k * stride, pairs);
            if (PAIRED)
                excess = add_pair_products(excess, (ints)pairs, odd_lanes_moved_down((ints)pairs));
        }
        if (PAIRED)
            powers[i] = (vec)excess;
    }
    if (PAIRED) {
        sum_each(powers, count, true);
        UNROLL
        for (int i = 0; i < count; i += LANES)
            store(scales + block->excess + i, powers[i / LANES]);
    }
}

#endif
