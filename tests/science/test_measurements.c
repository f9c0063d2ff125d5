/* Separate channels, Richardson-Lucy and a stated variance. */
#include "restore/scenes.h"
#include "support/check.h"

enum { SIDE = 64, AREA = SIDE * SIDE };

static pel_image channel(pel_image image, size_t c)
{
    const pel_image one = flat_image(image.height, image.width, 1, 0);
    for (size_t i = 0; i < image.height * image.width; i++)
        one.data[i] = image.data[i * image.channels + c];
    return one;
}

static pel_image stacked(const pel_image *planes, size_t count)
{
    const pel_image all = flat_image(SIDE, SIDE, count, 0);
    for (size_t i = 0; i < AREA * count; i++)
        all.data[i] = planes[i % count].data[i / count];
    return all;
}

static pel_image transposed(pel_image image)
{
    const pel_image turned = flat_image(SIDE, SIDE, 1, 0);
    for (size_t i = 0; i < AREA; i++)
        turned.data[i] = image.data[i % SIDE * SIDE + i / SIDE];
    return turned;
}

static void assert_same(pel_image got, pel_image want)
{
    assert_int_equal(values_in(got), values_in(want));
    assert_memory_equal(got.data, want.data, values_in(want) * sizeof(float));
}

TEST(unrelated_channels_come_out_as_they_would_alone)
{
    const pel_image x = leaves(SIDE, SIDE, 1), empty = flat_image(SIDE, SIDE, 1, 0.25F);
    const pel_image planes[] = {degraded(x, options_of("blur gaussian:1 noise 0.01")), empty,
                                degraded(transposed(x), options_of("blur gaussian:1 noise 0.06 seed 1"))};
    pel_options options = options_of("blur gaussian:1");
    options.extras.residual = true;
    const pel_result *all = restored(stacked(planes, 3), options);
    const pel_result *first = restored(planes[0], options);
    options.sampling.seed = 2;
    const pel_result *last = restored(planes[2], options);

    assert_int_equal(all->problem.channels, PEL_CHANNELS_SEPARATE);
    assert_same(channel(all->image, 0), first->image);
    assert_same(channel(all->image, 1), empty);
    assert_same(channel(all->image, 2), last->image);
    assert_same(channel(all->residual, 1), flat_image(SIDE, SIDE, 1, 0));
    assert_same(channel(all->residual, 2), last->residual);
    assert_same(all->kernel, first->kernel);
    assert_int_equal(all->calls, first->calls + last->calls);
}

TEST(colours_stay_together_unless_the_file_or_the_caller_says_otherwise)
{
    const pel_image y = degraded(leaves(SIDE, SIDE, 3), options_of("blur gaussian:2 noise 0.05"));
    pel_options options = pel_default_options();
    assert_int_not_equal(assessed(y, options)->problem.channels, PEL_CHANNELS_SEPARATE);
    assert_int_equal(assessed(y, options_of("channels separate"))->problem.channels, PEL_CHANNELS_SEPARATE);
    options.problem.file.measurement = true;
    assert_int_equal(assessed(y, options)->problem.channels, PEL_CHANNELS_SEPARATE);
    options.problem.channels = PEL_CHANNELS_RGB;
    assert_int_equal(assessed(y, options)->problem.channels, PEL_CHANNELS_RGB);
    assert_refused(channel(y, 0), options, PEL_ERR_SHAPE, "rgb takes 3 channels");
}

TEST(separate_channels_keep_their_kernels_and_their_opacity)
{
    const pel_image x = leaves(SIDE, SIDE, 1);
    pel_image y = stacked((const pel_image[]){x, transposed(x), x}, 3);
    y.alpha = true;
    pel_options options = options_of("noise 0.01 channels separate");
    float taps[] = {1, 0, 2, 1, 1, 0};
    options.problem.blur = (pel_blur){PEL_BLUR_KERNEL, .kernel = {taps, 1, 3, .channels = 2}};
    const pel_result *r = assessed(y, options);
    assert_true(r->image.alpha);
    assert_same(channel(r->image, 2), x);
    assert_at_most(relative_error(r->kernel.data, (const float[]){0.25F, 0, 0.5F, 1, 0.25F, 0}, 6), 1e-6);
}

TEST(a_frame_takes_the_range_and_the_noise_of_its_reference)
{
    const pel_image x = leaves(SIDE, SIDE, 1);
    const pel_image first = scaled(degraded(x, options_of("noise 0.02")), 900, 50, PEL_DEPTH_FLOAT);
    const pel_image later = scaled(degraded(x, options_of("noise 0.05 seed 1")), 500, 50, PEL_DEPTH_FLOAT);
    pel_options options = pel_default_options();
    const pel_problem own = assessed(first, options)->problem, alone = assessed(later, options)->problem;
    options.problem.reference = first;
    const pel_problem shared = assessed(later, options)->problem;
    assert_true(alone.white < 0.7 * own.white && alone.noise > 1.5 * own.noise);
    assert_near(shared.black, own.black, 0);
    assert_near(shared.white, own.white, 0);
    assert_near(shared.noise, own.noise, 0);
    options.problem.reference = flat_image(SIDE, 3, 1, 0);
    assert_refused(later, options, PEL_ERR_SHAPE, "the image's size");
}

/* A periodic blur along rows by (0.2, 0.5, 0.3), or its adjoint. */
static void blur_rows(double *out, const double *in, bool adjoint)
{
    for (size_t i = 0; i < AREA; i++) {
        const size_t row = i / SIDE * SIDE, left = row + (i + SIDE - 1) % SIDE, right = row + (i + 1) % SIDE;
        out[i] = 0.5 * in[i] + 0.2 * in[adjoint ? left : right] + 0.3 * in[adjoint ? right : left];
    }
}

TEST(richardson_lucy_is_the_textbook_iteration)
{
    static double x[AREA], ratio[AREA], update[AREA];
    const pel_image y = scaled(leaves(SIDE, SIDE, 1), 700, 300, PEL_DEPTH_FLOAT);
    for (size_t i = 0; i < AREA; i++)
        x[i] = 1;
    for (int k = 0; k < 7; k++) {
        blur_rows(ratio, x, false);
        for (size_t i = 0; i < AREA; i++)
            ratio[i] = y.data[i] / ratio[i];
        blur_rows(update, ratio, true);
        for (size_t i = 0; i < AREA; i++)
            x[i] *= update[i];
    }

    pel_options options = options_of("method richardson-lucy iterations 7 boundary periodic");
    float taps[] = {0.2F, 0.5F, 0.3F};
    options.problem.blur = (pel_blur){PEL_BLUR_KERNEL, .kernel = {taps, 1, 3, .channels = 1}};
    const pel_result *r = restored(y, options);
    for (size_t i = 0; i < AREA; i++)
        assert_near(r->image.data[i], x[i], 0.01);
    assert_int_equal(r->calls, 0);

    assert_refused(y, options_of("method richardson-lucy"), PEL_ERR_UNSUPPORTED, "needs a blur");
    assert_refused(y, options_of("iterations 5"), PEL_ERR_ARGUMENT, "only the method richardson-lucy");
}

TEST(a_variance_lets_each_part_be_trusted_as_it_deserves)
{
    const pel_image x = leaves(SIDE, SIDE, 1), y = degraded(x, options_of("noise 0.01"));
    const pel_image loud = degraded(x, options_of("noise 0.1")), variance = flat_image(SIDE, SIDE, 1, 1e-4F);
    for (size_t i = AREA / 2; i < AREA; i++) {
        y.data[i] = loud.data[i];
        variance.data[i] = 1e-2F;
    }
    pel_image best = restored(y, options_of("noise 0.01"))->image;
    memcpy(best.data + AREA / 2, restored(y, options_of("noise 0.1"))->image.data + AREA / 2,
           AREA / 2 * sizeof(float));

    pel_options options = pel_default_options();
    options.problem.variance = variance;
    pel_image got = restored(y, options)->image, truth = x;
    got.height = best.height = truth.height = SIDE / 2;
    for (int half = 0; half < 2; half++) {
        assert_at_most(psnr(best, truth) - psnr(got, truth), 1);
        got.data += AREA / 2;
        best.data += AREA / 2;
        truth.data += AREA / 2;
    }
}

TEST(a_variance_that_rises_with_the_value_is_photon_noise)
{
    const pel_image x = scaled(leaves(SIDE, SIDE, 1), 2000, 100, PEL_DEPTH_FLOAT);
    pel_options options = pel_default_options();
    options.problem.variance = scaled(x, 2, -150, PEL_DEPTH_FLOAT);
    options.problem.variance.data[5] = NAN;
    const pel_result *r = assessed(x, options);
    assert_near(r->problem.photons.gain, 2, 0.01);
    assert_near(r->problem.photons.offset, 75, 2);
    assert_non_null(strstr(r->notes, "count as missing"));

    options.problem.noise = 0.1;
    assert_refused(x, options, PEL_ERR_ARGUMENT, "takes the place of noise");
    options.problem.noise = PEL_AUTO;
    options.problem.variance = flat_image(SIDE, 3, 1, 1);
    assert_refused(x, options, PEL_ERR_SHAPE, "the variance is 3x64");
    options.problem.variance = flat_image(SIDE, SIDE, 1, 0);
    assert_refused(x, options, PEL_ERR_ARGUMENT, "no finite value above 0");
}

/* Each pixel is seen by a detector of its own, and every other one is a hundred times as sensitive. */
static int detect(__attribute__((unused)) void *context, float *out, const float *in)
{
    for (size_t i = 0; i < AREA; i++)
        out[i] = in[i] * ((i + i / SIDE) % 2 ? 200 : 2);
    return 0;
}

TEST(an_operator_can_count_photons)
{
    const pel_image x = leaves(SIDE, SIDE, 1);
    pel_options options = options_of("gain 1 offset 50 range 0,1");
    options.problem.custom =
        (pel_operator){detect, detect, .height = SIDE, .width = SIDE, .channels = 1, .count = AREA};
    const pel_image y = degraded(x, options), expected = flat_image(SIDE, SIDE, 1, 0);
    detect(NULL, expected.data, x.data);
    double squares = 0, light = 0;
    for (size_t i = 0; i < AREA; i++) {
        assert_near(y.data[i], roundf(y.data[i]), 0);
        squares += pow(y.data[i] - 50 - expected.data[i], 2);
        light += expected.data[i];
    }
    assert_near(squares / light, 1, 0.1); /* A count's variance is its mean. */

    const pel_result *counted = restored(y, options);
    double flux = 0, true_flux = 0;
    for (size_t i = 0; i < AREA; i++) {
        flux += counted->image.data[i];
        true_flux += x.data[i];
    }
    assert_near(flux / true_flux, 1, 0.01);
    assert_int_equal(counted->verdict, PEL_VERDICT_OK);

    /* With the true variances, nothing is left to learn. */
    options.problem.photons = pel_default_options().problem.photons;
    options.problem.variance = expected;
    const pel_image ideal = restored(scaled(y, 1, -50, PEL_DEPTH_FLOAT), options)->image;
    assert_near(psnr(counted->image, x), psnr(ideal, x), 0.3);
    options.problem.variance = flat_image(1, 7, 1, 1);
    assert_refused(y, options, PEL_ERR_ARGUMENT, "a variance for each of its 4096 values");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unrelated_channels_come_out_as_they_would_alone),
        cmocka_unit_test(colours_stay_together_unless_the_file_or_the_caller_says_otherwise),
        cmocka_unit_test(separate_channels_keep_their_kernels_and_their_opacity),
        cmocka_unit_test(a_frame_takes_the_range_and_the_noise_of_its_reference),
        cmocka_unit_test(richardson_lucy_is_the_textbook_iteration),
        cmocka_unit_test(a_variance_lets_each_part_be_trusted_as_it_deserves),
        cmocka_unit_test(a_variance_that_rises_with_the_value_is_photon_noise),
        cmocka_unit_test(an_operator_can_count_photons),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
