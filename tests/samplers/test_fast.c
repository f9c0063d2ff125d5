#include "samplers/fast.h"
#include "samplers/modes.h"
#include "samplers/schedule.h"
#include "support/check.h"

#define STEP(log_tau, log_omega, keep, momentum, noise)                                            \
    "{\"log_tau\":[" #log_tau ",0,0],\"log_omega\":[" #log_omega ",0,0],\"keep\":[" #keep ",0,0]," \
    "\"momentum\":[" #momentum ",0,0],\"noise\":[" #noise ",0,0]}"
#define FIRST STEP(-1, 0, 0, 0, 0)
#define THREE_STEPS "[" FIRST "," STEP(-2, -1, -0.3, 0.4, 0) "," STEP(-3, -4, 0.2, -0.1, 0) "]"

static const char *const schedules =
    "{\"blur\":[" THREE_STEPS ",[" FIRST "]],\"mask\":[[" STEP(-1, 0, 0, 0, 0.5) "]]}";

static pel_vec sample(pel_posterior *p, const char *schedule, long calls)
{
    ((pel_prior *)p->prior)->schedule = schedule; /* Each problem has a prior of its own. */
    const pel_vec x = pel_vec_like(p->solver.y);
    pel_fast_sample(x, p, &(pel_sampling){.calls = calls});
    return x;
}

static double pull(const modes *m, size_t i, double r, double omega)
{
    return r + omega * m->s[i] * (m->y[i] - m->s[i] * r) / (m->sigma * m->sigma + omega * m->s[i] * m->s[i]);
}

static double shrinkage(const modes *m, double tau)
{
    return m->variance / (m->variance + tau * tau);
}

TEST(steps_follow_their_equation)
{
    static const double steps[][4] = {{-1, 0, 0, 0}, {-2, -1, -0.3, 0.4}, {-3, -4, 0.2, -0.1}};
    const modes *m = &four_modes;
    pel_run run = pel_run_begin(1);
    pel_posterior p = modes_problem(&run, m, 1);
    const pel_vec got = sample(&p, schedules, 0);
    for (size_t i = 0; i < MODES; i++) {
        double x = pull(m, i, m->y[i], 0.3), previous = x, z = x;
        for (size_t k = 0; k < PEL_COUNT(steps); k++) {
            z = pull(m, i, x + steps[k][2] * (z - x) + steps[k][3] * (x - previous), exp(steps[k][1]));
            previous = x;
            x = m->mean + shrinkage(m, exp(steps[k][0])) * (z - m->mean);
        }
        assert_near(got.data[i], x, 1e-6);
    }
    assert_run_succeeded(&run);
}

TEST(a_masks_noise_survives_only_where_nothing_is_measured)
{
    const modes *m = &four_modes;
    pel_run run = pel_run_begin(1);
    pel_posterior p = modes_problem(&run, m, 20000);
    p.tuning = &pel_tunings[PEL_TASK_INPAINT];
    const pel_vec x = sample(&p, schedules, 0);
    for (size_t i = 0; i < MODES; i++) {
        const pel_vec row = pel_vec_wrap(&run, x.data + i * x.shape.w, (pel_shape){1, 1, 1, x.shape.w});
        PEL_MAP(row, AFFINE, .a = row, .p = 1, .q = -pel_vec_mean(row));
        const double unseen = pull(m, i, 1, 1) - pull(m, i, 0, 1);
        const double want = 0.5 * exp(-1) * unseen * shrinkage(m, exp(-1));
        assert_near(pel_vec_norm(row) / sqrt((double)x.shape.w) / want, 1, 0.03);
    }
    assert_run_succeeded(&run);
}

static void halve(__attribute__((unused)) const pel_prior *prior, pel_vec x, pel_vec z,
                  __attribute__((unused)) double tau, __attribute__((unused)) pel_request request)
{
    pel_vec_scale(x, 0.5, z);
}

/* The modes' operator on a random picture, with a prior that treats all pixels alike. */
static pel_posterior pointwise_problem(pel_run *run)
{
    static const pel_prior_ops ops = {.denoise = halve};
    pel_posterior p = modes_problem(run, &four_modes, 7);
    pel_prior *prior = pel_run_alloc(run, 1, sizeof *prior);
    *prior = (pel_prior){&ops, run->backend, .tau_min = 0.002, .tau_max = 160};
    p.prior = prior;
    pel_vec_noise(p.solver.y, 1);
    pel_solver_reload(&p.solver);
    return p;
}

TEST(further_passes_undo_their_mirrors_and_shifts)
{
    pel_run run = pel_run_begin(1);
    pel_posterior p = pointwise_problem(&run);
    const pel_vec once = sample(&p, schedules, 3);
    assert_at_most(vec_error(sample(&p, schedules, 3 * 34L), once), 1e-6);
    assert_run_succeeded(&run);
}

TEST(makes_exactly_the_calls_asked_for)
{
    pel_run run = pel_run_begin(1);
    for (long calls = 0; calls <= 45; calls++) {
        pel_posterior fitted = pointwise_problem(&run), general = pointwise_problem(&run);
        sample(&fitted, schedules, calls);
        sample(&general, NULL, calls);
        assert_int_equal(fitted.calls, calls ? calls : 3);
        assert_int_equal(general.calls, calls ? calls : 20);
        assert_true(fitted.planned_calls == fitted.calls && general.planned_calls == general.calls);
    }
    assert_run_succeeded(&run);
}

static double distance_from_posterior_mean(long calls)
{
    pel_run run = pel_run_begin(1);
    pel_posterior p = modes_problem(&run, &four_modes, 2000);
    const pel_vec x = sample(&p, NULL, calls);
    double sum = 0;
    for (size_t i = 0; i < 2 * x.shape.w; i++) /* The two well measured modes. */
        sum += pow(x.data[i] - modes_posterior(&four_modes, i / x.shape.w).mean, 2);
    assert_run_succeeded(&run);
    return sqrt(sum / 2 / (double)x.shape.w);
}

TEST(without_a_schedule_it_nears_the_posterior_mean)
{
    const double usual = distance_from_posterior_mean(0);
    assert_at_most(usual, sqrt(modes_posterior(&four_modes, 1).variance));
    assert_at_most(distance_from_posterior_mean(80), usual);
}

TEST(coefficients_follow_noise_and_strength_within_the_fitted_range)
{
    const char *text = "{\"blur\":[[{\"log_tau\":[0,2,0],\"log_omega\":[0,0,2],\"keep\":[1,0,0],"
                       "\"momentum\":[2,0,0],\"noise\":[3,0,0]}]]}";
    pel_run run = pel_run_begin(1);
    const pel_schedule_step usual =
        pel_schedule_read(&run, text, (pel_difficulty){false, 0.1, 0.06}, 0).steps[0];
    assert_near(usual.tau, 0.1 / 0.05, 1e-12);
    assert_near(usual.omega, 0.06 / 0.02, 1e-12);
    assert_true(usual.keep == 1 && usual.momentum == 2 && usual.noise == 3);
    const pel_schedule_step extreme =
        pel_schedule_read(&run, text, (pel_difficulty){false, 0, 50}, 0).steps[0];
    assert_near(extreme.tau, 0.002 / 0.05, 1e-12);
    assert_near(extreme.omega, 1 / 0.02, 1e-12);
    assert_run_succeeded(&run);
}

TEST(a_damaged_schedule_is_refused)
{
    static const char *const damaged[] = {
        "",
        "[]",
        "{\"mask\":[[" FIRST "]]}",
        "{\"blur\":[[]]}",
        "{\"blur\":[[7]]}",
        "{\"blur\":[[{\"log_tau\":[0,0,0]}]]}",
        "{\"blur\":[[" STEP(-1, 0, null, 0, 0) "]]}",
        "{\"blur\":[[" STEP(-1, 1000, 0, 0, 0) "]]}",
        "{\"blur\":[[" FIRST "]",
    };
    for (size_t i = 0; i < PEL_COUNT(damaged); i++) {
        pel_run run = pel_run_begin(1);
        pel_posterior p = pointwise_problem(&run);
        sample(&p, damaged[i], 0);
        assert_int_equal(p.calls, 0);
        assert_int_equal(pel_run_end(&run, NULL), PEL_ERR_FORMAT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_follow_their_equation),
        cmocka_unit_test(a_masks_noise_survives_only_where_nothing_is_measured),
        cmocka_unit_test(further_passes_undo_their_mirrors_and_shifts),
        cmocka_unit_test(makes_exactly_the_calls_asked_for),
        cmocka_unit_test(without_a_schedule_it_nears_the_posterior_mean),
        cmocka_unit_test(coefficients_follow_noise_and_strength_within_the_fitted_range),
        cmocka_unit_test(a_damaged_schedule_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
