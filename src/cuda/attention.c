/* Attention and its gradient, as matrix products around a softmax; or in one kernel, where that can run. */
#include "cuda/plan.h"

/* There is a product for each head of each image. A call takes all of whichever are more, and a loop the
 * others. */
typedef struct layout {
    int tokens, depth, channels;
    bool loops_over_heads;
    int loops, count;
    size_t block_bytes; /* `count` matrices of float scores. */
} layout;

static layout layout_of(const pel_gpu_plan *plan, const pel_step *s)
{
    const pel_tensor *qkv = &plan->program.tensors[s->x[0]];
    const int heads = s->index, tokens = qkv->h * qkv->w, count = (int)pel_max(heads, plan->images);
    return (layout){tokens,
                    qkv->channels / 3 / heads,
                    qkv->channels / 3,
                    heads < plan->images,
                    heads * plan->images / count,
                    count,
                    pel_round_up(sizeof(float) * count * tokens * tokens, PEL_GPU_ALIGNMENT)};
}

static bool is_one_kernel(const pel_gpu_plan *plan, const pel_step *s)
{
    return plan->uses.attention && !s->g && layout_of(plan, s).depth == PEL_ATTEND_DEPTH;
}

size_t pel_gpu_attention_scratch(const pel_gpu_plan *plan, const pel_step *s)
{
    return is_one_kernel(plan, s) ? 0 : (s->g ? 3 : 2) * layout_of(plan, s).block_bytes;
}

/* Part 0, 1 or 2 of a tensor (q, k or v), as tokens x depth matrices. */
static pel_matrices heads_of(const pel_gpu_plan *plan, const layout *l, pel_tensor_id t, int part, int loop)
{
    const int width = plan->program.tensors[t].width;
    const size_t image = (size_t)l->tokens * width, head = l->depth;
    const size_t start = part * l->channels + loop * (l->loops_over_heads ? head : image);
    return (pel_matrices){(char *)pel_gpu_data(plan, t) + start * pel_gpu_element_size(plan), width,
                          l->loops_over_heads ? image : head, .half = plan->uses.half};
}

static pel_matrices block_of(const pel_gpu_plan *plan, const layout *l, int index, bool half)
{
    return (pel_matrices){plan->scratch + index * l->block_bytes, l->tokens, (size_t)l->tokens * l->tokens,
                          .half = half};
}

static pel_matrices transposed(pel_matrices m)
{
    m.transposed = true;
    return m;
}

/* With S = scale q k^T and P = softmax(S), the result is P v. For its gradient g,
 *     dv = P^T g,   dS = P (g v^T - row sums of P g v^T),   dq = scale dS k,   dk = scale dS^T q. */
static void attend(const pel_gpu_plan *plan, const pel_step *s, const layout *l, int loop, pel_run *run)
{
    const bool half = plan->uses.half;
    const int n = l->tokens, d = l->depth, count = l->count;
    const float scale = 1 / sqrtf((float)d);
    const pel_matrices q = heads_of(plan, l, s->x[0], 0, loop), k = heads_of(plan, l, s->x[0], 1, loop),
                       v = heads_of(plan, l, s->x[0], 2, loop);
    const pel_matrices scores = block_of(plan, l, 0, false), p = block_of(plan, l, 1, half);
    pel_softmax_launch softmax = {p.data, scores.data, .length = n};
    pel_gpu_multiply(scores, q, transposed(k), n, n, d, count, scale, run);
    pel_gpu_softmax(&softmax, (size_t)count * n, half, run);
    if (!s->g) {
        pel_gpu_multiply(heads_of(plan, l, s->y[0], 0, loop), p, v, n, d, n, count, 1, run);
        return;
    }
    const pel_matrices g = heads_of(plan, l, s->g, 0, loop), dp = block_of(plan, l, 2, false);
    pel_gpu_multiply(heads_of(plan, l, s->y[0], 2, loop), transposed(p), g, n, d, n, count, 1, run);
    pel_gpu_multiply(dp, g, transposed(v), n, n, d, count, 1, run);
    softmax.dp = dp.data; /* dS takes the place of P. */
    pel_gpu_softmax(&softmax, (size_t)count * n, half, run);
    pel_gpu_multiply(heads_of(plan, l, s->y[0], 0, loop), p, k, n, d, n, count, scale, run);
    pel_gpu_multiply(heads_of(plan, l, s->y[0], 1, loop), transposed(p), q, n, d, n, count, scale, run);
}

void pel_gpu_run_attention(const pel_gpu_plan *plan, const pel_step *s, pel_run *run)
{
    const layout l = layout_of(plan, s);
    void *y = pel_gpu_data(plan, s->y[0]);
    if (is_one_kernel(plan, s)) {
        pel_gpu_attend(y, pel_gpu_data(plan, s->x[0]), plan->images, l.tokens, s->index, run);
        return;
    }
    const pel_tensor *shape = &plan->program.tensors[s->y[0]];
    if (shape->width != shape->channels) { /* The products leave the spare channels as they find them. */
        const size_t bytes = pel_gpu_element_size(plan) * plan->images * l.tokens * shape->width;
        const pel_prime_launch clear = {.zeros = y, .zero_count = (int)(bytes / sizeof(float))};
        pel_gpu_prime(&clear, clear.zero_count, false, run);
    }
    for (int loop = 0; loop < l.loops; loop++)
        attend(plan, s, &l, loop, run);
}
