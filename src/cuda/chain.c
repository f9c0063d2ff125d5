#include "cuda/chain.h"

#include "cuda/driver.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pel_chain_launch waiting;
static int waiting_size;

/* The links may be another run's, so they must go even if this one has failed. */
static void launch(pel_run *run)
{
    pel_run launcher = {0};
    if (waiting.count)
        pel_gpu_chain(&waiting, waiting_size, false, &launcher);
    waiting.count = 0;
    if (run && !pel_run_ok(&launcher))
        pel_run_fail(run, launcher.error.status, "%s", launcher.error.message);
}

/* Whether a thread that writes its element of `out` can meet another thread in `other`. */
static bool crosses(const float *out, const float *other, int other_size)
{
    const uintptr_t a = (uintptr_t)out, b = (uintptr_t)other;
    const bool overlap = a < b + other_size * sizeof(float) && b < a + waiting_size * sizeof(float);
    return overlap && (a != b || other_size != waiting_size);
}

static bool can_join(const pel_link *link, int size)
{
    if (size != waiting_size || waiting.count == PEL_MOST_LINKS)
        return false;
    for (const pel_link *old = waiting.links; old < waiting.links + waiting.count; old++)
        for (int i = 0; i < 4; i++)
            if (crosses(old->out, link->out, size) || crosses(old->out, link->in[i], link->sizes[i]) ||
                crosses(link->out, old->in[i], old->sizes[i]))
                return false;
    return true;
}

void pel_chain_add(const pel_link *link, int size, pel_run *run)
{
    if (!pel_run_ok(run))
        return;
    pthread_mutex_lock(&lock);
    if (!can_join(link, size))
        launch(run);
    waiting.links[waiting.count++] = *link;
    waiting_size = size;
    pthread_mutex_unlock(&lock);
}

void pel_chain_flush(pel_run *run)
{
    pthread_mutex_lock(&lock);
    launch(run);
    pthread_mutex_unlock(&lock);
}
