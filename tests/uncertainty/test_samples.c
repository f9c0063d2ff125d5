#include "restore/white.h"
#include "samplers/modes.h"
#include "support/check.h"
#include "uncertainty/samples.h"

enum { MOST_DRAWS = 400 };

/* Of a mode's standard deviation and mean, in units of the posterior's standard deviation. */
typedef struct errors {
    double spread, mean;
} errors;

static errors worst_errors(const modes *m)
{
    pel_run run = pel_run_begin(1);
    pel_posterior p = modes_exact_problem(&run, m, MOST_DRAWS);
    const pel_vec estimate = pel_vec_like(p.solver.y), x = pel_vec_like(estimate);
    pel_vec_fill(estimate, 0); /* The start is to be forgotten, so it is not the right mean. */
    pel_draw_samples(x, &p, estimate);
    errors worst = {0};
    for (size_t mode = 0; mode < MODES; mode++) {
        const law got = modes_law(x, mode), want = modes_posterior(m, mode);
        worst.spread = fmax(worst.spread, fabs(sqrt(got.variance / want.variance) - 1));
        worst.mean = fmax(worst.mean, fabs(got.mean - want.mean) / sqrt(want.variance));
    }
    assert_run_succeeded(&run);
    return worst;
}

TEST(each_mode_has_the_posteriors_law)
{
    static const double gains[][MODES] = {{1, 0.3, 0.06, 0}, {0.6, 0.15, 0.03, 0.01}};
    static const double variances[] = {0.001, 0.01, 0.09, 0.3, 1}, sigmas[] = {0.01, 0.05, 0.1};
    for (size_t g = 0; g < PEL_COUNT(gains); g++)
        for (size_t v = 0; v < PEL_COUNT(variances); v++)
            for (size_t s = 0; s < PEL_COUNT(sigmas); s++) {
                modes m = {.sigma = sigmas[s], .mean = 0.1, .variance = variances[v]};
                for (size_t i = 0; i < MODES; i++) { /* One standard deviation from the expected value. */
                    m.s[i] = gains[g][i];
                    m.y[i] = m.s[i] * m.mean + hypot(m.s[i] * sqrt(m.variance), m.sigma);
                }
                const errors worst = worst_errors(&m);
                assert_at_most(worst.spread, 0.05);
                assert_at_most(worst.mean, 0.15);
            }
}

enum { SIDE = 24, AREA = SIDE * SIDE };

static pel_result sample_half_hidden(size_t count, size_t threads)
{
    static float y[AREA], hidden[AREA];
    for (size_t i = 0; i < AREA; i++) {
        y[i] = 0.7F;
        hidden[i] = i < AREA / 2;
    }
    pel_options options = pel_default_options();
    options.problem.mask = (pel_image){hidden, SIDE, SIDE, .channels = 1};
    options.problem.noise = 0.05;
    options.extras.samples = count;
    options.threads = threads;
    pel_prior *prior = white_prior();
    pel_result result;
    assert_int_equal(pel_restore(&result, &(pel_image){y, SIDE, SIDE, .channels = 1}, prior, &options, NULL),
                     PEL_OK);
    pel_prior_free(prior);
    assert_int_equal(result.sample_count, count);
    return result;
}

TEST(the_samples_of_a_job_spread_as_the_posterior_does)
{
    enum { COUNT = 16 };
    pel_result result = sample_half_hidden(COUNT, 1);
    const law want[] = {{0.5, 0.0225},
                        {0.68, 0.00225}}; /* Hidden; and measured, with 9/10 of the way to y. */
    for (size_t half = 0; half < 2; half++) {
        double squares = 0, products = 0;
        for (size_t k = 0; k < COUNT; k++)
            for (size_t i = half * AREA / 2; i < (half + 1) * AREA / 2; i++) {
                const double deviation = result.samples[k].data[i] - want[half].mean;
                squares += deviation * deviation;
                products += deviation * (result.samples[(k + 1) % COUNT].data[i] - want[half].mean);
            }
        assert_near(sqrt(squares / (COUNT * AREA / 2.) / want[half].variance), 1, 0.08);
        assert_near(products / squares, 0, 0.06); /* They are independent. */
    }
    pel_result_free(&result);
}

TEST(a_sample_does_not_depend_on_how_many_there_are_or_on_the_threads)
{
    pel_result few = sample_half_hidden(2, 1), more = sample_half_hidden(3, 2);
    assert_memory_equal(few.samples[1].data, more.samples[1].data, AREA * sizeof(float));
    pel_result_free(&few);
    pel_result_free(&more);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_mode_has_the_posteriors_law),
        cmocka_unit_test(the_samples_of_a_job_spread_as_the_posterior_does),
        cmocka_unit_test(a_sample_does_not_depend_on_how_many_there_are_or_on_the_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
