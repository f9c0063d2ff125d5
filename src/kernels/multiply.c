/* multiply.c: the matrix product, where nearly all of a network's time goes. */
#include "kernels/isa.h"

/* One chunk of a few rows. A step is one lane of A: a float, or a pair of int16. */
typedef struct piece {
    pel_result result;
    const float *a, *b;
    size_t a_vector;
    int vectors;         /* Of A, in each row. */
    bool add;            /* To what the chunks before left in the result. */
    const float *scales; /* Of the rows. The columns' scales lie before b. */
    size_t scale_row;
    const char *ahead; /* Weights to fetch for later, and how far to move on at each step. */
    size_t ahead_step;
} piece;

typedef int32_t __attribute__((may_alias)) pair_of_int16;

INLINE void multiply_floats(const piece *p, int rows)
{
    vec sums[MAX_ROWS][2] = {0};
    const float *a = p->a, *b = p->b;
    const char *ahead = p->ahead;
    for (int k = 0; k < p->vectors; k++, a += p->a_vector - LANES) {
        _Pragma("GCC unroll 2") for (int step = 0; step < LANES;
                                     step++, a++, b += PANEL, ahead += p->ahead_step)
        {
            const vec b0 = load(b), b1 = load(b + LANES);
            __builtin_prefetch(ahead);
            UNROLL
            for (int r = 0; r < rows; r++) {
                sums[r][0] += a[r * LANES] * b0;
                sums[r][1] += a[r * LANES] * b1;
            }
        }
    }
    const pel_result out = p->result;
    const bool add = p->add;
    UNROLL
    for (int r = 0; r < rows; r++) {
        float *c = out.c + r * out.row;
        store(c, add ? load(c) + sums[r][0] : sums[r][0]);
        store(c + out.vector, add ? load(c + out.vector) + sums[r][1] : sums[r][1]);
    }
}

INLINE void multiply_int16(const piece *p, int rows)
{
    ints sums[MAX_ROWS][2] = {0};
    const pair_of_int16 *a = (const pair_of_int16 *)p->a;
    const float *b = p->b;
    const char *ahead = p->ahead;
    for (int k = 0; k < p->vectors; k++, a += p->a_vector - LANES) {
        _Pragma("GCC unroll 2") for (int step = 0; step < LANES;
                                     step++, a++, b += PANEL, ahead += p->ahead_step)
        {
            const ints b0 = (ints)load(b), b1 = (ints)load(b + LANES);
            __builtin_prefetch(ahead);
            UNROLL
            for (int r = 0; r < rows; r++) {
                const ints pair = a[r * LANES] + (ints){0};
                sums[r][0] = add_pair_products(sums[r][0], pair, b0);
                sums[r][1] = add_pair_products(sums[r][1], pair, b1);
            }
        }
    }
    const pel_result out = p->result;
    const vec column0 = load(p->b - PANEL), column1 = load(p->b - LANES);
    const float *scales = p->scales;
    const size_t scale_row = p->scale_row;
    const bool add = p->add;
    UNROLL
    for (int r = 0; r < rows; r++) {
        float *c = out.c + r * out.row;
        const float scale = scales[r * scale_row];
        const vec c0 = __builtin_convertvector(sums[r][0], vec) * column0;
        const vec c1 = __builtin_convertvector(sums[r][1], vec) * column1;
        store(c, add ? load(c) + scale * c0 : scale * c0);
        store(c + out.vector, add ? load(c + out.vector) + scale * c1 : scale * c1);
    }
}

INLINE void multiply_piece(const piece *p, int rows)
{
    if (HAS_INT16 && p->scales)
        multiply_int16(p, rows);
    else
        multiply_floats(p, rows);
}

/* Blocks have room for an even number of rows, so an odd piece takes the spare row along. */
static __attribute__((noinline)) void multiply_rows(const piece *p, int rows)
{
    switch ((rows + 1) / 2) {
    case 1:
        multiply_piece(p, 2);
        break;
    case 2:
        multiply_piece(p, 4);
        break;
#if MAX_ROWS > 6
    case 3:
        multiply_piece(p, 6);
        break;
    case 4:
        multiply_piece(p, 8);
        break;
    case 5:
        multiply_piece(p, 10);
        break;
#endif
    default:
        multiply_piece(p, MAX_ROWS);
    }
}

void ISA(pel_multiply)(pel_result result, const pel_block *block, const float *b, int rows)
{
    const int per_vector = block->scales ? PANEL : LANES;
    const int pieces = (rows + MAX_ROWS - 1) / MAX_ROWS;
    /* Pieces of nearly equal height, since a short one cannot hide the latency of its sums. */
    const int pairs = (rows + 1) / 2, short_height = 2 * (pairs / pieces), tall_pieces = pairs % pieces;
    piece p = {.result = result, .a_vector = block->vector, .scale_row = block->scale_row};
    p.ahead_step = PANEL * sizeof(float) / pieces;

    for (size_t position = 0; position < (size_t)block->positions; position++) {
        for (int from = 0; from < block->depth; from += PEL_CHUNK) {
            const float *a = block->a + position * block->position + from / per_vector * block->vector;
            p.vectors = least(PEL_CHUNK, block->depth - from) / per_vector;
            p.add = from > 0;
            p.b = block->scales ? b + PANEL : b;
            const size_t steps = (size_t)p.vectors * LANES;
            b = p.b + steps * PANEL;
            /* Each piece fetches its share of the next chunk, so that the weights arrive at an even pace. */
            p.ahead = (const char *)(p.b + (size_t)(PEL_CHUNK / per_vector * LANES + 2) * PANEL);
            for (size_t i = 0, row = 0; i < (size_t)pieces; i++, p.ahead += steps * p.ahead_step) {
                const int height = short_height + (i < (size_t)tall_pieces ? 2 : 0);
                p.a = a + row * LANES;
                p.result.c = result.c + row * result.row + position * PANEL;
                if (block->scales)
                    p.scales =
                        block->scales + from / PEL_CHUNK * block->scale_chunk + row * p.scale_row + position;
                multiply_rows(&p, height);
                row += height;
            }
        }
    }
}

float ISA(pel_dot)(const float *w, const float *x, size_t count)
{
    typedef float loose __attribute__((vector_size(4 * LANES), aligned(4)));
    vec sums[2] = {0};
    size_t i = 0;
    for (; i + PANEL <= count; i += PANEL) {
        sums[0] += *(const loose *)(w + i) * *(const loose *)(x + i);
        sums[1] += *(const loose *)(w + i + LANES) * *(const loose *)(x + i + LANES);
    }
    float sum = sum_lanes(sums[0] + sums[1]);
    for (; i < count; i++)
        sum += w[i] * x[i];
    return sum;
}
