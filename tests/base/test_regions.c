#include "base/regions.h"
#include "support/check.h"

static bool holds(pel_rect r, size_t y, size_t x)
{
    return r.y <= y && y < r.y + r.height && r.x <= x && x < r.x + r.width;
}

/* How many cores hold each pixel. It checks the halos on the way. */
static pel_vec count_cores(pel_run *run, pel_shape picture, pel_regions regions, size_t halo)
{
    const pel_vec counts = pel_vec_host(run, picture);
    pel_vec_fill(counts, 0);
    for (const pel_region *r = regions.at; r < regions.at + regions.count; r++) {
        const pel_rect c = r->core;
        assert_true(holds(r->window, c.y - pel_min(c.y, halo), c.x - pel_min(c.x, halo)));
        assert_true(holds(r->window, pel_min(c.y + c.height + halo, picture.h) - 1,
                          pel_min(c.x + c.width + halo, picture.w) - 1));
        assert_true(r->window.y + r->window.height <= picture.h &&
                    r->window.x + r->window.width <= picture.w);
        for (size_t i = 0; i < c.width * c.height; i++)
            counts.data[(c.y + i / c.width) * picture.w + c.x + i % c.width]++;
    }
    return counts;
}

TEST(a_covering_holds_each_pixel_once_and_puts_the_picture_together_again)
{
    pel_run run = pel_run_begin(1);
    for (size_t trial = 0; trial < 40; trial++) {
        const pel_shape shape = {1, 1, 1 + trial * 37 % 211, 1 + trial * 101 % 307};
        const size_t halo = 1 + trial % 5, pixels = 500 + 300 * trial;
        const pel_regions regions = pel_regions_covering(&run, shape, halo, pixels);
        const pel_vec counts = count_cores(&run, shape, regions, halo), picture = random_vec(&run, shape);
        const pel_rect largest = pel_largest_window(shape, halo, pixels);
        for (size_t i = 0; i < pel_vec_size(counts); i++)
            assert_near(counts.data[i], 1, 0);
        for (const pel_region *r = regions.at; r < regions.at + regions.count; r++) {
            assert_true(r->window.width <= largest.width && r->window.height <= largest.height);
            pel_region_put(counts, pel_vec_part(picture, r->window), *r);
        }
        assert_near(vec_error(counts, picture), 0, 0);
        pel_run_release(&run, NULL);
    }
    assert_run_succeeded(&run);
}

TEST(regions_hold_all_that_is_near_a_mark_and_little_else)
{
    enum { H = 700, W = 900, REACH = 5, HALO = 9 };
    pel_run run = pel_run_begin(1);
    for (size_t count = 0; count < 12; count++) {
        const pel_vec marks = pel_vec_host(&run, (pel_shape){1, 1, H, W});
        pel_vec_fill(marks, 0);
        for (size_t i = 0; i < count; i++)
            marks.data[(i * 263 + count * 89) % H * W + (i * i * 331 + count) % W] = 1;
        const pel_vec counts = count_cores(&run, marks.shape, pel_regions_around(marks, REACH, HALO), HALO);
        for (size_t i = 0; i < H * W; i++) {
            assert_true(counts.data[i] <= 1);
            const size_t y = i / W, x = i % W;
            if (marks.data[i] > 0) {
                assert_true(counts.data[(y - pel_min(y, REACH)) * W + x - pel_min(x, REACH)] == 1);
                assert_true(counts.data[pel_min(y + REACH, H - 1) * W + pel_min(x + REACH, W - 1)] == 1);
            }
        }
        assert_at_most(pel_vec_mean(counts), 0.01 * (double)count);
        pel_run_release(&run, NULL);
    }
    assert_run_succeeded(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_covering_holds_each_pixel_once_and_puts_the_picture_together_again),
        cmocka_unit_test(regions_hold_all_that_is_near_a_mark_and_little_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
