/* A run is one job on one calling thread: its threads, scratch memory, random numbers and first error.
 *
 * The error sticks. Once a run has failed, allocations give NULL and vector operations do nothing, so
 * numerical code reads as mathematics and asks pel_run_ok only before it loops or touches memory itself.
 *
 * Scratch memory is a stack. What was released is kept for reuse, so only the first step of a
 * loop allocates. */
#ifndef PEL_BASE_RUN_H
#define PEL_BASE_RUN_H

#include "base/error.h"
#include "base/memory.h"
#include "base/parallel.h"

typedef struct pel_backend pel_backend;
extern const pel_backend pel_cpu_backend;

typedef struct pel_block pel_block;
typedef struct pel_kept pel_kept;

typedef struct pel_run {
    pel_error error;
    size_t threads;
    const pel_backend *backend; /* Where pel_vec_new puts vectors. */

    uint64_t seed, draws; /* The next random draw is keyed by both. */

    /* Optional. pel_run_poll asks it now and then whether to stop. */
    bool (*cancelled)(void *context);
    void *cancelled_context;
    double next_poll;

    pel_block *in_use, *spare;
    pel_kept *kept;
} pel_run;

/* A run on the CPU with seed 0. No threads means pel_default_threads(). It must not move once it is
 * in use. */
pel_run pel_run_begin(size_t threads);

/* Frees all that the run holds, and returns its status, with the message in `err` (which may be NULL). */
pel_status pel_run_end(pel_run *run, pel_error *err);

static inline bool pel_run_ok(const pel_run *run)
{
    return run->error.status == PEL_OK;
}

/* Fails the run, unless it has failed already, and returns its status. */
pel_status pel_run_blame(pel_run *run, const char *subject, pel_status status, const char *format, ...)
    PEL_PRINTF(4);
#define pel_run_fail(run, ...) pel_run_blame(run, NULL, __VA_ARGS__)

/* pel_run_ok, after a chance to cancel. Cheap; call it on the run's own thread between pieces of work. */
bool pel_run_poll(pel_run *run);

/* pel_parallel_for on the run's threads, with a chance to cancel whenever each has had `stint` tasks. */
void pel_run_parallel(pel_run *run, size_t count, size_t stint, pel_task *task, void *context);

/* Scratch memory on the host, cleared. */
void *pel_run_alloc(pel_run *run, size_t count, size_t size);

/* Scratch memory of any kind, not cleared. */
void *pel_run_alloc_on(pel_run *run, const pel_allocator *allocator, size_t count, size_t size);

/* pel_run_release takes back all the scratch memory handed out since the mark. */
typedef const pel_block *pel_mark;
pel_mark pel_run_mark(const pel_run *run);
void pel_run_release(pel_run *run, pel_mark mark);

/* Frees the memory that is only held for reuse, as between two phases of a job. */
void pel_run_trim(pel_run *run);

/* State that outlives a call but not the run, such as a network's plan: one slot for each `owner`, which is
 * any address. The slot starts out NULL, and `destroy` gets what it holds when the run ends. NULL
 * on failure. */
void **pel_run_slot(pel_run *run, const void *owner, void (*destroy)(void *state));

/* On a monotonic clock. */
double pel_seconds(void);

#endif
