/* Blocks are cut one after the other from a large reservation, so that one call can protect them all. It
 * serves one thread. */
#include "memory.h"

#include "base/memory.h"
#include "cuda/driver.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { CAPACITY = 256 << 20, POISONED_BYTES = 8 << 20, HEADER = 256 };
static const size_t RESERVED = (size_t)8 << 30;

static char *start;
static size_t end, used;
static int depth;

int open_memory(void)
{
    if (depth++ == 0 && start)
        mprotect(start, end, PROT_READ | PROT_WRITE);
    return depth;
}

void close_memory(PEL_UNUSED const int *unused)
{
    if (--depth == 0 && start)
        mprotect(start, end, PROT_NONE);
}

size_t pel_gpu_free_bytes(void)
{
    return CAPACITY - used;
}

typedef struct header {
    size_t size;
    bool taken;
} header;

/* A free block of just this size, which keeps the reservation's used part small; or else a new one. */
static header *find_block(size_t size)
{
    for (size_t at = 0; at < end; at += ((header *)(start + at))->size) {
        header *block = (header *)(start + at);
        if (!block->taken && block->size == size)
            return block;
    }
    if (end + size > RESERVED)
        return NULL;
    end += size;
    mprotect(start, end, PROT_READ | PROT_WRITE);
    return (header *)(start + end - size);
}

/* New memory holds NaNs, so that reading what nothing wrote shows. */
void *pel_gpu_alloc(size_t bytes)
{
    if (!start)
        start = mmap(NULL, RESERVED, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    end = used ? end : 0;
    ON_THE_GPU;
    const size_t size = pel_round_up(HEADER + bytes, HEADER);
    header *block = start != MAP_FAILED && size <= pel_gpu_free_bytes() ? find_block(size) : NULL;
    if (!block)
        return NULL;
    *block = (header){size, true};
    used += size;
    return memset((char *)block + HEADER, 0xff, pel_min(bytes, POISONED_BYTES));
}

void pel_gpu_free(void *memory)
{
    if (!memory)
        return;
    ON_THE_GPU;
    header *block = (header *)((char *)memory - HEADER);
    block->taken = false;
    used -= block->size;
}

void *pel_gpu_alloc_shared(size_t bytes)
{
    return malloc(bytes);
}

void pel_gpu_free_shared(void *memory)
{
    free(memory);
}

void pel_gpu_copy(void *out, const void *in, size_t bytes, pel_run *run)
{
    ON_THE_GPU;
    if (pel_run_ok(run))
        memcpy(out, in, bytes);
}
