#include "base/run.h"

#include "base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static const double POLL_INTERVAL = 0.02;

struct pel_block {
    pel_block *next;
    const pel_allocator *allocator;
    void *memory;
    size_t bytes;
};

struct pel_kept {
    pel_kept *next;
    const void *owner;
    void (*destroy)(void *state);
    void *state;
};

pel_run pel_run_begin(size_t threads)
{
    return (pel_run){.threads = threads ? pel_min(threads, PEL_MAX_THREADS) : pel_default_threads(),
                     .backend = &pel_cpu_backend};
}

pel_status pel_run_end(pel_run *run, pel_error *err)
{
    while (run->kept) {
        pel_kept *kept = run->kept;
        run->kept = kept->next;
        if (kept->state)
            kept->destroy(kept->state);
        pel_free(kept);
    }
    pel_run_release(run, NULL);
    pel_run_trim(run);
    if (err && !pel_run_ok(run))
        *err = run->error;
    return run->error.status;
}

pel_status pel_run_blame(pel_run *run, const char *subject, pel_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pel_record_error(pel_run_ok(run) ? &run->error : NULL, subject, status, format, arguments);
    va_end(arguments);
    return run->error.status;
}

bool pel_run_poll(pel_run *run)
{
    if (pel_run_ok(run) && run->cancelled && pel_seconds() >= run->next_poll) {
        const double start = pel_seconds();
        run->next_poll = start + POLL_INTERVAL;
        if (run->cancelled(run->cancelled_context))
            pel_run_fail(run, PEL_CANCELLED, "cancelled");
        run->next_poll += pel_seconds() - start; /* Or a slow function would be due again at once. */
    }
    return pel_run_ok(run);
}

typedef struct batch {
    pel_task *task;
    void *context;
    size_t first;
} batch;

static void run_in_batch(void *context, size_t index, size_t worker)
{
    const batch *b = context;
    b->task(b->context, b->first + index, worker);
}

void pel_run_parallel(pel_run *run, size_t count, size_t stint, pel_task *task, void *context)
{
    const size_t size = stint * run->threads;
    for (size_t first = 0; first < count && pel_run_poll(run); first += size)
        pel_parallel_for(run->threads, pel_min(size, count - first), run_in_batch,
                         &(batch){task, context, first});
}

static pel_block *unlink_block(pel_block **link)
{
    pel_block *block = *link;
    *link = block->next;
    return block;
}

static void push_block(pel_block **list, pel_block *block)
{
    block->next = *list;
    *list = block;
}

static void free_block(pel_block *block)
{
    block->allocator->free(block->memory);
    pel_free(block);
}

/* The smallest spare block of `least` to `most` bytes. */
static pel_block *take_spare(pel_run *run, const pel_allocator *allocator, size_t least, size_t most)
{
    pel_block **best = NULL;
    for (pel_block **link = &run->spare; *link; link = &(*link)->next) {
        const size_t bytes = (*link)->bytes;
        if ((*link)->allocator == allocator && least <= bytes && bytes <= most &&
            (!best || bytes < (*best)->bytes))
            best = link;
    }
    return best ? unlink_block(best) : NULL;
}

static pel_block *new_block(pel_run *run, const pel_allocator *allocator, size_t bytes)
{
    /* Frames, padded frames and spectra differ a little in size. Trading a slightly smaller spare for this
     * block lets one set of blocks serve them all. */
    pel_block *block = take_spare(run, allocator, bytes / 2, bytes);
    if (block)
        free_block(block);
    if (!(block = pel_alloc(1, sizeof *block)))
        return NULL;
    *block = (pel_block){.allocator = allocator, .memory = allocator->alloc(bytes), .bytes = bytes};
    if (block->memory)
        return block;
    pel_free(block);
    return NULL;
}

void *pel_run_alloc_on(pel_run *run, const pel_allocator *allocator, size_t count, size_t size)
{
    if (!pel_run_ok(run))
        return NULL;
    size_t bytes;
    pel_block *block = NULL;
    if (!__builtin_mul_overflow(count, size, &bytes) &&
        !(block = take_spare(run, allocator, bytes, 2 * bytes)))
        block = new_block(run, allocator, bytes);
    if (!block) {
        pel_run_fail(run, PEL_ERR_MEMORY, "out of %s memory: %.0f MB more did not fit", allocator->name,
                     1e-6 * (double)count * (double)size);
        return NULL;
    }
    push_block(&run->in_use, block);
    return block->memory;
}

void *pel_run_alloc(pel_run *run, size_t count, size_t size)
{
    void *memory = pel_run_alloc_on(run, &pel_host_allocator, count, size);
    return memory ? memset(memory, 0, count * size) : NULL;
}

pel_mark pel_run_mark(const pel_run *run)
{
    return run->in_use;
}

void pel_run_release(pel_run *run, pel_mark mark)
{
    while (run->in_use != mark)
        push_block(&run->spare, unlink_block(&run->in_use));
}

void pel_run_trim(pel_run *run)
{
    while (run->spare)
        free_block(unlink_block(&run->spare));
}

void **pel_run_slot(pel_run *run, const void *owner, void (*destroy)(void *state))
{
    if (!pel_run_ok(run))
        return NULL;
    for (pel_kept *kept = run->kept; kept; kept = kept->next)
        if (kept->owner == owner)
            return &kept->state;
    pel_kept *kept = pel_alloc(1, sizeof *kept);
    if (!kept) {
        pel_run_fail(run, PEL_ERR_MEMORY, "out of memory");
        return NULL;
    }
    *kept = (pel_kept){.next = run->kept, .owner = owner, .destroy = destroy};
    run->kept = kept;
    return &kept->state;
}

double pel_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
