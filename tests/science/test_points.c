/* What a measurement keeps, and what is not made of it. */
#include "science/sky.h"
#include "support/check.h"

enum { SIDE = 128, ACROSS = 5, STARS = ACROSS * ACROSS, SPACING = 21 };
static const double SKY = 100, BLUR = 1.5;

/* The flux at which a matched filter has this signal-to-noise ratio on the sky. */
static double flux_for(double ratio)
{
    return ratio * sqrt(SKY * 4 * M_PI) * BLUR;
}

static pel_image star_field(double flux)
{
    const pel_image sky = flat_image(SIDE, SIDE, 1, (float)SKY);
    for (size_t i = 0; i < STARS; i++)
        add_star(sky, star_on_grid(i, ACROSS, SPACING, flux), BLUR, BLUR);
    add_noise(sky, 1, 0);
    return sky;
}

/* The flux above the sky, and its centroid, within `reach` of a star. */
static star measure(pel_image x, star s, size_t reach)
{
    star seen = {0};
    for (size_t row = (size_t)lround(s.row) - reach; row <= (size_t)lround(s.row) + reach; row++)
        for (size_t column = (size_t)lround(s.column) - reach; column <= (size_t)lround(s.column) + reach;
             column++) {
            const double light = x.data[row * x.width + column] - SKY;
            seen = (star){seen.row + light * (double)row, seen.column + light * (double)column,
                          seen.flux + light};
        }
    return (star){seen.row / seen.flux, seen.column / seen.flux, seen.flux};
}

static float lowest(pel_image x)
{
    float least = INFINITY;
    for (size_t i = 0; i < values_in(x); i++)
        least = fminf(least, x.data[i]);
    return least;
}

TEST(stars_keep_their_flux_and_their_place_and_have_no_rings)
{
    static const double ratios[] = {8, 20, 3000}, tolerances[] = {0.1, 0.05, 0.01};
    for (size_t k = 0; k < PEL_COUNT(ratios); k++) {
        const double flux = flux_for(ratios[k]);
        const pel_image x =
            restored(star_field(flux), options_of("blur gaussian:1.5 gain 1 offset 0"))->image;
        double kept = 0, squares = 0;
        for (size_t i = 0; i < STARS; i++) {
            const star s = star_on_grid(i, ACROSS, SPACING, flux), seen = measure(x, s, 2);
            kept += seen.flux / flux / STARS;
            squares += (pow(seen.row - s.row, 2) + pow(seen.column - s.column, 2)) / (2 * STARS);
        }
        assert_near(kept, 1, tolerances[k]);
        /* The Cramer-Rao bound on the sky alone is sqrt(2) blur / ratio. */
        assert_at_most(sqrt(squares), 1.5 * M_SQRT2 * BLUR / ratios[k] + 0.01);
        assert_at_most(SKY - lowest(x), 2 * sqrt(SKY));
    }
}

TEST(a_saturated_star_gets_its_flux_from_its_wings)
{
    const double flux = 4e5;
    const pel_image y = star_field(flux);
    for (size_t i = 0; i < values_in(y); i++)
        y.data[i] = fminf(y.data[i], 10000); /* A third of the peak. */
    const pel_image x = restored(y, options_of("blur gaussian:1.5"))->image;
    for (size_t i = 0; i < STARS; i++)
        assert_near(measure(x, star_on_grid(i, ACROSS, SPACING, flux), 2).flux / flux, 1, 0.1);
    assert_at_most(SKY - lowest(x), 2 * sqrt(SKY));
}

TEST(noise_and_filaments_have_no_points)
{
    const pel_image white = flat_image(SIDE, SIDE, 1, (float)SKY),
                    threads = flat_image(SIDE, SIDE, 1, (float)SKY);
    add_noise(white, 1, 0);
    for (size_t line = 0; line < 4; line++)
        for (size_t i = 0; i < SIDE; i++)
            add_star(threads, (star){(double)i, 15 + 25 * (double)line + 0.2 * (double)i, 40 << line}, BLUR,
                     BLUR);
    add_noise(threads, 1, 0);
    const pel_image pictures[] = {white, degraded(white, options_of("blur gaussian:1")), threads};
    for (size_t k = 0; k < PEL_COUNT(pictures); k++)
        assert_null(strstr(assessed(pictures[k], options_of("blur gaussian:1.5"))->notes, "point sources"));
    assert_non_null(
        strstr(assessed(star_field(1e4), options_of("blur gaussian:1.5"))->notes, "25 point sources"));
}

TEST(a_sky_below_zero_stays_there)
{
    const pel_image y = flat_image(SIDE, SIDE, 1, 50);
    add_star(y, (star){32, 32, 1e6}, 15, 15);
    add_noise(y, 1, 0);
    const pel_image x = restored(scaled(y, 1, -100, PEL_DEPTH_FLOAT), options_of("gain 1"))->image;
    double corner = 0;
    for (size_t i = 0; i < 1024; i++)
        corner += x.data[(96 + i / 32) * SIDE + 96 + i % 32] / 1024;
    assert_near(corner, -50, 1);
}

TEST(only_what_no_optics_can_make_is_a_hot_pixel)
{
    /* A disk blurred by a disk is a cone. */
    const pel_image dot = flat_image(SIDE, SIDE, 1, 0);
    dot.data[64 * SIDE + 64] = 40;
    const pel_image cone =
        degraded(degraded(dot, options_of("blur disk:4 range 0,1")), options_of("blur disk:4 range 0,1"));
    assert_null(
        strstr(assessed(cone, options_of("blur disk:4 noise 0.0005 range 0,1"))->notes, "hot or dead"));

    const pel_image dark =
        degraded(flat_image(SIDE, SIDE, 1, 0.02F), options_of("gain 1 offset 0 range 0,100"));
    assert_null(strstr(assessed(dark, options_of("blur gaussian:1.5 gain 1"))->notes, "hot or dead"));
    dark.data[64 * SIDE + 64] = 200;
    assert_non_null(strstr(assessed(dark, options_of("blur gaussian:1.5 gain 1"))->notes, "repaired 1 hot"));
}

TEST(few_photons_show_their_gain)
{
    const pel_image flat = flat_image(2 * SIDE, SIDE, 1, 106), ramp = flat_image(SIDE, SIDE, 1, 0);
    for (size_t i = 0; i < values_in(ramp); i++)
        ramp.data[i] = 100 + 20 * powf((float)(i % SIDE) / SIDE, 3);
    const pel_image scenes[] = {flat, ramp};
    for (size_t k = 0; k < PEL_COUNT(scenes); k++) {
        const pel_image y = degraded(scenes[k], options_of("gain 3 offset 100"));
        const pel_photons found = assessed(y, pel_default_options())->problem.photons;
        assert_near(found.gain, 3, 0.3);
        assert_near(found.offset, 100, 0.7);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stars_keep_their_flux_and_their_place_and_have_no_rings),
        cmocka_unit_test(a_saturated_star_gets_its_flux_from_its_wings),
        cmocka_unit_test(noise_and_filaments_have_no_points),
        cmocka_unit_test(a_sky_below_zero_stays_there),
        cmocka_unit_test(only_what_no_optics_can_make_is_a_hot_pixel),
        cmocka_unit_test(few_photons_show_their_gain),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
