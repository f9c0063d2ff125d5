/* FFTW's planner belongs to the whole process, so a host may be using it on another thread. */
#include "restore/scenes.h"
#include "support/check.h"

#include <fftw3.h>
#include <pthread.h>
#include <stdatomic.h>

static atomic_bool finished;

static void *plan_until_finished(void *unused)
{
    enum { LONGEST = 200 };
    fftwf_complex *values = fftwf_alloc_complex(LONGEST);
    for (int turn = 0; !atomic_load(&finished); turn++)
        fftwf_destroy_plan(
            fftwf_plan_dft_1d(8 + turn % (LONGEST - 8), values, values, FFTW_FORWARD, FFTW_ESTIMATE));
    fftwf_free(values);
    return unused;
}

TEST(a_host_may_plan_while_jobs_run)
{
    pthread_t host;
    assert_int_equal(pthread_create(&host, NULL, plan_until_finished, NULL), 0);
    double farthest = 0;
    for (size_t side = 40; side < 140; side++) {
        const pel_image out = degraded(flat_image(side, side + 1, 1, 0.5F),
                                       options_of("blur disk:15 boundary periodic threads 1"));
        farthest = fmax(farthest, fabs(out.data[side] - 0.5));
    }
    atomic_store(&finished, true);
    pthread_join(host, NULL);
    assert_at_most(farthest, 1e-5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_host_may_plan_while_jobs_run)};
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
