/* Attention in one kernel, for heads of 64 channels, with the running softmax of Dao et al. 2022
 * ("FlashAttention"). A block takes 64 queries of one head, 16 to a warp. One image has too few queries to
 * keep a GPU busy, so four teams of four warps share out the keys, in tiles of 64, and merge
 * their results. */
#include "cuda/runtime.h"

enum {
    DEPTH = PEL_ATTEND_DEPTH,
    TILE = 64,
    TEAM = 128,
    TEAMS = 4,
    PITCH = DEPTH + PEL_OCTET, /* Of a row in shared memory, which spreads eight rows over all the banks. */
    LOADS = TILE * DEPTH / PEL_OCTET / TEAM,
};

typedef __half tile[TILE][PITCH];

/* For each of a thread's two rows: the largest score so far, its share of the weights' sum, and of the
 * result. */
typedef struct alignas(16) running {
    float top[2], sum[2], out[DEPTH / 2];
} running;

typedef struct workspace {
    tile queries;
    union {
        struct {
            tile keys, values;
        } tiles;
        running results[TEAM];
    } teams[TEAMS];
} workspace;

PEL_BODY void team_sync(void)
{
    asm volatile("bar.sync %0, %1;" ::"r"(1 + threadIdx.x / TEAM), "n"((int)TEAM) : "memory");
}

/* Starts to copy rows [first, first + TILE) of one head's q, k or v. Rows past the end repeat the last. */
PEL_BODY void fetch(tile to, const __half *head, int width, int first, int tokens)
{
    PEL_EACH (i, LOADS) {
        const int row = threadIdx.x % TEAM / 8 + i * TEAM / 8, column = threadIdx.x % 8 * PEL_OCTET;
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(
                         (unsigned)__cvta_generic_to_shared(&to[row][column])),
                     "l"(head + min(first + row, tokens - 1) * width + column)
                     : "memory");
    }
}

PEL_BODY void await_fetches(void)
{
    asm volatile("cp.async.wait_all;" ::: "memory");
}

PEL_BODY float quick_exp2(float v)
{
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(v));
    return v;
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
        fade[row] = quick_exp2(r->top[row] - top[row]);
        r->top[row] = top[row];
        r->sum[row] *= fade[row];
    }
    PEL_EACH (i, TILE / 2) {
        scores[i] = quick_exp2(scores[i] - top[i / 2 % 2]);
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

/* A team that met no key has a top of minus infinity, and so counts for nothing. */
PEL_BODY void merge(running *r, const running *other)
{
    float mine[2], theirs[2];
    PEL_EACH (row, 2) {
        const float top = fmaxf(r->top[row], other->top[row]);
        mine[row] = quick_exp2(r->top[row] - top);
        theirs[row] = quick_exp2(other->top[row] - top);
        r->top[row] = top;
        r->sum[row] = mine[row] * r->sum[row] + theirs[row] * other->sum[row];
    }
    PEL_EACH (i, DEPTH / 2)
        r->out[i] = mine[i / 2 % 2] * r->out[i] + theirs[i / 2 % 2] * other->out[i];
}

PEL_BODY void write_rows(__half *out, const running *r, int channels, int tokens)
{
    PEL_EACH (row, 2) {
        const float sum = r->sum[row] + __shfl_xor_sync(~0U, r->sum[row], 1);
        const float norm = 1 / (sum + __shfl_xor_sync(~0U, sum, 2));
        const int token =
            blockIdx.x * TILE + threadIdx.x / PEL_WARP * 16 + threadIdx.x % PEL_WARP / 4 + 8 * row;
        __half *to =
            out + (blockIdx.z * tokens + token) * channels + blockIdx.y * DEPTH + threadIdx.x % 4 * 2;
        PEL_EACH (j, DEPTH / 8)
            if (token < tokens)
                *(unsigned *)(to + 8 * j) =
                    pel_pack_pair(norm * r->out[4 * j + 2 * row], norm * r->out[4 * j + 2 * row + 1]);
    }
}

static __global__ void __launch_bounds__(TEAMS *TEAM)
    attend_kernel(__half *out, const __half *qkv, int tokens)
{
    extern __shared__ __align__(16) char shared[];
    workspace *w = (workspace *)shared;
    pel_admit_successor();
    pel_await_predecessor();
    const int channels = gridDim.y * DEPTH, width = 3 * channels, team = threadIdx.x / TEAM;
    const __half *head = qkv + blockIdx.z * tokens * width + blockIdx.y * DEPTH;
    tile &keys = w->teams[team].tiles.keys, &values = w->teams[team].tiles.values;
    if (team == 0)
        fetch(w->queries, head, width, blockIdx.x * TILE, tokens);
    fetch(keys, head + channels, width, team * TILE, tokens);
    fetch(values, head + 2 * channels, width, team * TILE, tokens);
    await_fetches();
    __syncthreads();
    uint4 queries[DEPTH / 16];
    PEL_EACH (d, DEPTH / 16)
        queries[d] = load_block<false>(w->queries, threadIdx.x % TEAM / PEL_WARP * 16, 16 * d);

    running r = {{-INFINITY, -INFINITY}};
    for (int first = team * TILE; first < tokens;) {
        attend_tile(&r, queries, keys, values, tokens - first);
        team_sync();
        if ((first += TEAMS * TILE) < tokens) {
            fetch(keys, head + channels, width, first, tokens);
            fetch(values, head + 2 * channels, width, first, tokens);
            await_fetches();
            team_sync();
        }
    }

    w->teams[team].results[threadIdx.x % TEAM] = r;
    __syncthreads();
    if (team == 0) {
        for (int other = 1; other < TEAMS; other++)
            merge(&r, &w->teams[other].results[threadIdx.x]);
        write_rows(out, &r, channels, tokens);
    }
}

void pel_gpu_attend(void *out, const void *qkv, int images, int tokens, int heads, pel_run *run)
{
    const unsigned tiles = (tokens + TILE - 1) / TILE;
    const pel_launch launch = {(const void *)attend_kernel,
                               {tiles, (unsigned)heads, (unsigned)images},
                               TEAMS * TEAM,
                               0,
                               sizeof(workspace)};
    const void *arguments[] = {&out, &qkv, &tokens};
    pel_cuda_launch(&launch, arguments, run);
}
