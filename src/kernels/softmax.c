/* softmax.c: the part of attention, and of its gradient, that lies between the matrix products. */
#include <math.h>

#include "kernels/isa.h"

/* Rows are padded to whole panels. */
INLINE size_t vectors_of(pel_score_block scores)
{
    return (size_t)(scores.columns + PANEL - 1) / PANEL * 2;
}

/* Weights below 2^-60 count for nothing, and would make the products that follow denormal and slow. */
INLINE vec weight_of(vec exponent)
{
    return power_of_two(at_least(exponent, splat(-60)));
}

void ISA(pel_softmax)(float *s, float *norms, pel_score_block scores)
{
    const size_t vectors = vectors_of(scores), stride = scores.vector;
    const float scale = scores.scale * LOG2_E;
    for (int r = 0; r < scores.rows; r++, s += LANES) {
        for (size_t c = scores.columns; c < vectors * LANES; c++)
            s[c / LANES * stride + c % LANES] = -INFINITY;
        vec tops = load(s), sums = {0};
        for (size_t k = 1; k < vectors; k++)
            tops = at_least(tops, load(s + k * stride));
        float top = tops[0];
        for (int i = 1; i < LANES; i++)
            top = tops[i] > top ? tops[i] : top;

        for (size_t k = 0; k < vectors; k++) {
            const vec weight = weight_of((load(s + k * stride) - top) * scale);
            store(s + k * stride, weight);
            sums += weight;
        }
        const float sum = sum_lanes(sums), inverse = 1 / sum;
        for (size_t k = 0; k < vectors; k++)
            store(s + k * stride, load(s + k * stride) * inverse);
        norms[r] = top * scale + log2f(sum);
    }
}

void ISA(pel_softmax_gradient)(float *dp, float *deltas, const float *p, pel_score_block scores)
{
    const size_t end = vectors_of(scores) * scores.vector;
    for (int r = 0; r < scores.rows; r++, dp += LANES, p += LANES) {
        vec sums = {0};
        for (size_t at = 0; at < end; at += scores.vector)
            sums += load(p + at) * load(dp + at);
        const float delta = deltas[r] = sum_lanes(sums);
        for (size_t at = 0; at < end; at += scores.vector)
            store(dp + at, scores.scale * load(p + at) * (load(dp + at) - delta));
    }
}

void ISA(pel_softmax_transposed)(float *s, float *dp, const float *norms, const float *deltas,
                                 pel_score_block scores)
{
    for (size_t k = 0; k < vectors_of(scores); k++) {
        const vec norm = load(norms + k * LANES), delta = load(deltas + k * LANES);
        for (size_t r = 0; r < (size_t)scores.rows; r++) {
            const size_t at = k * scores.vector + r * LANES;
            const vec p = weight_of(load(s + at) * (scores.scale * LOG2_E) - norm);
            store(s + at, p);
            store(dp + at, scores.scale * p * (load(dp + at) - delta));
        }
    }
}
