/* The library's one allocator. */
#ifndef PEL_BASE_MEMORY_H
#define PEL_BASE_MEMORY_H

#include <stddef.h>

/* Aligned to 64 bytes and not cleared. NULL if there is no room or if count * size overflows. */
void *pel_alloc(size_t count, size_t size);
void *pel_alloc_zeroed(size_t count, size_t size);
void pel_free(void *memory);

/* The same for a kind of memory, which may be a device's. */
typedef struct pel_allocator {
    const char *name;
    void *(*alloc)(size_t bytes);
    void (*free)(void *memory);
} pel_allocator;

extern const pel_allocator pel_host_allocator;

static inline size_t pel_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t pel_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t pel_ceil_div(size_t a, size_t b)
{
    return (a + b - 1) / b;
}

static inline size_t pel_round_up(size_t a, size_t multiple)
{
    return pel_ceil_div(a, multiple) * multiple;
}

#endif
