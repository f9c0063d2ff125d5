/* attention.c: O = P V with P = softmax(Q K^T / sqrt(d)), and its gradient, on the float32 product.
 *
 * A task takes a few rows of one head from scores to output, so P is never stored. The gradient is
 *     dS = P (dO V^T - delta) / sqrt(d),   dQ = dS K,   dK = dS^T Q,   dV = P^T dO,
 * in two passes, by rows of queries and then of keys, so that no two tasks add to the same place. */
#include <math.h>
#include <string.h>

#include "net/executor.h"

enum { ROWS = 24 };
typedef enum matrix { Q, K, V, DO, MATRICES } matrix;

typedef struct attention {
    const pel_executor *e;
    const pel_step *step;
    size_t tokens, heads, d, panel;
    size_t wide_tokens, wide_d; /* Rounded up to whole panels. */
    pel_score_block scores;
} attention;

static attention describe(const pel_program *p, const pel_step *s)
{
    const pel_tensor *qkv = &p->tensors[s->x[0]];
    attention a = {.step = s, .tokens = pel_tensor_pixels(qkv), .heads = s->index, .panel = p->panel};
    a.d = qkv->channels / 3 / a.heads;
    a.wide_tokens = pel_round_up(a.tokens, a.panel);
    a.wide_d = pel_round_up(a.d, a.panel);
    a.scores = (pel_score_block){ROWS * a.panel / 2, ROWS, (int)a.tokens, 1 / sqrtf((float)a.d)};
    return a;
}

/* Shared memory holds, for each head, its matrices packed as the B of a product, and then its norms and
 * deltas. */
static size_t head_floats(const attention *a)
{
    return ((a->step->g ? 2 * MATRICES : 2) * a->wide_d + 2) * a->wide_tokens;
}

static float *packed(const attention *a, size_t head, matrix m, bool transposed)
{
    /* The forward pass has only V and K^T. */
    const size_t slot = a->step->g ? 2 * m + transposed : transposed;
    return a->e->shared + head * head_floats(a) + slot * a->wide_d * a->wide_tokens;
}

static float *norms_of(const attention *a, size_t head)
{
    return a->e->shared + (head + 1) * head_floats(a) - 2 * a->wide_tokens;
}

pel_needs pel_attention_needs(const pel_program *p, const pel_step *s)
{
    const attention a = describe(p, s);
    return (pel_needs){.worker = ROWS * (2 * a.wide_tokens + a.wide_d), .shared = a.heads * head_floats(&a)};
}

/* One token's channels of one head, in a tensor that holds whole matrices side by side. */
static float *row_in(const attention *a, pel_tensor_id t, size_t matrix_index, size_t head, size_t token)
{
    return pel_data_of(a->e, t) + token * pel_shape_of(a->e, t)->width +
           (matrix_index * a->heads + head) * a->d;
}

static const float *row_of(const attention *a, matrix m, size_t head, size_t token)
{
    return m == DO ? row_in(a, a->step->g, 0, head, token) : row_in(a, a->step->x[0], m, head, token);
}

/* Copies a row of d floats in runs that lie `stride` apart, and pads it with zeros. NULL is a row
 * of zeros. */
static void spread_row(float *out, size_t run, size_t stride, const float *row, const attention *a)
{
    for (size_t c = 0; c < a->wide_d; c += run, out += stride) {
        const size_t count = row && c < a->d ? pel_min(run, a->d - c) : 0;
        if (count)
            memcpy(out, row + c, count * sizeof *out);
        if (count < run)
            memset(out + count, 0, (run - count) * sizeof *out);
    }
}

static void pack_tokens(const attention *a, size_t head, size_t first, matrix m, bool transposed)
{
    float *b = packed(a, head, m, transposed) + first * (transposed ? a->wide_d : a->panel);
    if (transposed)
        memset(b, 0, a->wide_d * a->panel * sizeof *b);
    for (size_t t = 0; t < a->panel; t++) {
        const float *row = first + t < a->tokens ? row_of(a, m, head, first + t) : NULL;
        if (!transposed)
            spread_row(b + t * a->panel, a->panel, a->wide_tokens * a->panel, row, a);
        for (size_t c = 0; transposed && row && c < a->d; c++)
            b[c * a->panel + t] = row[c];
    }
}

static void pack_task(void *context, size_t index, size_t worker)
{
    (void)worker;
    const attention *a = context;
    const size_t panels = a->wide_tokens / a->panel, head = index / panels, first = index % panels * a->panel;
    pack_tokens(a, head, first, K, true);
    pack_tokens(a, head, first, V, a->step->g != 0);
    if (!a->step->g)
        return;
    pack_tokens(a, head, first, K, false);
    for (int transposed = 0; transposed < 2; transposed++) {
        pack_tokens(a, head, first, Q, transposed);
        pack_tokens(a, head, first, DO, transposed);
    }
    for (size_t i = 0; i < 2; i++) /* The spare columns' norms and deltas must be finite. */
        memset(norms_of(a, head) + i * a->wide_tokens + first, 0, a->panel * sizeof(float));
}

/* The rows of one task. */
typedef struct band {
    const attention *a;
    size_t head, first;
    pel_score_block scores;
    float *s, *dp, *narrow;
} band;

static band band_at(const attention *a, size_t index, size_t worker)
{
    const size_t bands = pel_ceil_div(a->tokens, ROWS);
    band b = {a, index / bands, index % bands * ROWS, a->scores, .s = pel_worker_scratch(a->e, worker)};
    b.scores.rows = (int)pel_min(ROWS, a->tokens - b.first);
    b.dp = b.s + ROWS * a->wide_tokens;
    b.narrow = b.dp + ROWS * a->wide_tokens;
    return b;
}

/* scores = (the band's rows of `left`) right^T */
static void score(float *scores, const band *b, matrix left, matrix right)
{
    const attention *a = b->a;
    const size_t lanes = a->panel / 2, vector = b->scores.vector;
    for (int r = 0; r < b->scores.rows; r++)
        spread_row(b->narrow + r * lanes, lanes, vector, row_of(a, left, b->head, b->first + r), a);
    const pel_row_block block = {b->narrow, .vector = vector, .positions = 1,
                                 .depth = (int)pel_round_up(a->d, lanes)};
    for (size_t t = 0; t < a->wide_tokens; t += a->panel)
        a->e->kernels->multiply((pel_product){scores + t / lanes * vector, lanes, vector, false}, &block,
                                packed(a, b->head, right, true) + t * a->wide_d, b->scores.rows, NULL);
}

/* The band's rows of matrix `out` of the step's result = scores right */
static void mix(size_t out, const band *b, float *scores, matrix right)
{
    const attention *a = b->a;
    const pel_row_block block = {scores, .vector = b->scores.vector, .positions = 1,
                                 .depth = (int)a->wide_tokens};
    for (size_t c = 0; c < a->wide_d; c += a->panel)
        a->e->kernels->multiply(
            (pel_product){b->narrow + c, a->wide_d, a->panel / 2, c + a->panel / 2 >= a->d}, &block,
            packed(a, b->head, right, false) + c * a->wide_tokens, b->scores.rows, NULL);
    const pel_tensor *y = pel_shape_of(a->e, a->step->y[0]);
    for (int r = 0; r < b->scores.rows; r++) {
        float *row = row_in(a, a->step->y[0], out, b->head, b->first + r);
        memcpy(row, b->narrow + r * a->wide_d, a->d * sizeof *row);
        if (out == 0 && b->head == 0)
            memset(row + y->channels, 0, (y->width - y->channels) * sizeof *row);
    }
}

static void query_task(void *context, size_t index, size_t worker)
{
    const attention *a = context;
    const band b = band_at(a, index, worker);
    float *norms = norms_of(a, b.head) + b.first;
    score(b.s, &b, Q, K);
    a->e->kernels->softmax(b.s, norms, b.scores);
    if (!a->step->g) {
        mix(0, &b, b.s, V);
        return;
    }
    score(b.dp, &b, DO, V);
    a->e->kernels->softmax_gradient(b.dp, norms + a->wide_tokens, b.s, b.scores);
    mix(Q, &b, b.dp, K);
}

static void key_task(void *context, size_t index, size_t worker)
{
    const attention *a = context;
    const band b = band_at(a, index, worker);
    const float *norms = norms_of(a, b.head);
    score(b.s, &b, K, Q);
    score(b.dp, &b, V, DO);
    a->e->kernels->softmax_transposed(b.s, b.dp, norms, norms + a->wide_tokens, b.scores);
    mix(K, &b, b.dp, Q);
    mix(V, &b, b.s, DO);
}

void pel_attention_run(const pel_executor *e, const pel_step *s)
{
    attention a = describe(e->program, s);
    a.e = e;
    const size_t bands = a.heads * pel_ceil_div(a.tokens, ROWS);
    pel_share_out(e->threads, a.heads * a.wide_tokens / a.panel, pack_task, &a);
    pel_share_out(e->threads, bands, query_task, &a);
    if (s->g)
        pel_share_out(e->threads, bands, key_task, &a);
}
