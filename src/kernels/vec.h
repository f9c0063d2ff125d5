/* vec.h: all that differs between instruction sets. The kernels are written with the compiler's vector types,
 * and compiled once for each value of PEL_ISA with that set's flags. */
#ifndef PEL_KERNELS_VEC_H
#define PEL_KERNELS_VEC_H

#include <stdint.h>

#include "kernels/kernels.h"

/* MAX_ROWS is the height of the micro-kernel, which keeps two vectors of sums for each row in registers. */
#if defined(PEL_ISA_avx512) || defined(PEL_ISA_avx512vnni) || defined(PEL_ISA_avx512zen)
#include <immintrin.h>
#define LANES 16
#define MAX_ROWS 12
#define HAS_INT16 1
#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30
#define ODD_LANES 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31
#elif defined(PEL_ISA_avx2) || defined(PEL_ISA_avx2zen) || defined(PEL_ISA_avxvnni)
#include <immintrin.h>
#define LANES 8
#ifdef PEL_ISA_avx2zen
#define MAX_ROWS 4 /* Paired products need the other eight registers. */
#else
#define MAX_ROWS 6
#endif
#define HAS_INT16 1
#define EVEN_LANES 0, 2, 4, 6, 8, 10, 12, 14
#define ODD_LANES 1, 3, 5, 7, 9, 11, 13, 15
#else
#ifdef PEL_ISA_neon
#include <arm_neon.h>
#define MAX_ROWS 12
#else
#define MAX_ROWS 6
#endif
#define LANES 4
#define HAS_INT16 0 /* NEON's widening multiply-add does no more products than its float one. */
#define EVEN_LANES 0, 2, 4, 6
#define ODD_LANES 1, 3, 5, 7
#endif

/* Whether int16 products are taken two at a time; see multiply.c. */
#if defined(PEL_ISA_avx2zen) || defined(PEL_ISA_avx512zen)
#define PAIRED 1
#else
#define PAIRED 0
#endif

enum { PANEL = 2 * LANES, CHUNK_VECTORS = PEL_CHUNK / LANES };

/* ISA(pel_multiply) is pel_multiply_avx2, and so on. */
#define ISA(name) ISA_EXPAND(name, PEL_ISA)
#define ISA_EXPAND(name, isa) ISA_JOIN(name, isa)
#define ISA_JOIN(name, isa) name##_##isa

/* For functions that constant arguments specialise, and loops whose arrays must become registers. */
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 18")

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef uint32_t bits __attribute__((vector_size(4 * LANES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));

INLINE int least(int a, int b)
{
    return a < b ? a : b;
}

INLINE vec load(const float *p)
{
    return *(const vec *)p;
}

INLINE void store(float *p, vec v)
{
    *(vec *)p = v;
}

/* For loops that stream through an image: the hardware's prefetchers stop at the end of each page. */
INLINE void fetch_next_page(const float *p)
{
    __builtin_prefetch(p + 4096 / sizeof *p);
}

INLINE vec splat(float x)
{
    return x - (vec){0};
}

INLINE vec choose(ints mask, vec yes, vec no)
{
    return (vec)((mask & (ints)yes) | (~mask & (ints)no));
}

/* Both return x when it is NaN, so that an activation never hides one. */
INLINE vec at_least(vec x, vec limit)
{
#if LANES == 16
    return _mm512_max_ps(limit, x);
#elif LANES == 8
    return _mm256_max_ps(limit, x);
#elif defined(PEL_ISA_neon)
    return vmaxq_f32(limit, x);
#else
    return choose(limit > x, limit, x);
#endif
}

INLINE vec at_most(vec x, vec limit)
{
#if LANES == 16
    return _mm512_min_ps(limit, x);
#elif LANES == 8
    return _mm256_min_ps(limit, x);
#elif defined(PEL_ISA_neon)
    return vminq_f32(limit, x);
#else
    return choose(limit < x, limit, x);
#endif
}

/* a b + c, for the places where the compiler might fuse one copy of the code and not another. */
INLINE vec multiply_add(vec a, vec b, vec c)
{
#if LANES == 16
    return _mm512_fmadd_ps(a, b, c);
#elif LANES == 8
    return _mm256_fmadd_ps(a, b, c);
#else
    return a * b + c;
#endif
}

INLINE vec square_root(vec x)
{
    UNROLL
    for (int i = 0; i < LANES; i++)
        x[i] = __builtin_sqrtf(x[i]);
    return x;
}

#ifdef __clang__
#define SHUFFLE(a, b, lanes) __builtin_shufflevector(a, b, lanes)
#else /* GCC has that only from version 12. */
#define SHUFFLE(a, b, lanes) __builtin_shuffle(a, b, (ints){lanes})
#endif

/* Those of a, then those of b. */
INLINE vec even_lanes(vec a, vec b)
{
    return SHUFFLE(a, b, EVEN_LANES);
}

INLINE vec odd_lanes(vec a, vec b)
{
    return SHUFFLE(a, b, ODD_LANES);
}

/* Each odd lane in the place of the even one before it, and zeros in the odd lanes. */
INLINE ints odd_lanes_moved_down(ints x)
{
    typedef uint64_t lane_pairs __attribute__((vector_size(4 * LANES)));
    return (ints)((lane_pairs)x >> 32);
}

INLINE vec fold(vec a, vec b)
{
    return even_lanes(a, b) + odd_lanes(a, b);
}

INLINE float sum_lanes(vec x)
{
    UNROLL
    for (int n = LANES; n > 1; n /= 2)
        x = fold(x, x);
    return x[0];
}

/* sum + a.low * b.low + a.high * b.high in each lane, modulo 2^32, where the lanes of a and b hold two int16.
 * The instructions are spelled out because GCC copies the sum around their intrinsics. */
INLINE ints add_pair_products(ints sum, ints a, ints b)
{
#if defined(PEL_ISA_avx512vnni) || defined(PEL_ISA_avx512zen)
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#elif defined(PEL_ISA_avxvnni)
    __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
#elif HAS_INT16
    ints products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=&v"(products) : "v"(a), "v"(b));
#else
    (void)a, (void)b;
    __builtin_trap();
#endif
    return sum;
}

/* The same for (a0 + b1) and (a1 + b0), added as int16. One statement, so that it takes only two more
 * registers. */
INLINE ints add_crossed_products(ints sum, ints a0, ints a1, ints b0, ints b1)
{
#if defined(PEL_ISA_avx2zen)
    ints left, right;
    __asm__("vpaddw %3, %6, %1\n\tvpaddw %4, %5, %2\n\tvpmaddwd %2, %1, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sum), "=&x"(left), "=&x"(right)
            : "x"(a0), "x"(a1), "x"(b0), "x"(b1));
#elif PAIRED
    ints left, right;
    __asm__("vpaddw %3, %6, %1\n\tvpaddw %4, %5, %2\n\tvpdpwssd %2, %1, %0"
            : "+v"(sum), "=&v"(left), "=&v"(right)
            : "v"(a0), "v"(a1), "v"(b0), "v"(b1));
#else
    (void)a0, (void)a1, (void)b0, (void)b1;
    __builtin_trap();
#endif
    return sum;
}

/* Adding 1.5 * 2^23 to a float below 2^22 rounds it to an integer, which is left in the sum's low bits. */
#define ROUNDER 12582912.0f
#define LOG2_E 1.44269504f

/* 2^t to 2e-7, as 2^round(t) times a minimax polynomial of the rest. */
INLINE vec power_of_two(vec t)
{
#if LANES == 16
    const vec n = _mm512_roundscale_ps(t, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC), f = t - n;
#else
    t = at_most(at_least(t, splat(-125)), splat(127));
    const vec n = t + ROUNDER, f = t - (n - ROUNDER);
#endif
    const vec p =
        1 + f * (0.693146978f +
                 f * (0.240222421f + f * (0.0555073374f + f * (0.00967151265f + f * 0.00132647271f))));
#if LANES == 16
    return _mm512_scalef_ps(p, n);
#else
    return (vec)((bits)p + ((bits)n << 23));
#endif
}

INLINE vec activate(vec x, pel_act act)
{
    if (act == PEL_SILU)
        return x / (1 + power_of_two(x * -LOG2_E));
    return act == PEL_RELU ? at_least(x, splat(0)) : x;
}

/* g act'(x) */
INLINE vec activate_gradient(vec g, vec x, pel_act act)
{
    if (act == PEL_SILU) {
        const vec s = 1 / (1 + power_of_two(x * -LOG2_E));
        return g * s * (1 + x * (1 - s));
    }
    return act == PEL_RELU ? choose(x > 0, g, splat(0)) : g;
}

#endif
