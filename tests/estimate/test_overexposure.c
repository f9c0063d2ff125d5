/* Clipped patches, against the same blurred scene before it was clipped. */
#include "estimate/overexposure.h"
#include "job/kernel.h"
#include "operators/operators.h"
#include "restore/scenes.h"
#include "support/check.h"

static const double SIGMA = 0.01;

/* Its brightest leaves are half as bright again as white. */
static pel_plan blurred_and_overexposed(pel_run *run)
{
    const pel_image x = leaves(96, 96, 1);
    const pel_vec y = pel_vec_clone(pel_vec_wrap(run, x.data, (pel_shape){1, 1, 96, 96}));
    const pel_vec kernel = pel_shaped_kernel(run, &(pel_blur){PEL_BLUR_DISK, .size = 4});
    PEL_MAP(y, AFFINE, .a = y, .p = 3, .q = -1);
    pel_convolve(y, y, kernel, PEL_BOUNDARY_MIRROR);
    pel_vec_add_noise(y, SIGMA);
    return pel_plan_of(y, kernel, SIGMA);
}

static double distance(pel_vec a, pel_vec b)
{
    const pel_vec difference = pel_vec_like(a);
    pel_vec_combine(difference, 1, a, -1, b);
    return pel_vec_norm(difference);
}

TEST(clipped_patches_come_nearer_to_the_truth_and_the_rest_stays)
{
    pel_run run = pel_run_begin(1);
    pel_plan plan = blurred_and_overexposed(&run);
    const pel_vec truth = pel_vec_clone(plan.y), clipped = pel_vec_like(truth);
    PEL_MAP(clipped, CLAMP, .a = truth, .p = -INFINITY, .q = 1);
    pel_vec_copy(plan.y, clipped);
    pel_unclip(&plan);
    assert_at_most(distance(plan.y, truth), 0.6 * distance(clipped, truth));
    for (size_t i = 0; i < pel_vec_size(truth); i++)
        assert_true(clipped.data[i] > 0.98 || plan.y.data[i] == clipped.data[i]);
    assert_run_succeeded(&run);
}

TEST(a_picture_that_goes_past_white_is_left_alone)
{
    pel_run run = pel_run_begin(1);
    pel_plan plan = blurred_and_overexposed(&run);
    const pel_vec before = pel_vec_clone(plan.y);
    pel_unclip(&plan);
    assert_true(distance(plan.y, before) == 0);
    assert_run_succeeded(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clipped_patches_come_nearer_to_the_truth_and_the_rest_stays),
        cmocka_unit_test(a_picture_that_goes_past_white_is_left_alone),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
