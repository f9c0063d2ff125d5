/* A picture that is restored in parts gives what a crop across their seam gives, which is solved whole. */
#include "restore/scenes.h"
#include "support/check.h"

enum { HEIGHT = 200, WIDTH = 10560, CROP = 640, INSET = 160 };

typedef struct progress_log {
    size_t calls, total;
    bool previewed;
} progress_log;

static int log_progress(void *context, const pel_progress *progress)
{
    progress_log *log = context;
    assert_true(progress->calls >= log->calls && progress->calls <= progress->total_calls);
    *log = (progress_log){progress->calls, progress->total_calls, log->previewed || progress->estimate};
    return 0;
}

/* The root mean square, over the middle of a crop that starts at `left`. NaN must meet NaN. */
static double difference(pel_image whole, pel_image crop, size_t left)
{
    const size_t inset = crop.width * INSET / CROP, n = crop.channels;
    double squares = 0, count = 0;
    for (size_t y = 0; y < crop.height; y++) {
        for (size_t i = inset * n; i < (crop.width - inset) * n; i++, count++) {
            const float a = whole.data[(y * whole.width + left) * n + i],
                        b = crop.data[y * crop.width * n + i];
            squares += isnan(a) && isnan(b) ? 0 : pow(a - b, 2);
        }
    }
    return sqrt(squares / count);
}

/* A tile of leaves, repeated. */
static pel_image long_picture(size_t height, size_t width)
{
    const pel_image tile = leaves(height, 333, 1), all = flat_image(height, width, 1, 0);
    for (size_t i = 0; i < height * width; i++)
        all.data[i] = tile.data[i / width * tile.width + i % width % tile.width];
    return all;
}

static void compare_with_a_crop(const char *settings, size_t scale)
{
    pel_options options = options_of(settings);
    const size_t height = HEIGHT / scale, width = WIDTH / scale, left = (WIDTH - CROP) / 2;
    options.problem.scale = scale;
    const pel_image y = degraded(long_picture(HEIGHT, WIDTH), options);
    for (size_t i = 0; i < 6 && scale == 1; i++)
        y.data[50 * width + width / 2 - 3 + i] = NAN;

    progress_log log = {0};
    options.extras.residual = true;
    options.progress = log_progress;
    options.progress_context = &log;
    const pel_result *whole = restored_with(linear_prior(), y, options);
    assert_false(log.previewed); /* So it was cut. */
    assert_int_equal(log.calls, log.total);
    assert_int_equal(whole->calls, log.total);
    assert_int_equal(whole->image.width, WIDTH);
    assert_int_equal(whole->problem.crop.width, 0);

    options.progress = NULL;
    options.problem.crop = (pel_rect){left / scale, 0, CROP / scale, height};
    const pel_result *crop = restored_with(linear_prior(), y, options);
    assert_at_most(difference(whole->image, crop->image, left), 2e-3);
    assert_at_most(difference(whole->residual, crop->residual, left / scale), 2e-3);
}

TEST(deblurring)
{
    compare_with_a_crop("blur disk:3 noise 0.02 light stored range 0,1 calls 2", 1);
}

TEST(enlarging)
{
    compare_with_a_crop("noise 0.02 range 0,1 calls 2", 2);
}

TEST(only_a_large_enlargement_takes_fewer_calls)
{
    const pel_options options = options_of("scale 4 noise 0.02");
    assert_int_equal(restored_with(linear_prior(), long_picture(50, 1300), options)->calls, 4);
    assert_int_equal(restored_with(linear_prior(), long_picture(50, 100), options)->calls, 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(deblurring), cmocka_unit_test(enlarging),
                                       cmocka_unit_test(only_a_large_enlargement_takes_fewer_calls)};
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
