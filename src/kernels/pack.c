/* pack.c: weights, in the order and the number format in which the product reads them. */
#include "kernels/isa.h"
#include "kernels/quantise.h"

INLINE vec magnitude(vec x)
{
    return (vec)((bits)x & 0x7fffffff);
}

/* One vector of columns. Both arrays are [depth][2], so their vectors lie two apart. */
static void quantise_columns(vec *b, const vec *u, size_t depth)
{
    vec largest = splat(LEAST_NORM), sizes = {0}, squares = {0};
    for (size_t k = 0; k < depth; k++)
        largest = at_least(largest, magnitude(u[2 * k]));
    const vec shrink = 1 / largest; /* Keeps the squares in range. */
    for (size_t k = 0; k < depth; k++) {
        const vec size = magnitude(u[2 * k]) * shrink;
        sizes += size;
        squares += size * size;
    }
    const vec norm = square_root(sizes * square_root(squares)); /* |b|_(4/3)^2 <= |b|_1 |b|_2 */
    const vec scale = largest * at_least(norm * (1 / COLUMN_NORM), splat(1 / LARGEST_WEIGHT)),
              factor = 1 / scale;

    vec *out = b + 2 * PEL_INT16_HEADER;
    ints excess = {0};
    for (size_t start = 0; start < depth; start += PANEL) {
        for (size_t k = start; k < start + LANES; k++, out += 2) {
            *out = pair(u[2 * k] * factor, u[2 * (k + LANES)] * factor);
            if (PAIRED && k % 2)
                excess = add_pair_products(excess, (ints)out[-2], (ints)out[0]);
        }
    }
    b[0] = scale;
    b[2] = (vec) - (bits)excess;
}

void ISA(pel_pack)(float *b, size_t position, const float *taps, int depth, bool winograd, bool int16,
                   float *scratch)
{
    const size_t stride = (size_t)2 * PEL_CHUNK;
    const vec *u = (const vec *)taps;
    if (winograd) {
        ISA(pel_transform_filters)((vec *)scratch, u, stride, 2 * depth);
        u = (const vec *)scratch;
    }
    for (int p = 0; p < (winograd ? PEL_POSITIONS : 1); p++, u += stride, b += position) {
        if (int16) {
            quantise_columns((vec *)b, u, depth);
            quantise_columns((vec *)b + 1, u + 1, depth);
        } else {
            __builtin_memcpy(b, u, sizeof(vec) * 2 * depth);
        }
    }
}
