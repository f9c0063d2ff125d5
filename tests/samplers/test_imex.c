#include "base/vec.h"
#include "operators/operators.h"
#include "priors/mixture.h"
#include "samplers/imex.h"
#include "support/check.h"

static void add_sines(pel_vec v, double scale, __attribute__((unused)) uint64_t seed, uint64_t draw)
{
    for (size_t i = 0; i < pel_vec_size(v); i++)
        v.data[i] += (float)(scale * sin((double)(1 + 7 * draw + 3 * i)));
}

static pel_vec given(pel_run *run, const float *values, pel_shape shape)
{
    return pel_vec_on_device(pel_vec_wrap(run, values, shape));
}

/* Three unknowns, two measurements and a prior with two modes. */
static pel_posterior small_problem(pel_run *run, double sigma)
{
    static const float matrix[] = {0.5F, 0.3F, 0.2F, 0, -0.4F, 0.6F}, y[] = {0.2F, -0.1F};
    static const float means[] = {0.5F, 0, -0.5F, -0.5F, 0.25F, 0.5F};
    const pel_linop *a =
        pel_matrix(run, (pel_shape){1, 1, 1, 3}, pel_vec_wrap(run, matrix, (pel_shape){1, 1, 2, 3}));
    return (pel_posterior){.run = run,
                           .prior = pel_mixture_prior(given(run, means, (pel_shape){2, 1, 1, 3}), 0.04),
                           .solver = pel_solver_begin(a, given(run, y, a->range), sigma),
                           .tuning = &pel_tunings[PEL_TASK_OTHER]};
}

/* Computed in double from the paper's matrix form, with sines in place of the random numbers. */
TEST(known_answers)
{
    static const struct {
        double sigma, zeta, tau_c;
        bool direct;
        size_t correctors[5];
        double want[3];
    } cases[] = {
        {0.05, 0.1, 6, false, {0}, {0.53580968, -0.08361953, -0.27956604}},
        {0.05, 0.1, 6, false, {0, 0, 1, 2, 0}, {0.50607609, -0.04731163, -0.27878822}},
        {0.05, 4, 6, false, {0}, {0.38853079, 0.08105571, -0.17584768}},
        {0.05, 4, 6, true, {0}, {0.48189786, -0.01657339, -0.20822482}},
        {0.05, 0.1, INFINITY, false, {0}, {0.53600891, -0.08384724, -0.27971795}},
        {0.05, 0.1, 0, false, {0}, {0.52973886, -0.07747543, -0.28279456}},
        {0, 256, 24, false, {0}, {0.38980659, 0.08086207, -0.16981575}},
    };
    pel_backend sines = pel_cpu_backend;
    sines.add_noise = add_sines;
    for (size_t i = 0; i < PEL_COUNT(cases); i++) {
        pel_run run = pel_run_begin(1);
        run.backend = &sines;
        pel_posterior p = small_problem(&run, cases[i].sigma);
        pel_imex imex = {pel_imex_levels(&run, 5, 8, 0.05), 5, cases[i].zeta, cases[i].tau_c,
                         cases[i].direct};
        for (size_t k = 0; k < imex.count; k++) {
            imex.levels[k].correctors = cases[i].correctors[k];
            imex.levels[k].eta = 3e-4;
        }
        const pel_vec z = pel_vec_new(&run, p.solver.a->domain), x = pel_vec_like(z);
        pel_vec_noise(z, hypot(1, 8));
        pel_imex_descend(x, z, &p, &imex);
        for (size_t j = 0; j < 3; j++)
            assert_near(x.data[j], cases[i].want[j], 2e-5);
        assert_int_equal(p.calls, p.planned_calls);
        assert_run_succeeded(&run);
    }
}

static const pel_sampling defaults = {.correctors = -1, .zeta = PEL_AUTO, .tau_c = PEL_AUTO, .eta = PEL_AUTO};

TEST(published_setting_puts_20_correctors_where_the_target_changes)
{
    pel_run run = pel_run_begin(1);
    pel_posterior p = small_problem(&run, 0.05);
    const pel_imex imex = pel_imex_plan(&p, &defaults);
    assert_int_equal(imex.count, 80);
    assert_near(log(imex.levels[0].tau / imex.levels[1].tau), 0.122329, 1e-6);
    size_t total = 0;
    for (size_t k = 0; k < imex.count; k++) {
        total += imex.levels[k].correctors;
        assert_in_range(imex.levels[k].correctors, 0,
                        0.2 < imex.levels[k].tau && imex.levels[k].tau < 1.34 ? 3 : 0);
    }
    assert_int_equal(total, 20);

    pel_imex_sample(pel_vec_new(&run, p.solver.a->domain), &p, &defaults);
    assert_int_equal(p.calls, 100);
    assert_run_succeeded(&run);
}

TEST(correctors_keep_to_stable_levels_without_noise)
{
    pel_run run = pel_run_begin(1);
    pel_posterior p = small_problem(&run, 0);
    const pel_imex imex = pel_imex_plan(&p, &defaults);
    for (size_t k = 0; k < imex.count; k++)
        assert_true(imex.levels[k].correctors == 0 || 3e-4 <= pow(imex.levels[k].tau, 2));

    pel_sampling unstable = defaults;
    unstable.eta = 1e6;
    pel_imex_plan(&p, &unstable);
    assert_int_equal(pel_run_end(&run, NULL), PEL_ERR_ARGUMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_answers),
        cmocka_unit_test(published_setting_puts_20_correctors_where_the_target_changes),
        cmocka_unit_test(correctors_keep_to_stable_levels_without_noise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
