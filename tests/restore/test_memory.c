/* The memory that a job is said to need covers its real peak, and is not far above it. The linker sends the
 * library's allocations through the functions below. */
#include "base/memory_limit.h"
#include "restore/memory_need.h"
#include "restore/scenes.h"
#include "science/specimen.h"
#include "support/check.h"

#include <stdlib.h>

static struct {
    void *memory;
    size_t bytes;
} blocks[4000];
static size_t block_count, held, peak;
static bool counting;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
int __real_posix_memalign(void **memory, size_t alignment, size_t size);
void __real_free(void *memory);

int __wrap_posix_memalign(void **memory, size_t alignment, size_t size)
{
    const int failure = __real_posix_memalign(memory, alignment, size);
    if (counting && !failure) {
        assert_true(block_count < PEL_COUNT(blocks));
        blocks[block_count].memory = *memory;
        held += blocks[block_count++].bytes = size;
        peak = held > peak ? held : peak;
    }
    return failure;
}

void __wrap_free(void *memory)
{
    for (size_t i = 0; counting && i < block_count; i++) {
        if (blocks[i].memory == memory) {
            held -= blocks[i].bytes;
            blocks[i] = blocks[--block_count];
            break;
        }
    }
    __real_free(memory);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static double estimate(pel_image y, const pel_prior *prior, const pel_options *options)
{
    return prior ? pel_restore_memory(&y, prior, options) : pel_degrade_memory(&y, options);
}

/* A long strip has enough pixels for the part that grows with them to outweigh the rest. */
enum { HEIGHT = 42, WIDTH = 6000 };

static void check_estimate(pel_image y, const pel_prior *prior, pel_options options, const char *what)
{
    options.threads = 1;
    const pel_options nothing = pel_default_options();
    const double fixed = estimate((pel_image){.height = 1, .width = 1, .channels = 1}, NULL, &nothing);
    const double said =
        (strcmp(what, "lamps") ? estimate(y, prior, &options)
                               : pel_planned_memory(&y, prior, &options, PEL_LIKELIHOOD_CLIPPED)) -
        fixed;

    pel_result result;
    pel_error error;
    block_count = held = peak = 0;
    counting = true;
    const pel_status status = prior ? pel_restore(&result, &y, prior, &options, &error)
                                    : pel_degrade(&result, &y, &options, &error);
    counting = false;
    if (status != PEL_OK)
        fail_msg("%s: %s", what, error.message);
    pel_result_free(&result);
    /* The estimators, which most of the fixed bytes are for, stay loaded. */
    if (!((double)peak < said + (prior ? 0.65 * fixed : 1e6) && said < 2.2 * (double)peak))
        fail_msg("%s, %zu channels: said %.1f MB, took %.1f", what, y.channels, 1e-6 * said,
                 1e-6 * (double)peak);
}

static void check_settings(size_t channels, const pel_prior *prior, const char *settings)
{
    const pel_options options = options_of(settings);
    const size_t scale = prior ? options.problem.scale : 1;
    check_estimate(leaves(HEIGHT / scale, WIDTH / (prior ? scale : 2), channels), prior, options, settings);
}

TEST(of_a_simulation)
{
    check_settings(1, NULL, "noise 0.1");
    check_settings(3, NULL, "blur disk:9 camera true");
    check_settings(1, NULL, "blur disk:3 scale 2 gain 0.1");
}

TEST(of_a_restoration)
{
    check_settings(3, idle_prior(), "noise 0.1");
    check_settings(1, idle_prior(), "blur disk:9 boundary mirror calls 2");
    check_settings(3, idle_prior(), "blur disk:3 light linear calls 2");
    check_settings(3, idle_prior(), "blur disk:3 scale 2 light linear calls 2");
    check_settings(3, idle_prior(), "scale 2 calls 2");
    check_settings(3, idle_prior(), "blur disk:2 gain 0.01 calls 2");
    check_settings(3, idle_prior(), "blur disk:2 boundary periodic noise 0.02 method red-diff calls 2");
    check_settings(1, idle_prior(), "noise 0.1 samples 2");
}

TEST(of_a_picture_in_parts)
{
    const pel_image y = scaled(flat_image(400, 11000, 1, 0.5F), 200, 0, PEL_DEPTH_8);
    check_estimate(y, linear_prior(), options_of("blur disk:2 noise 0.02 calls 2"), "deblurring in parts");
    check_estimate(y, linear_prior(), options_of("noise 0.02"), "denoising in parts");
}

TEST(of_a_volume)
{
    pel_run run = pel_run_begin(1);
    exposure e = expose_volume(&run, (pel_shape){1, 1, 90, 110, 30}, 10);
    check_estimate(image_of_volume(e.y), NULL, e.options, "a simulated volume");
    e.options.extras.bounds = e.options.extras.residual = true;
    check_estimate(image_of_volume(e.y), idle_prior(), e.options, "a volume");
    assert_run_succeeded(&run);
}

TEST(of_lamps_and_holes)
{
    const pel_image x = leaves(HEIGHT, WIDTH, 3), bright = scaled(x, 900, -200, PEL_DEPTH_FLOAT);
    const pel_image lit = scaled(degraded(bright, options_of("blur disk:3 range 0,255")), 1, 0, PEL_DEPTH_8);
    check_estimate(lit, idle_prior(), options_of("blur disk:3 calls 2 light linear"), "lamps");

    pel_options options = options_of("calls 2");
    options.problem.mask = flat_image(HEIGHT, WIDTH, 1, 0);
    for (size_t i = 0; i < HEIGHT * WIDTH / 9; i++)
        options.problem.mask.data[i] = 1;
    check_estimate(leaves(HEIGHT, WIDTH, 1), idle_prior(), options, "holes");
}

TEST(of_a_blur_that_varies)
{
    pel_options options = options_of("blur-grid 12x2 calls 2");
    options.problem.blur = (pel_blur){PEL_BLUR_KERNEL, .kernel = flat_image(18, 108, 1, 1)};
    check_estimate(leaves(HEIGHT, WIDTH, 3), idle_prior(), options, "a grid");
    options.problem.only = leaves(HEIGHT, WIDTH, 1);
    check_estimate(leaves(HEIGHT, WIDTH, 1), NULL, options, "simulating a grid within a mask");
    options.problem.blur_grid = (pel_grid){0};
    options.problem.blur = (pel_blur){PEL_BLUR_DISK, .size = 4};
    check_estimate(leaves(HEIGHT, WIDTH, 1), idle_prior(), options, "a mask");
}

TEST(of_a_network_with_bounds_or_a_gradient)
{
    restored(leaves(8, 8, 3), options_of("noise 0.002")); /* Packs the weights for faint noise. */
    pel_options options = options_of("noise 0.05");
    options.extras.bounds = true;
    check_estimate(leaves(HEIGHT, WIDTH, 3), builtin_prior(), options, "bounds");
    check_settings(3, builtin_prior(), "scale 2 noise 0.05 method dps calls 2");
}

/* A byte for each pixel, after the bytes that `context` points to. */
static double a_byte_each(const void *context, size_t height, size_t width)
{
    return *(const double *)context + (double)height * (double)width;
}

TEST(the_size_that_is_offered_fits_and_is_nearly_the_largest)
{
    double fixed = 0;
    const pel_demand demand = {30 * 1000 * 1000, 40 * 1000 * 1000, a_byte_each, &fixed, "a crop"};
    pel_error error;
    assert_int_equal(pel_memory_check(&demand, &error), PEL_ERR_MEMORY);
    char *rest = strstr(error.message, "a crop of ");
    assert_non_null(rest);
    const double width = (double)strtoul(rest + strlen("a crop of "), &rest, 10),
                 height = (double)strtoul(rest + 1, NULL, 10);
    assert_near(width / height, 4. / 3, 1e-3);
    assert_near(width * height / pel_memory_available(), 0.95, 0.04);

    fixed = 1e15;
    assert_int_equal(pel_memory_check(&demand, &error), PEL_ERR_MEMORY);
    const char *least = strstr(error.message, "any size needs ");
    assert_non_null(least);
    assert_near(strtod(least + strlen("any size needs "), NULL) * 1e9 / fixed, 1.05, 0.05);
}

/* tests/restore/groups has the files of three systems, as Linux shows them. */
TEST(the_limit_of_a_control_group_is_found_at_any_level)
{
    assert_near(pel_control_group_limit(TESTS_FOLDER "/restore/groups/docker"), 1e9, 0);
    assert_near(pel_control_group_limit(TESTS_FOLDER "/restore/groups/systemd"), 2e9, 0);
    assert_near(pel_control_group_limit(TESTS_FOLDER "/restore/groups/slurm-v1"), 3e9, 0);
    assert_true(isinf(pel_control_group_limit(TESTS_FOLDER "/restore/groups/none")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(of_a_simulation),
        cmocka_unit_test(of_a_picture_in_parts),
        cmocka_unit_test(of_a_volume),
        cmocka_unit_test(of_a_restoration),
        cmocka_unit_test(of_lamps_and_holes),
        cmocka_unit_test(of_a_blur_that_varies),
        cmocka_unit_test(of_a_network_with_bounds_or_a_gradient),
        cmocka_unit_test(the_size_that_is_offered_fits_and_is_nearly_the_largest),
        cmocka_unit_test(the_limit_of_a_control_group_is_found_at_any_level),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
