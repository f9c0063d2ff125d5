/* Attention in one kernel, for heads of 64 channels, with the running softmax of Dao et al. 2022
 * ("FlashAttention"). A block takes 64 queries of one head, 16 to a warp, past the keys in tiles of 64. */
#include "cuda/runtime.h"

enum {
    DEPTH = PEL_ATTEND_DEPTH,
    TILE = 64,
    THREADS = 128,
    PITCH = DEPTH + PEL_OCTET, /* Of a row in shared memory, which spreads eight rows over all the banks. */
    LOADS = TILE * DEPTH / PEL_OCTET / THREADS,
};

typedef __half tile[TILE][PITCH];

/* Rows [first, first + TILE) of one head's q, k or v, on their way to shared memory. */
typedef struct fetched {
    uint4 octets[LOADS];
} fetched;

PEL_BODY fetched fetch(const __half *head, int width, int first, int tokens)
{
    fetched f;
    PEL_EACH (i, LOADS) { /* Rows past the end repeat the last, and are masked later. */
        const int row = min(first + (int)threadIdx.x / 8 + i * THREADS / 8, tokens - 1);
        f.octets[i] = *(const uint4 *)(head + row * width + threadIdx.x % 8 * PEL_OCTET);
    }
    return f;
}

PEL_BODY void deposit(tile to, const fetched *f)
{
    PEL_EACH (i, LOADS)
        *(uint4 *)&to[threadIdx.x / 8 + i * THREADS / 8][threadIdx.x % 8 * PEL_OCTET] = f->octets[i];
}

/* The 16x16 block at (row, column), as its upper left, lower left, upper right and lower right quarters. */
template <bool TRANSPOSED> PEL_BODY uint4 load_block(const tile from, int row, int column)
{
    const int lane = threadIdx.x % PEL_WARP;
    const unsigned at = (unsigned)__cvta_generic_to_shared(&from[row + lane % 16][column + lane / 16 * 8]);
    uint4 v;
    if (TRANSPOSED)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                     : "r"(at)
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                     : "r"(at)
                     : "memory");
    return v;
}

/* d += a b, for a of 16x16 and b of 16x8. A thread has two columns of row lane / 4 of d, and of the row eight
 * below it. */
PEL_BODY void product(float *d, uint4 a, unsigned b_upper, unsigned b_lower)
{
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9},"
        "{%0, %1, %2, %3};"
        : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b_upper), "r"(b_lower));
}

/* For each of a thread's two rows: the largest score so far, its share of the weights' sum, and of the
 * result.
 */
typedef struct running {
    float top[2], sum[2], out[DEPTH / 2];
} running;

/* Turns a tile's scores into weights, and rescales what came before if the largest score has grown. */
PEL_BODY void weigh(float *scores, running *r, int keys)
{
    const float scale = 1.44269504F / 8; /* log2(e) / sqrt(DEPTH) */
    float top[2] = {r->top[0], r->top[1]};
    PEL_EACH (i, TILE / 2) {
        const int key = i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2;
        scores[i] = key < keys ? scale * scores[i] : -INFINITY;
        top[i / 2 % 2] = fmaxf(top[i / 2 % 2], scores[i]);
    }
    float fade[2];
    PEL_EACH (row, 2) {
        top[row] = fmaxf(top[row], __shfl_xor_sync(~0U, top[row], 1));
        top[row] = fmaxf(top[row], __shfl_xor_sync(~0U, top[row], 2));
        fade[row] = exp2f(r->top[row] - top[row]);
        r->top[row] = top[row];
        r->sum[row] *= fade[row];
    }
    PEL_EACH (i, TILE / 2) {
        scores[i] = exp2f(scores[i] - top[i / 2 % 2]);
        r->sum[i / 2 % 2] += scores[i];
        r->out[i] *= fade[i / 2 % 2];
    }
}

PEL_BODY void attend_tile(running *r, const uint4 *queries, const tile keys, const tile values, int count)
{
    float scores[TILE / 2] = {};
    PEL_EACH (d, DEPTH / 16)
        PEL_EACH (j, TILE / 16) {
            const uint4 k = load_block<false>(keys, 16 * j, 16 * d);
            product(&scores[8 * j], queries[d], k.x, k.z);
            product(&scores[8 * j + 4], queries[d], k.y, k.w);
        }
    weigh(scores, r, count);
    PEL_EACH (j, TILE / 16) {
        const uint4 weights = pel_pack_octet(&scores[8 * j]);
        PEL_EACH (d, DEPTH / 16) {
            const uint4 v = load_block<true>(values, 16 * j, 16 * d);
            product(&r->out[8 * d], weights, v.x, v.y);
            product(&r->out[8 * d + 4], weights, v.z, v.w);
        }
    }
}

static __global__ void __launch_bounds__(THREADS) attend_kernel(__half *out, const __half *qkv, int tokens)
{
    __shared__ __align__(16) tile queries, keys, values;
    pel_admit_successor();
    pel_await_predecessor();
    const int channels = gridDim.y * DEPTH, width = 3 * channels, warp_row = threadIdx.x / PEL_WARP * 16;
    const __half *head = qkv + blockIdx.z * tokens * width + blockIdx.y * DEPTH;
    const fetched q = fetch(head, width, blockIdx.x * TILE, tokens);
    fetched k = fetch(head + channels, width, 0, tokens), v = fetch(head + 2 * channels, width, 0, tokens);
    deposit(queries, &q);
    __syncthreads();
    uint4 own[DEPTH / 16];
    PEL_EACH (d, DEPTH / 16)
        own[d] = load_block<false>(queries, warp_row, 16 * d);

    running r = {{-INFINITY, -INFINITY}};
    for (int first = 0; first < tokens; first += TILE) {
        deposit(keys, &k);
        deposit(values, &v);
        __syncthreads();
        k = fetch(head + channels, width, first + TILE, tokens);
        v = fetch(head + 2 * channels, width, first + TILE, tokens);
        attend_tile(&r, own, keys, values, tokens - first);
        __syncthreads();
    }

    PEL_EACH (row, 2) {
        float sum = r.sum[row] + __shfl_xor_sync(~0U, r.sum[row], 1);
        const float norm = 1 / (sum + __shfl_xor_sync(~0U, sum, 2));
        const int token = blockIdx.x * TILE + warp_row + threadIdx.x % PEL_WARP / 4 + 8 * row;
        __half *to =
            out + (blockIdx.z * tokens + token) * channels + blockIdx.y * DEPTH + threadIdx.x % 4 * 2;
        PEL_EACH (j, DEPTH / 8)
            if (token < tokens)
                *(unsigned *)(to + 8 * j) =
                    pel_pack_pair(norm * r.out[4 * j + 2 * row], norm * r.out[4 * j + 2 * row + 1]);
    }
}

void pel_gpu_attend(void *out, const void *qkv, int images, int tokens, int heads, pel_run *run)
{
    const pel_launch launch = {(const void *)attend_kernel,
                               {(tokens + TILE - 1U) / TILE, (unsigned)heads, (unsigned)images},
                               THREADS};
    const void *arguments[] = {&out, &qkv, &tokens};
    pel_cuda_launch(&launch, arguments, run);
}
