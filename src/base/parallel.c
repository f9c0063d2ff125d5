/* Each calling thread has a team of its own, so that jobs never wait for each other. OpenMP would do the
 * same, but GCC's hangs in a forked child. */
#include "base/parallel.h"

#include "base/memory.h"
#include "pellucid/types.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

/* A network's layers follow each other within microseconds. Waking a thread takes longer, and yielding can
 * cost a whole time slice, so a waiting thread first spins for about a tenth of a millisecond. */
enum { SPINS = 5000 };

static void spin_once(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

typedef struct team {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    pthread_t members[PEL_MAX_THREADS];
    size_t size;
    bool stopping;

    /* The loop in hand. A member takes a seat to join it, and the caller withdraws the seats that are left
     * once the indices run out, so it never waits for a thread that has not even been scheduled. */
    atomic_size_t seats, seated_done, next;
    size_t count;
    pel_task *task;
    void *context;
} team;

static pthread_key_t team_key;
static pthread_once_t team_key_once = PTHREAD_ONCE_INIT;
static _Thread_local bool inside_task;

static void run_tasks(team *t, size_t worker)
{
    inside_task = true;
    for (size_t i; (i = atomic_fetch_add(&t->next, 1)) < t->count;)
        t->task(t->context, i, worker);
    inside_task = false;
}

/* Returns the seat's number, from 1, or 0 if none is free. */
static size_t take_seat(team *t)
{
    size_t seat = atomic_load(&t->seats);
    while (seat && !atomic_compare_exchange_weak(&t->seats, &seat, seat - 1)) {
    }
    return seat;
}

/* Returns 0 when the team is dissolved. */
static size_t await_seat(team *t)
{
    size_t seat;
    for (int spin = 0; spin < SPINS; spin++) {
        if ((seat = take_seat(t)))
            return seat;
        spin_once();
    }
    pthread_mutex_lock(&t->lock);
    while (!(seat = take_seat(t)) && !t->stopping)
        pthread_cond_wait(&t->wake, &t->lock);
    pthread_mutex_unlock(&t->lock);
    return seat;
}

static void *member_main(void *argument)
{
    team *t = argument;
    for (size_t seat; (seat = await_seat(t));) {
        run_tasks(t, seat);
        atomic_fetch_add(&t->seated_done, 1);
    }
    return NULL;
}

static void dissolve_team(void *argument)
{
    team *t = argument;
    pthread_mutex_lock(&t->lock);
    t->stopping = true;
    pthread_cond_broadcast(&t->wake);
    pthread_mutex_unlock(&t->lock);
    for (size_t i = 0; i < t->size; i++)
        pthread_join(t->members[i], NULL);
    pel_free(t);
}

/* The members do not exist in a forked child. */
static void forget_team(void)
{
    pel_free(pthread_getspecific(team_key));
    pthread_setspecific(team_key, NULL);
}

static void create_team_key(void)
{
    pthread_key_create(&team_key, dissolve_team);
    pthread_atfork(NULL, NULL, forget_team);
}

/* The caller's team, grown towards `size` members. Fewer members, or no team, only cost time. */
static team *gather_team(size_t size)
{
    pthread_once(&team_key_once, create_team_key);
    team *t = pthread_getspecific(team_key);
    if (!t) {
        if (!(t = pel_alloc_zeroed(1, sizeof *t)))
            return NULL;
        pthread_mutex_init(&t->lock, NULL);
        pthread_cond_init(&t->wake, NULL);
        pthread_setspecific(team_key, t);
    }
    if (t->size < size) {
        sigset_t all, saved; /* Signals belong to the application's threads. */
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &saved);
        while (t->size < size && !pthread_create(&t->members[t->size], NULL, member_main, t))
            t->size++;
        pthread_sigmask(SIG_SETMASK, &saved, NULL);
    }
    return t;
}

void pel_parallel_for(size_t threads, size_t count, pel_task *task, void *context)
{
    threads = pel_min(pel_min(threads, count), PEL_MAX_THREADS);
    team *t = threads > 1 && !inside_task ? gather_team(threads - 1) : NULL;
    if (!t) {
        for (size_t i = 0; i < count; i++)
            task(context, i, 0);
        return;
    }
    t->task = task;
    t->context = context;
    t->count = count;
    atomic_store(&t->next, 0);
    atomic_store(&t->seated_done, 0);
    pthread_mutex_lock(&t->lock);
    atomic_store(&t->seats, threads - 1);
    pthread_cond_broadcast(&t->wake);
    pthread_mutex_unlock(&t->lock);

    run_tasks(t, 0);
    const size_t seated = threads - 1 - atomic_exchange(&t->seats, 0);
    for (size_t spin = 0; atomic_load(&t->seated_done) < seated; spin++) {
        if (spin < SPINS)
            spin_once();
        else
            sched_yield();
    }
}

size_t pel_default_threads(void)
{
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (!sched_getaffinity(0, sizeof allowed, &allowed))
        return pel_min((size_t)CPU_COUNT(&allowed), PEL_MAX_THREADS);
#endif
    return pel_min((size_t)sysconf(_SC_NPROCESSORS_ONLN), PEL_MAX_THREADS);
}
