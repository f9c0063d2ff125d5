/* shares.h: hands out a layer's tasks so that each thread keeps to its own part of the image.
 *
 * Every thread starts on a run of consecutive tasks, the same part in every layer, and so finds in its own
 * caches what it wrote in the layer before. When its run is done it helps with the others'. */
#ifndef PEL_NET_SHARES_H
#define PEL_NET_SHARES_H

#include <stdatomic.h>

#include "base/parallel.h"

enum { PEL_MAX_SHARES = 64 };

typedef struct pel_shares {
    size_t tasks, count;
    struct {
        _Alignas(128) atomic_size_t next; /* Alone in its pair of cache lines. */
        size_t end;
    } runs[PEL_MAX_SHARES];
} pel_shares;

void pel_shares_init(pel_shares *s, size_t tasks, size_t threads);

/* The next task for a thread, or s->tasks when none is left. *cursor starts as the thread's worker number. */
size_t pel_shares_take(pel_shares *s, size_t *cursor);

/* pel_parallel_for, by shares. */
void pel_share_out(size_t threads, size_t count, pel_task *task, void *context);

#endif
