/* The library's one way to use threads. */
#ifndef PEL_BASE_PARALLEL_H
#define PEL_BASE_PARALLEL_H

#include <stddef.h>

/* `worker` is below the number of threads asked for, and no two tasks that run at once share it. */
typedef void pel_task(void *context, size_t index, size_t worker);

/* Runs task(context, i, worker) for every i < count on at most `threads` threads, the caller's among them,
 * and returns when all are done. Indices are handed out in order to whichever thread is free, so a result
 * must not depend on `worker`. It works after fork, from several threads at once, and inside a task. */
void pel_parallel_for(size_t threads, size_t count, pel_task *task, void *context);

#endif
