#include "base/memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

void *pel_alloc(size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        return NULL;
    void *memory;
    if (posix_memalign(&memory, bytes >= HUGE_PAGE ? HUGE_PAGE : CACHE_LINE, pel_max(bytes, 1)))
        return NULL;
#ifdef MADV_HUGEPAGE
    /* Faulting an image in by 4 kB pages takes longer than most of what we then do with it. */
    if (bytes >= HUGE_PAGE)
        madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memory;
}

void *pel_alloc_zeroed(size_t count, size_t size)
{
    void *memory = pel_alloc(count, size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

void pel_free(void *memory)
{
    free(memory);
}

static double resource_limit(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) || limit.rlim_cur == RLIM_INFINITY ? INFINITY : (double)limit.rlim_cur;
}

/* A container's limit. Passing it gets the process killed, where the others only make an allocation fail. */
static double control_group_limit(void)
{
    char text[32] = "";
    FILE *file = fopen("/sys/fs/cgroup/memory.max", "re");
    if (!file)
        return INFINITY;
    const double limit = fgets(text, sizeof text, file) ? (double)strtoull(text, NULL, 10) : 0;
    fclose(file);
    return limit > 0 ? limit : INFINITY;
}

double pel_memory_limit(void)
{
    const double machine = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return fmin(fmin(machine, control_group_limit()),
                fmin(resource_limit(RLIMIT_AS), resource_limit(RLIMIT_DATA)));
}
