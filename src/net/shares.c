#include "net/shares.h"

#include "base/memory.h"

void pel_shares_init(pel_shares *s, size_t tasks, size_t threads)
{
    s->tasks = tasks;
    s->count = pel_min(threads, PEL_MAX_SHARES);
    for (size_t i = 0; i < s->count; i++) {
        atomic_init(&s->runs[i].next, i * tasks / s->count);
        s->runs[i].end = (i + 1) * tasks / s->count;
    }
}

size_t pel_shares_take(pel_shares *s, size_t *cursor)
{
    for (const size_t last = *cursor + s->count; *cursor < last; ++*cursor) {
        atomic_size_t *next = &s->runs[*cursor % s->count].next;
        const size_t end = s->runs[*cursor % s->count].end;
        /* Looking first spares the finished runs' cache lines a write from every thread that passes. */
        const size_t task = atomic_load(next) < end ? atomic_fetch_add(next, 1) : end;
        if (task < end)
            return task;
    }
    return s->tasks;
}

typedef struct loop {
    pel_shares shares;
    pel_task *task;
    void *context;
} loop;

static void work(void *context, size_t index, size_t worker)
{
    (void)index;
    loop *l = context;
    for (size_t cursor = worker, task; (task = pel_shares_take(&l->shares, &cursor)) < l->shares.tasks;)
        l->task(l->context, task, worker);
}

void pel_share_out(size_t threads, size_t count, pel_task *task, void *context)
{
    loop l;
    l.task = task;
    l.context = context;
    threads = pel_min(threads, count);
    pel_shares_init(&l.shares, count, threads);
    pel_parallel_for(threads, threads, work, &l);
}
