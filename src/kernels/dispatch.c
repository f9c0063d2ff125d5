/* dispatch.c: picks the kernels at run time, so that one binary serves every CPU of its architecture. */
#include "kernels/kernels.h"

#include <stdlib.h>
#include <strings.h>

extern const pel_kernels pel_kernels_portable;

#if defined(__x86_64__)
#include <cpuid.h>

extern const pel_kernels pel_kernels_avx2, pel_kernels_avx2zen, pel_kernels_avxvnni, pel_kernels_avx512,
    pel_kernels_avx512vnni, pel_kernels_avx512zen;
static const pel_kernels *const all[] = {&pel_kernels_portable, &pel_kernels_avx2,   &pel_kernels_avx2zen,
                                         &pel_kernels_avxvnni,  &pel_kernels_avx512, &pel_kernels_avx512vnni,
                                         &pel_kernels_avx512zen};
static const char names[] = "portable, avx2, avx2zen, avxvnni, avx512, avx512vnni, avx512zen";

/* Older compilers' __builtin_cpu_supports does not know this feature. */
static bool has_avxvnni(void)
{
    static _Atomic int known = -1; /* CPUID is very slow in a virtual machine. */
    unsigned eax, ebx, ecx, edx;
    if (known < 0)
        known = __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax >> 4 & 1);
    return known;
}

static bool supported(const pel_kernels *k)
{
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw");
    if (k == &pel_kernels_avx512zen) /* It would run on Intel's cores too, but they have no spare pipes. */
        return supported(&pel_kernels_avx512vnni) && __builtin_cpu_is("amd");
    if (k == &pel_kernels_avx512vnni)
        return avx512 && __builtin_cpu_supports("avx512vnni");
    if (k == &pel_kernels_avx512)
        return avx512;
    if (k == &pel_kernels_avxvnni)
        return avx2 && has_avxvnni();
    if (k == &pel_kernels_avx2zen) /* Zen 1 and 2. */
        return avx2 && __builtin_cpu_is("amdfam17h");
    return k == &pel_kernels_portable || avx2;
}
#else
#if defined(__aarch64__)
extern const pel_kernels pel_kernels_neon;
static const pel_kernels *const all[] = {&pel_kernels_portable, &pel_kernels_neon};
static const char names[] = "portable, neon";
#else
static const pel_kernels *const all[] = {&pel_kernels_portable};
static const char names[] = "portable";
#endif

static bool supported(const pel_kernels *k)
{
    return k != NULL;
}
#endif

enum { COUNT = sizeof all / sizeof all[0] };

const pel_kernels *pel_kernels_at(int index)
{
    for (int i = 0; i < COUNT; i++)
        if (supported(all[i]) && index-- == 0)
            return all[i];
    return NULL;
}

const pel_kernels *pel_kernels_choose(void)
{
    const char *cap = getenv("PELLUCID_ISA");
    int i = COUNT - 1;
    while (cap && *cap && i >= 0 && strcasecmp(cap, all[i]->name) != 0)
        i--;
    while (i >= 0 && !supported(all[i]))
        i--;
    return i >= 0 ? all[i] : NULL;
}

const char *pel_kernels_names(void)
{
    return names;
}
