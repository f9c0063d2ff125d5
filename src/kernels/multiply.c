/* multiply.c: the matrix product, where nearly all of a network's time goes. */
#include "kernels/isa.h"

/* One chunk of a few rows, whose sums stay in registers. */
typedef struct piece {
    pel_product result;
    const float *a, *b;
    size_t a_vector;
    int vectors;         /* Of A, in each row. */
    bool add;            /* To what the chunks before left in the result. */
    const float *scales; /* Of the rows, for int16. The columns' header lies before b. */
    size_t scale_row, excess;

    /* The hardware's prefetchers start late and stop at each page, so a piece fetches for those that follow
     * it. */
    const char *next_b, *errand;
    size_t next_b_step;
    int pace;
} piece;

/* Hides where a pointer came from. GCC would otherwise give each row's address a register of its own, and
 * spill them. */
#define HIDE(pointer) __asm__("" : "+r"(pointer))

typedef int32_t __attribute__((may_alias)) pair_of_int16;

/* Only one of the two is in use, and the compiler drops the other. */
typedef struct accumulators {
    vec floats[MAX_ROWS][2];
    ints integers[MAX_ROWS][2];
} accumulators;

/* s += a b, for one lane of A: a float, or a pair of int16. */
INLINE void add_step(accumulators *s, const float *a, const float *b, int rows, int vectors, bool int16)
{
    const pair_of_int16 *pairs = (const pair_of_int16 *)a;
    const vec columns[2] = {load(b), load(b + LANES)};
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++) {
            if (int16)
                s->integers[r][v] =
                    add_pair_products(s->integers[r][v], pairs[r * LANES] + (ints){0}, (ints)columns[v]);
            else
                s->floats[r][v] += a[r * LANES] * columns[v];
        }
    }
}

/* AMD's cores have two vector pipes that multiply, and two more that only add. Winograd's inner product
 * (1968) puts those to work, by trading a multiplication for two additions:
 *
 *     a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1
 *
 * The excess terms depend on the row alone or the column alone, so they are summed beforehand. In integers
 * the result is the same to the bit. All four pipes are busy when two rows in three go this way. Before Zen 3
 * only one pipe multiplies integers, and every row goes this way. */
INLINE bool is_paired(int row)
{
    return PAIRED && (LANES == 8 || row % 3 != 2);
}

INLINE void add_two_steps(accumulators *s, const float *a, const float *b, int rows)
{
    const pair_of_int16 *pairs = (const pair_of_int16 *)a;
    const ints b0[2] = {(ints)load(b), (ints)load(b + LANES)},
               b1[2] = {(ints)load(b + PANEL), (ints)load(b + PANEL + LANES)};
    UNROLL
    for (int r = 0; r < rows; r++) {
        const ints a0 = pairs[r * LANES] + (ints){0}, a1 = pairs[r * LANES + 1] + (ints){0};
        UNROLL
        for (int v = 0; v < 2; v++) {
            ints *sum = &s->integers[r][v];
            if (is_paired(r))
                *sum = add_crossed_products(*sum, a0, a1, b0[v], b1[v]);
            else
                *sum = add_pair_products(add_pair_products(*sum, a0, b0[v]), a1, b1[v]);
        }
    }
}

INLINE void store_sums(const piece *p, accumulators *s, int rows, bool int16, bool add)
{
    const size_t row = p->result.row, vector = p->result.vector, scale_row = p->scale_row, excess = p->excess;
    const float *scales = p->scales, *header = p->b - PEL_INT16_HEADER * PANEL;
    vec column_scales[2] = {0};
    for (int v = 0; v < 2 && int16; v++)
        column_scales[v] = load(header + v * LANES);
    float *c = p->result.c;
    UNROLL
    for (int r = 0; r < rows; r++, c += row) {
        HIDE(c);
        const float scale = int16 ? *scales : 1;
        const uint32_t row_excess = int16 && is_paired(r) ? ((const pair_of_int16 *)scales)[excess] : 0;
        if (int16) {
            scales += scale_row;
            HIDE(scales);
        }
        UNROLL
        for (int v = 0; v < 2; v++) {
            const ints exact =
                is_paired(r) ? (ints)((bits)s->integers[r][v] - row_excess) : s->integers[r][v];
            const vec sum = int16 ? __builtin_convertvector(exact, vec) * column_scales[v] : s->floats[r][v];
            /* A row's bits must not depend on its place in a piece, which can change with the
             * thread count. */
            store(c + v * vector, add ? multiply_add(splat(scale), sum, load(c + v * vector)) : scale * sum);
        }
    }
}

INLINE void multiply_piece(const piece *p, int rows, int vectors, bool int16)
{
    accumulators s;
    const int steps = PAIRED && int16 ? 2 : 1;
    UNROLL
    for (int r = 0; r < MAX_ROWS; r++) { /* Paired rows start from minus their columns' excess. */
        s.floats[r][0] = s.floats[r][1] = splat(0);
        s.integers[r][0] = int16 && is_paired(r) ? (ints)load(p->b - PANEL) : (ints){0};
        s.integers[r][1] = int16 && is_paired(r) ? (ints)load(p->b - LANES) : (ints){0};
    }
    const float *a = p->a, *b = p->b;
    const char *next_b = p->next_b, *errand = p->errand;
    const size_t a_chunk = p->vectors * p->a_vector;
    for (int k = 0; k < p->vectors; k++, a += p->a_vector - LANES) {
        for (int i = 0; i < p->pace; i++, errand += PEL_CACHE_LINE)
            __builtin_prefetch(errand);
        const float *next_a = a + a_chunk;
        HIDE(next_a);
        UNROLL
        for (size_t i = 0; i < (size_t)rows * LANES; i += PEL_CACHE_LINE / sizeof *a)
            __builtin_prefetch(next_a + i);
#pragma GCC unroll 1
        for (int step = 0; step < LANES; step += steps, a += steps, b += steps * PANEL) {
            for (int i = 0; i < steps; i++, next_b += p->next_b_step)
                __builtin_prefetch(next_b);
            if (steps == 2)
                add_two_steps(&s, a, b, rows);
            else
                add_step(&s, a, b, rows, vectors, int16);
        }
    }
    if (p->add)
        store_sums(p, &s, rows, int16, true);
    else
        store_sums(p, &s, rows, int16, false);
}

INLINE void multiply_either(const piece *p, int rows)
{
    if (HAS_INT16 && p->scales)
        multiply_piece(p, rows, 2, true);
    else if (p->result.half)
        multiply_piece(p, rows, 1, false);
    else
        multiply_piece(p, rows, 2, false);
}

static __attribute__((noinline)) void multiply_rows(const piece *p, int rows)
{
    switch (rows) {
#if MAX_ROWS == 12
    case 12:
        multiply_either(p, 12);
        break;
    case 10:
        multiply_either(p, 10);
        break;
    case 8:
        multiply_either(p, 8);
        break;
#endif
#if MAX_ROWS >= 6
    case 6:
        multiply_either(p, 6);
        break;
#endif
    case 4:
        multiply_either(p, 4);
        break;
    default:
        multiply_either(p, 2);
    }
}

INLINE void take_errand(piece *p, pel_errands *errands)
{
    p->pace = errands && errands->done < errands->count ? errands->pace : 0;
    if (!p->pace)
        return;
    pel_range *range = &errands->ranges[errands->done];
    p->errand = range->from;
    range->from += p->pace * p->vectors * PEL_CACHE_LINE;
    errands->done += range->from >= range->to;
}

void ISA(pel_multiply)(pel_product result, const pel_row_block *block, const float *b, int rows,
                       pel_errands *errands)
{
    /* Pieces are of nearly equal height, since a short one cannot hide the latency of its sums. Heights are
     * even, and so are blocks: an odd count takes a spare row along, whose result nobody reads. */
    const int pieces = (rows + MAX_ROWS - 1) / MAX_ROWS, pairs = (rows + 1) / 2;
    const int short_height = 2 * (pairs / pieces), tall_pieces = pairs % pieces;
    const int chunk_vectors = block->scales ? CHUNK_VECTORS / 2 : CHUNK_VECTORS;
    const int vectors = block->scales ? block->depth / PANEL : block->depth / LANES;

    piece p = {
        .result = result, .a_vector = block->vector, .scale_row = block->scale_row, .excess = block->excess};
    p.next_b_step = sizeof(vec) * 2 / pieces; /* Each piece fetches its share of the next chunk. */

    for (size_t position = 0; position < (size_t)block->positions; position++) {
        for (int k = 0, chunk = 0; k < vectors; k += chunk_vectors, chunk++) {
            p.vectors = least(chunk_vectors, vectors - k);
            p.add = chunk > 0;
            p.a = block->a + position * block->position + k * block->vector;
            p.b = block->scales ? b + PEL_INT16_HEADER * PANEL : b;
            p.scales = block->scales ? block->scales + chunk * block->scale_chunk + position : NULL;
            p.result.c = result.c + position * PANEL;
            p.next_b = (const char *)(p.b + (chunk_vectors * LANES + 2) * PANEL);
            b = p.b + p.vectors * LANES * PANEL;
            for (int i = 0; i < pieces; i++) {
                const int height = short_height + (i < tall_pieces ? 2 : 0);
                take_errand(&p, errands);
                multiply_rows(&p, height);
                p.a += height * LANES;
                p.scales = p.scales ? p.scales + height * p.scale_row : NULL;
                p.result.c += height * result.row;
                p.next_b += p.vectors * LANES * p.next_b_step;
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
