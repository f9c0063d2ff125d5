#include "base/memory.h"

#include "base/memory_limit.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20, LARGE_BLOCK = 16 << 20 };

void *pel_alloc(size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        return NULL;
    /* The kernel would grant it, and then kill the process for using it. */
    if (bytes >= LARGE_BLOCK && (double)bytes > pel_resident_memory_left() - LARGE_BLOCK)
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

static void *alloc(size_t bytes)
{
    return pel_alloc(bytes, 1);
}

const pel_allocator pel_host_allocator = {"main", alloc, pel_free};
