/* The instructions of Hopper (sm_90a) that the fused convolution uses; see NVIDIA's PTX manual. Addresses in
 * shared memory are 32-bit offsets. */
#ifndef PEL_CUDA_HOPPER_H
#define PEL_CUDA_HOPPER_H

#include "cuda/portable.h"

/* True in one lane of the warp, all of which must ask. */
PEL_BODY bool is_elected(void)
{
    int elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "=r"(elected));
    return elected;
}

PEL_BODY void barrier_init(unsigned barrier, int arrivals)
{
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

PEL_BODY void barrier_arrive(unsigned barrier)
{
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/* Waits until the barrier has completed its phase number `phase`. Phase -1 counts as complete. */
PEL_BODY void barrier_wait(unsigned barrier, unsigned phase)
{
    asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
                 "@!done bra again; }" ::"r"(barrier),
                 "r"(phase % 2)
                 : "memory");
}

/* Starts a copy from global memory, which completes the barrier's phase. */
PEL_BODY void bulk_copy(unsigned to, const void *from, int bytes, unsigned barrier)
{
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%3], %2;"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
        "l"(from), "r"(bytes), "r"(barrier)
        : "memory");
}

PEL_BODY void bulk_prefetch(const void *from, int bytes)
{
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes));
}

PEL_BODY void prefetch_line(const void *from)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(from));
}

/* Makes this thread's writes to shared memory visible to the tensor cores and the copy engine. */
PEL_BODY void fence_for_engines(void)
{
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

PEL_BODY void named_sync(int name, int threads)
{
    asm volatile("bar.sync %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

PEL_BODY void named_arrive(int name, int threads)
{
    asm volatile("bar.arrive %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

/* Waits for the cluster's threads, and promises nothing about memory. */
PEL_BODY void cluster_meet(void)
{
    asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

/* Also lets them see what this thread wrote to shared memory. A full fence would wait for global
 * memory too. */
PEL_BODY void cluster_sync(void)
{
    asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
    cluster_meet();
}

PEL_BODY void store_shared(unsigned to, uint4 v)
{
    asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(to), "r"(v.x), "r"(v.y), "r"(v.z),
                 "r"(v.w));
}

PEL_BODY uint4 load_shared(unsigned from)
{
    uint4 v;
    asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "r"(from));
    return v;
}

/* From the shared memory of another block of the cluster. Zeros unless `wanted`. */
PEL_BODY uint4 load_from_rank_if(unsigned from, int rank, bool wanted)
{
    uint4 v = {0, 0, 0, 0};
    asm volatile("{ .reg .b32 there; .reg .pred wanted; setp.ne.b32 wanted, %6, 0;"
                 "@wanted mapa.shared::cluster.u32 there, %4, %5;"
                 "@wanted ld.shared::cluster.v4.b32 {%0, %1, %2, %3}, [there]; }"
                 : "+r"(v.x), "+r"(v.y), "+r"(v.z), "+r"(v.w)
                 : "r"(from), "r"(rank), "r"((int)wanted));
    return v;
}

/* Also brings the neighbouring line into the cache. */
PEL_BODY uint4 load_global(const void *from)
{
    uint4 v;
    asm volatile("ld.global.cg.L2::256B.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "l"(from));
    return v;
}

/* Zeros unless `wanted`. It has no branch, so many such loads can be in flight. */
PEL_BODY uint4 load_global_if(const void *from, bool wanted)
{
    uint4 v = {0, 0, 0, 0};
    asm volatile("{ .reg .pred wanted; setp.ne.b32 wanted, %5, 0; @wanted ld.global.cg.v4.b32 {%0, %1, %2, "
                 "%3}, [%4]; }"
                 : "+r"(v.x), "+r"(v.y), "+r"(v.z), "+r"(v.w)
                 : "l"(from), "r"((int)wanted));
    return v;
}

PEL_BODY void store_global_if(void *to, uint4 v, bool wanted)
{
    asm volatile("{ .reg .pred wanted; setp.ne.b32 wanted, %5, 0; @wanted st.global.v4.b32 [%4], {%0, %1, "
                 "%2, %3}; }" ::"r"(v.x),
                 "r"(v.y), "r"(v.z), "r"(v.w), "l"(to), "r"((int)wanted));
}

/* Stores four 8x8 matrices of halves, transposed. Lane 8 m + r gives the address of row r of matrix m. */
PEL_BODY void store_transposed(unsigned row, uint4 v)
{
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
                 "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w)
                 : "memory");
}

PEL_BODY float quick_tanh(float v)
{
    asm("tanh.approx.f32 %0, %0;" : "+f"(v));
    return v;
}

/* Describes a matrix of halves in shared memory, made of blocks of 8 rows by 16 bytes. */
PEL_BODY uint64_t matrix_at(unsigned start, unsigned along_row, unsigned down_rows, bool swizzled)
{
    return (uint64_t)(down_rows >> 4 | (swizzled ? 1U << 30 : 0)) << 32 |
           ((start & 0x3ffff) >> 4 | along_row << 12);
}

/* The same matrix, starting that many bytes later. */
PEL_BODY uint64_t matrix_after(uint64_t matrix, unsigned bytes)
{
    return matrix >> 32 << 32 | ((unsigned)matrix + (bytes >> 4));
}

PEL_BODY void products_begin(void)
{
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

PEL_BODY void products_commit(void)
{
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int PENDING> PEL_BODY void products_wait(void)
{
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

/* Keeps the compiler from moving uses of the sums across a wait. */
template <int COUNT> PEL_BODY void pin(float (&sums)[COUNT])
{
    PEL_EACH (i, COUNT)
        asm volatile("" : "+f"(sums[i])::"memory");
}

/* The same for an octet: what computes it stays before this point, and what uses it after. */
PEL_BODY void pin(uint4 *v)
{
    asm volatile("" : "+r"(v->x), "+r"(v->y), "+r"(v->z), "+r"(v->w));
}

/* clang-format off */
#define SUMS_4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define SUMS_16(i) SUMS_4(i), SUMS_4(i + 4), SUMS_4(i + 8), SUMS_4(i + 12)
#define SUMS_32(i) SUMS_16(i), SUMS_16(i + 16)
#define NAMES_32 \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
    "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_64 NAMES_32 ", " \
    "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
    "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define NAMES_128 NAMES_64 ", " \
    "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, " \
    "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, " \
    "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
    "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"

/* d += a b^T for a of 64 x 16 and b of N x 16, by a group of four warps whose threads hold N / 2 sums each. */
PEL_BODY void product(float (&d)[32], uint64_t a, uint64_t b)
{
    asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {" NAMES_32 "}, %32, %33, 1, 1, 1, 0, 0;"
                 : SUMS_32(0) : "l"(a), "l"(b));
}

PEL_BODY void product(float (&d)[64], uint64_t a, uint64_t b)
{
    asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {" NAMES_64 "}, %64, %65, 1, 1, 1, 0, 0;"
                 : SUMS_32(0), SUMS_32(32) : "l"(a), "l"(b));
}

PEL_BODY void product(float (&d)[128], uint64_t a, uint64_t b)
{
    asm volatile("wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 {" NAMES_128 "}, %128, %129, 1, 1, 1, 0, 0;"
                 : SUMS_32(0), SUMS_32(32), SUMS_32(64), SUMS_32(96) : "l"(a), "l"(b));
}
/* clang-format on */

#endif
