/* Whichever allocation fails, a job ends with a clear error, holds nothing, and leaves the prior usable. The
 * linker sends the library's allocations through the function below. */
#include "restore/scenes.h"
#include "support/check.h"

#include <errno.h>
#include <stdatomic.h>

static atomic_long until_failure = -1;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __real_posix_memalign(void **memory, size_t alignment, size_t size);

int __wrap_posix_memalign(void **memory, size_t alignment, size_t size)
{
    return atomic_fetch_sub(&until_failure, 1) == 0 ? ENOMEM : __real_posix_memalign(memory, alignment, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* Returns whether the job was long enough to meet the failure. Leaks are for the sanitizers to find. */
static bool fails_cleanly(long allocation, pel_image y, const pel_prior *prior, const pel_options *options)
{
    pel_result result;
    pel_error error;
    until_failure = allocation;
    const pel_status status =
        prior ? pel_restore(&result, &y, prior, options, &error) : pel_degrade(&result, &y, options, &error);
    const bool met = atomic_exchange(&until_failure, -1) < 0;
    assert_int_equal(status, met ? PEL_ERR_MEMORY : PEL_OK);
    if (met) {
        assert_null(result.image.data);
        assert_non_null(strstr(error.message, "memory"));
    }
    pel_result_free(&result);
    return met;
}

static void fail_each_allocation(pel_image y, const pel_prior *prior, pel_options options)
{
    options.threads = 1;
    long allocation = 0;
    while (fails_cleanly(allocation, y, prior, &options))
        allocation++;
    assert_true(allocation > 10);
}

TEST(of_a_simulation)
{
    fail_each_allocation(leaves(13, 12, 3), NULL, options_of("blur random-shake scale 2 camera true"));
    fail_each_allocation(leaves(13, 12, 1), NULL, options_of("blur disk:2 gain 0.01 read-noise 0.01"));
}

TEST(of_the_assessment_and_the_solves)
{
    const pel_image x = leaves(48, 48, 1), bright = scaled(x, 900, -200, PEL_DEPTH_FLOAT);
    const pel_image lit = scaled(degraded(bright, options_of("blur disk:3 range 0,255")), 1, 0, PEL_DEPTH_8);
    fail_each_allocation(lit, idle_prior(), options_of("blur disk:3 calls 2 light linear"));
    fail_each_allocation(degraded(x, options_of("blur gaussian:2 noise 0.01")), idle_prior(),
                         options_of("blur gaussian:auto calls 2"));
    fail_each_allocation(leaves(12, 13, 3), idle_prior(),
                         options_of("blur disk:1 gain 0.01 boundary mirror calls 2"));

    pel_options everything = options_of("scale 2 calls 2 crop 1,1,10,9");
    everything.problem.blur = (pel_blur){PEL_BLUR_KERNEL, .kernel = leaves(9, 9, 3)};
    everything.problem.mask = flat_image(12, 13, 1, 0);
    everything.problem.mask.data[70] = 1;
    everything.extras.residual = true;
    pel_image with_alpha = leaves(12, 13, 4);
    with_alpha.alpha = true;
    fail_each_allocation(with_alpha, idle_prior(), everything);
}

TEST(of_every_method)
{
    for (pel_method method = PEL_METHOD_IMEX; method <= PEL_METHOD_PC; method++) {
        pel_options options = options_of("blur disk:1 boundary periodic noise 0.02 preset paper calls 10");
        options.sampling.method = method;
        const bool needs_gradient = method == PEL_METHOD_DPS || method == PEL_METHOD_MGPS;
        if (!needs_gradient)
            fail_each_allocation(leaves(8, 8, 1), idle_prior(), options);
    }
}

TEST(of_the_built_in_prior)
{
    pel_options options = options_of("noise 0.05");
    options.extras.bounds = true;
    restored(leaves(8, 8, 1),
             options); /* Packs the weights, which would otherwise change the count as it goes. */
    fail_each_allocation(leaves(8, 8, 1), builtin_prior(), options);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(of_a_simulation),
        cmocka_unit_test(of_the_assessment_and_the_solves),
        cmocka_unit_test(of_every_method),
        cmocka_unit_test(of_the_built_in_prior),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
