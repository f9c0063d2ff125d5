#include "base/parallel.h"
#include "support/check.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 5, TASKS = 300, LOOPS = 50 };

typedef struct tally {
    int visits[TASKS];
    atomic_int busy[THREADS], clashes;
} tally;

static void count_inner(void *context, __attribute__((unused)) size_t index,
                        __attribute__((unused)) size_t worker)
{
    atomic_fetch_add((atomic_int *)context, 1);
}

static void visit(void *context, size_t index, size_t worker)
{
    tally *t = context;
    if (atomic_exchange(&t->busy[worker], 1))
        t->clashes++;
    atomic_int inner = 0;
    pel_parallel_for(THREADS, 3, count_inner, &inner);
    t->visits[index] += inner;
    t->busy[worker] = 0;
}

/* Returns its argument if every task ran once in each loop, with no worker's number used twice at a time. */
static void *run_loops(void *success)
{
    tally t = {0};
    for (int loop = 0; loop < LOOPS; loop++)
        pel_parallel_for(1 + (size_t)loop % THREADS, TASKS, visit, &t);
    for (size_t i = 0; i < TASKS; i++)
        if (t.visits[i] != 3 * LOOPS)
            return NULL;
    return t.clashes ? NULL : success;
}

TEST(loops_run_from_several_threads_at_once)
{
    pthread_t other;
    void *result;
    assert_int_equal(pthread_create(&other, NULL, run_loops, &result), 0);
    assert_non_null(run_loops(&other));
    pthread_join(other, &result);
    assert_non_null(result);
}

TEST(loops_run_after_fork)
{
#ifdef __SANITIZE_THREAD__
    skip(); /* ThreadSanitizer refuses new threads in a forked child. */
#endif
    int status;
    assert_non_null(run_loops(&status));
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(run_loops(&status) ? 0 : 1);
    }
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loops_run_from_several_threads_at_once),
        cmocka_unit_test(loops_run_after_fork),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
