#include "operators/operators.h"
#include "restore/scenes.h"
#include "samplers/fast.h"
#include "support/check.h"

enum { SIDE = 48 };

static pel_vec scene_of(pel_run *run)
{
    const pel_vec x = pel_vec_host(run, (pel_shape){1, 1, SIDE, SIDE});
    pel_vec_from_pixels(x, leaves(SIDE, SIDE, 1).data, 1);
    PEL_MAP(x, AFFINE, .a = x, .p = 1.6, .q = -0.8);
    return x;
}

/* A horizontal smear of x, which the plan's own model simulates. */
static pel_plan smeared(pel_vec x, pel_light light, double sigma)
{
    const pel_vec kernel = pel_vec_resized(x, 1, 5);
    pel_vec_fill(kernel, 0.2);
    pel_plan plan = pel_plan_of(x, kernel, sigma);
    plan.boundary = PEL_BOUNDARY_PERIODIC;
    plan.light = light;
    plan.kind = pel_kind_for_light(&plan);
    plan.y = pel_simulate(&plan, pel_vec_clone(x));
    return plan;
}

TEST(the_truth_leaves_only_the_noise)
{
    for (pel_light light = PEL_LIGHT_LINEAR; light <= PEL_LIGHT_STORED; light++) {
        pel_run run = pel_run_begin(1);
        const pel_vec x = scene_of(&run), residual = pel_vec_like(x);
        const pel_plan plan = smeared(x, light, 0.002);
        const pel_likelihood *l = pel_likelihood_of(&run, &plan);
        l->residual(l, residual, x);
        assert_near(pel_vec_norm(residual) / SIDE, 0.002, 1e-4);
        assert_run_succeeded(&run);
    }
}

TEST(the_truth_solves_the_problem_that_is_linearised_about_it)
{
    pel_run run = pel_run_begin(1);
    const pel_vec x = scene_of(&run), predicted = pel_vec_like(x);
    const pel_plan plan = smeared(x, PEL_LIGHT_LINEAR, 0);
    pel_likelihood *l = pel_likelihood_of(&run, &plan);
    pel_solver solver = pel_likelihood_solver(l, true);
    pel_linop_forward(solver.a, predicted, x);
    assert_true(vec_error(solver.y, predicted) > 0.01);
    l->linearise(l, &solver, x);
    assert_at_most(vec_error(solver.y, predicted), 1e-4);
    assert_run_succeeded(&run);
}

TEST(a_plan_is_restored_without_a_job)
{
    pel_run run = pel_run_begin(1);
    const pel_vec truth = scene_of(&run);
    const pel_plan simulated = smeared(truth, PEL_LIGHT_STORED, 0.01),
                   plan = pel_plan_of(simulated.y, simulated.kernel, 0.01);
    pel_posterior p = pel_posterior_of(&run, builtin_prior(), &plan, true);
    assert_int_equal(pel_shape_size(p.solver.a->domain), pel_shape_size(pel_plan_scene(&plan)));
    const pel_vec x = pel_vec_new(&run, p.solver.a->domain);
    pel_fast_sample(x, &p, &(pel_sampling){0});
    assert_at_most(vec_error(pel_likelihood_frame(p.likelihood, x), truth), 0.8 * vec_error(plan.y, truth));
    assert_run_succeeded(&run);
}

TEST(a_matrix_is_simulated_in_its_own_units)
{
    static const float matrix[] = {1, 2, 3, 0, -1, 0.5F};
    const pel_image x = {(float[]){10, 20, 40}, 1, 3, 1};
    pel_options options = pel_default_options();
    options.problem.custom = (pel_operator){.matrix = matrix, .height = 1, .width = 3, .channels = 1};
    assert_int_equal(pel_degrade(&(pel_result){0}, &x, &options, NULL), PEL_ERR_SHAPE);
    options.problem.custom.count = 2;
    const pel_image y = degraded(x, options);
    assert_int_equal(values_in(y), 2);
    assert_near(y.data[0], 170, 1e-3);
    assert_near(y.data[1], 0, 1e-3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_truth_leaves_only_the_noise),
        cmocka_unit_test(the_truth_solves_the_problem_that_is_linearised_about_it),
        cmocka_unit_test(a_plan_is_restored_without_a_job),
        cmocka_unit_test(a_matrix_is_simulated_in_its_own_units),
    };
    return cmocka_run_group_tests(tests, scenes_begin, scenes_end);
}
