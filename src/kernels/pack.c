/* pack.c: weights, in the order and the number format in which the product reads them. */
#include "kernels/isa.h"
#include "kernels/quantise.h"

/* One vector of columns. Both arrays are [depth][2], so their vectors lie two apart. */
static void quantise_columns(vec *b, const vec *u, size_t depth)
{
    vec largest = splat(LEAST_LENGTH), squares = {0};
    for (size_t k = 0; k < depth; k++)
        largest = at_least(largest, (vec)((bits)u[2 * k] & 0x7fffffff));
    const vec shrink = 1 / largest; /* Keeps the squares in range. */
    for (size_t k = 0; k < depth; k++)
        squares += (u[2 * k] * shrink) * (u[2 * k] * shrink);

    const vec scale = largest * at_least(square_root(squares) * (1 / COLUMN_LENGTH), splat(1 / ROW_LENGTH));
    const vec factor = 1 / scale;
    b[0] = scale;
    for (size_t start = 0; start < depth; start += PANEL)
        for (size_t k = start; k < start + LANES; k++)
            *(b += 2) = pair(u[2 * k] * factor, u[2 * (k + LANES)] * factor);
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
