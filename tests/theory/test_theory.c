/* What the paper proves, measured on the real sampler with priors whose answers are known. Given a file name,
 * the program also writes the curves that bench/theory.py draws. */
#include "support/check.h"

#include "operators/operators.h"
#include "priors/mixture.h"
#include "samplers/ideal.h"
#include "samplers/modes.h"

#include <stdio.h>

static FILE *curves;

static void record(const char *plot, const char *series, double x, double y)
{
    if (curves)
        fprintf(curves, "%s,%s,%.6g,%.6g\n", plot, series, x, y);
}

static double bell(double x, law l)
{
    return exp(-pow(x - l.mean, 2) / (2 * l.variance)) / sqrt(2 * M_PI * l.variance);
}

/* ---- A mixture: equal parts of N(-CENTRE, SPREAD) and N(CENTRE, SPREAD) in each value, with y = x
 * + noise. */

static const double CENTRE = 0.5, SPREAD = 0.04, Y = 0.1, SIGMA = 0.3;

/* Of a batch of images of one or two values. Only the first value is measured. */
static pel_posterior mixture_problem(pel_run *run, size_t images, size_t values, pel_vec *means)
{
    const pel_shape image = {1, 1, 1, values};
    const pel_vec y = pel_vec_new(run, (pel_shape){images, 1, 1, values});
    *means = pel_vec_new(run, (pel_shape){2, 1, 1, values});
    pel_vec_fill(pel_vec_item(*means, 0), -CENTRE);
    pel_vec_fill(pel_vec_item(*means, 1), CENTRE);
    pel_vec_fill(y, Y);
    const pel_linop *a = pel_weighting(run, image, pel_vec_wrap(run, (const float[]){1, 0}, image));
    return (pel_posterior){run, pel_mixture_prior(*means, SPREAD), .solver = pel_solver_begin(a, y, SIGMA),
                           .tuning = &pel_tunings[PEL_TASK_OTHER]};
}

static double upper_weight(void)
{
    const double v = SPREAD + SIGMA * SIGMA;
    return 1 / (1 + bell(Y, (law){-CENTRE, v}) / bell(Y, (law){CENTRE, v}));
}

/* The posterior of the measured value within one component. */
static law measured(double centre)
{
    return modes_posterior(&(modes){{1}, {Y}, SIGMA, centre, SPREAD}, 0);
}

static double posterior_density(double x)
{
    return upper_weight() * bell(x, measured(CENTRE)) + (1 - upper_weight()) * bell(x, measured(-CENTRE));
}

TEST(proposition_1_exploration_leaves_the_marginals_alone)
{
    enum { SAMPLES = 1000, LEVELS = 200, BINS = 24 };
    const double zetas[] = {0, 1, 4};
    const char *const names[] = {"zeta = 0", "zeta = 1", "zeta = 4"};
    for (size_t k = 0; k < PEL_COUNT(zetas); k++) {
        pel_run run = pel_run_begin(1);
        pel_vec means;
        pel_posterior p = mixture_problem(&run, SAMPLES, 2, &means);
        p.prior = pel_mixture_posterior(means, SPREAD, &p.solver);
        const pel_vec z = pel_vec_like(p.solver.y);
        pel_vec_noise(z, 20);
        pel_ideal_descend(z, &p,
                          &(pel_imex){pel_imex_levels(&run, LEVELS, 20, 0.02), LEVELS, .zeta = zetas[k]});

        double upper = 0, offset = 0, squares[2] = {0}, histogram[BINS] = {0};
        for (const float *x = z.data; x < z.data + 2 * SAMPLES; x += 2) {
            const double centre = x[0] + x[1] > 0 ? CENTRE : -CENTRE;
            upper += centre > 0;
            offset += x[0] - measured(centre).mean;
            squares[0] += pow(x[0] - measured(centre).mean, 2);
            squares[1] += pow(x[1] - centre, 2);
            histogram[(size_t)fmin(fmax((x[0] + 1.2) * 10, 0), BINS - 1)] += 10. / SAMPLES;
        }
        /* About three standard errors, and the first-order error of the steps. */
        assert_near(upper / SAMPLES, upper_weight(), 0.05);
        assert_near(offset / SAMPLES, 0, 0.02);
        assert_near(sqrt(squares[0] / SAMPLES / measured(0).variance), 1, 0.11);
        assert_near(sqrt(squares[1] / SAMPLES / SPREAD), 1, 0.11);
        for (int b = 0; b < BINS; b++)
            record("proposition 1", names[k], (b + 0.5) / 10 - 1.2, histogram[b]);
        assert_run_succeeded(&run);
    }
    for (int i = -60; i <= 60; i++)
        record("proposition 1", "theory", i / 50., posterior_density(i / 50.));
}

enum { GRID = 801 };
static const double STEP = 0.01;

/* The target at one level on a grid, from nothing but the scores that the sampler uses. */
typedef struct target {
    double prior[GRID], likelihood[GRID], log_density[GRID];
} target;

static double grid_at(size_t i)
{
    return STEP * ((double)i - (GRID - 1) / 2.);
}

static void find_target(target *t, double tau, double tau_c)
{
    pel_run run = pel_run_begin(1);
    pel_vec means;
    pel_posterior p = mixture_problem(&run, GRID, 1, &means);
    const pel_vec z = pel_vec_like(p.solver.y), x = pel_vec_like(z), pulled = pel_vec_like(z);
    const double s = pel_imex_softening(tau, tau_c), noise = SIGMA * SIGMA + s;
    for (size_t i = 0; i < GRID; i++)
        z.data[i] = (float)grid_at(i);
    pel_denoise(&p, x, z, tau);
    pel_pull(&p.solver, pulled, z, 1, s); /* pull(z) - z = (b - H z) / (1 + H) */

    double total = 0;
    for (size_t i = 0; i < GRID; i++) {
        t->prior[i] = (x.data[i] - z.data[i]) / (tau * tau);
        t->likelihood[i] = (pulled.data[i] - z.data[i]) * (1 + 1 / noise);
        t->log_density[i] =
            i ? t->log_density[i - 1] +
                    STEP / 2 * (t->prior[i - 1] + t->likelihood[i - 1] + t->prior[i] + t->likelihood[i])
              : -100;
        total += STEP * exp(t->log_density[i]);
    }
    for (size_t i = 0; i < GRID; i++)
        t->log_density[i] -= log(total);
    assert_run_succeeded(&run);
}

TEST(targets_tend_to_the_posterior)
{
    static target t;
    for (int continued = 0; continued < 2; continued++) {
        double last = INFINITY;
        for (int k = 0; k < 6; k++) {
            const double tau = 0.4 / (1 << k);
            find_target(&t, tau, continued ? 6 : 0);
            double distance = 0; /* Total variation. */
            for (size_t i = 0; i < GRID; i++)
                distance += STEP / 2 * fabs(exp(t.log_density[i]) - posterior_density(grid_at(i)));
            assert_at_most(distance, 0.9 * last);
            record("targets", continued ? "tau_c = 6" : "s = tau^2", tau, last = distance);
        }
        assert_at_most(last, 0.01);
    }
}

/* d ln(pi)/d(lambda) + tau^2 pi'' / pi = 2 tau^2 (P - E P), with P the product of the two scores. */
TEST(transport_defect_is_the_product_of_the_scores)
{
    static target t, before, after;
    const double tau = 0.3, h = 0.01;
    find_target(&t, tau, 0);
    find_target(&before, tau * exp(h), 0);
    find_target(&after, tau * exp(-h), 0);
    double expected = 0, largest = 0;
    for (size_t i = 0; i < GRID; i++)
        expected += STEP * exp(t.log_density[i]) * t.prior[i] * t.likelihood[i];
    for (size_t i = 280; i <= 520; i += 8) {
        const double *l = t.log_density + i;
        const double curvature = (exp(l[1] - l[0]) - 2 + exp(l[-1] - l[0])) / (STEP * STEP);
        const double defect =
            (after.log_density[i] - before.log_density[i]) / (2 * h) + tau * tau * curvature;
        const double theory = 2 * tau * tau * (t.prior[i] * t.likelihood[i] - expected);
        assert_near(defect, theory, 0.02);
        largest = fmax(largest, fabs(defect));
        record("defect", "finite differences", grid_at(i), defect);
        record("defect", "theory", grid_at(i), theory);
    }
    assert_true(largest > 1);
}

/* ---- Gaussian priors, whose laws come out exactly (see samplers/modes.h). */

static double eigenvalue(const modes *m, size_t i, double softening)
{
    return pow(m->s[i], 2) / (m->sigma * m->sigma + softening * pow(m->s[i], 2));
}

TEST(proposition_2_only_noise_after_the_solve_keeps_its_variance)
{
    const modes m = {{1, 0.3, 0.1, 0.03}, .sigma = 0.05, .variance = 0.09};
    const double tau = 0.3, next = 0.27, zeta = 16, omega = (1 + zeta) * (tau * tau - next * next) / 2;
    const double q = next * next * (1 - pow(next / tau, 2 * zeta));
    for (int direct = 0; direct < 2; direct++) {
        pel_run run = pel_run_begin(1);
        pel_posterior p = modes_exact_problem(&run, &m, 1);
        const pel_vec z = pel_vec_like(p.solver.y);
        pel_vec_fill(z, 0);
        pel_imex_predict(z, &p, &(pel_imex){.zeta = zeta, .tau_c = 6, .direct = direct}, tau, next);
        for (size_t i = 0; i < MODES; i++) {
            const double stiffness = omega * eigenvalue(&m, i, pow(next, 4) / (next * next + 36));
            const double share = modes_law(z, i).variance / q, theory = direct ? pow(1 + stiffness, -2) : 1;
            assert_near(share / theory, 1, 1e-4);
            record("proposition 2", direct ? "direct backward Euler" : "noise after the solve", stiffness,
                   share);
            record("proposition 2", direct ? "theory" : "theory 2", stiffness, theory);
        }
        assert_run_succeeded(&run);
    }
}

TEST(corrector_keeps_the_likelihood_law_at_any_step_size)
{
    enum { STEPS = 600 };
    const modes m = {{1, 0.2154, 0.0464, 0.01}, .sigma = 0.1, .variance = 1e30}; /* The prior is flat. */
    const double eta = 1;
    for (int euler = 0; euler < 2; euler++) {
        pel_run run = pel_run_begin(1);
        pel_posterior p = modes_exact_problem(&run, &m, STEPS);
        const pel_vec z = pel_vec_like(p.solver.y);
        pel_vec_fill(z, 0);
        for (size_t k = 0; k < STEPS && !euler; k++)
            pel_imex_correct(z, &p, &(pel_imex){.tau_c = INFINITY}, 1, eta);
        for (size_t k = 0; k < STEPS && euler; k++) {
            pel_vec_add_noise(z, sqrt(2 * eta));
            pel_pull(&p.solver, z, z, eta, 0);
        }
        for (size_t i = 0; i < MODES; i++) {
            const double nu = eigenvalue(&m, i, 0), share = modes_law(z, i).variance * nu;
            const double theory = euler ? 1 / (1 + eta * nu / 2) : 1;
            assert_near(share / theory, 1, 1e-3);
            record("corrector", euler ? "backward Euler" : "Crank-Nicolson", eta * nu, share);
            record("corrector", euler ? "theory" : "theory 2", eta * nu, theory);
        }
        assert_run_succeeded(&run);
    }
}

typedef struct dynamics {
    double zeta, gamma, first, last; /* The corrector's intensity, and the range of tau. */
} dynamics;

typedef struct outcome {
    law state[MODES], output[MODES]; /* Before and after the last call. */
} outcome;

/* The sampler with `steps` predictor steps of length h, each followed by a corrector step of size gamma h. */
static outcome run_sampler(dynamics d, size_t steps)
{
    pel_run run = pel_run_begin(1);
    pel_posterior p = modes_exact_problem(&run, &four_modes, 2 * steps + 1);
    const pel_imex imex = {pel_imex_levels(&run, steps + 1, d.first, d.last), steps + 1, d.zeta, .tau_c = 6};
    for (size_t k = 1; k <= steps && d.gamma > 0; k++)
        imex.levels[k] =
            (pel_imex_level){imex.levels[k].tau, 1, d.gamma * log(d.first / d.last) / (double)steps};
    const pel_vec z = pel_vec_like(p.solver.y), x = pel_vec_like(z);
    pel_vec_noise(z, hypot(1, d.first));
    pel_imex_descend(x, z, &p, &imex);
    outcome o;
    for (size_t i = 0; i < MODES; i++) {
        o.state[i] = modes_law(z, i);
        o.output[i] = modes_law(x, i);
    }
    assert_run_succeeded(&run);
    return o;
}

/* The continuous model's mean and variance obey linear equations, here solved exactly over very
 * short steps. */
static law continuous_law(dynamics d, size_t i)
{
    enum { STEPS = 20000 };
    const modes *m = &four_modes;
    const double h = log(d.first / d.last) / STEPS;
    law l = {0, 1 + d.first * d.first};
    for (int k = 0; k < STEPS; k++) {
        const double t2 = pow(d.first * exp(-(k + 0.5) * h), 2), s = t2 * t2 / (t2 + 36);
        const double precision = 1 / (m->variance + t2) + eigenvalue(m, i, s);
        const double b = m->s[i] * m->y[i] / (m->sigma * m->sigma + s * m->s[i] * m->s[i]);
        const double rate = ((1 + d.zeta) * t2 + d.gamma) * precision, decay = exp(-rate * h);
        const law rest = {(m->mean / (m->variance + t2) + b) / precision, (d.zeta * t2 + d.gamma) / rate};
        l = (law){rest.mean + decay * (l.mean - rest.mean),
                  rest.variance + decay * decay * (l.variance - rest.variance)};
    }
    return l;
}

static double divergence(law a, law b)
{
    return (a.variance / b.variance - 1 - log(a.variance / b.variance) +
            pow(a.mean - b.mean, 2) / b.variance) /
           2;
}

TEST(theorem_3_corrector_time_brings_the_law_to_the_posterior)
{
    const double gammas[] = {0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3};
    double last = INFINITY;
    for (size_t k = 0; k < PEL_COUNT(gammas); k++) {
        const dynamics d = {0.1, gammas[k], 20, 0.002};
        const outcome o = run_sampler(d, 400);
        double sampled = 0, theory = 0;
        for (size_t i = 0; i < MODES; i++) {
            sampled += divergence(o.state[i], modes_posterior(&four_modes, i));
            theory += divergence(continuous_law(d, i), modes_posterior(&four_modes, i));
        }
        assert_at_most(theory, last);
        assert_near(sampled, theory, 0.25 * theory + 0.002); /* The steps' own error. */
        record("theorem 3", "400 steps", d.gamma, sampled);
        record("theorem 3", "theory", d.gamma, last = theory);
    }
    assert_at_most(last, 1e-4);
}

/* The worst errors over the modes, in standard deviations of `want`. */
static void errors(double *mean, double *sd, const law *got, const law *want)
{
    *mean = *sd = 0;
    for (size_t i = 0; i < MODES; i++) {
        assert_true(isfinite(got[i].mean + got[i].variance));
        *mean = fmax(*mean, fabs(got[i].mean - want[i].mean) / sqrt(want[i].variance));
        *sd = fmax(*sd, fabs(sqrt(got[i].variance / want[i].variance) - 1));
    }
}

TEST(theorem_4_the_weak_error_is_of_first_order)
{
    const dynamics d = {1, 0.002, 20, 0.05};
    law want[MODES];
    for (size_t i = 0; i < MODES; i++)
        want[i] = continuous_law(d, i);
    double mean[5], sd[5];
    for (size_t k = 0; k < 5; k++) {
        const size_t steps = 50U << k;
        const double h = log(d.first / d.last) / (double)steps;
        const outcome o = run_sampler(d, steps);
        errors(&mean[k], &sd[k], o.state, want);
        record("theorem 4", "mean", h, mean[k]);
        record("theorem 4", "standard deviation", h, sd[k]);
        record("theorem 4", "theory", h, h);
    }
    assert_near(log2(mean[2] / mean[4]) / 2, 1, 0.1);
    assert_near(log2(sd[2] / sd[4]) / 2, 1, 0.1);
}

TEST(corollary_5_refinement_converges_where_the_default_is_too_narrow)
{
    law want[MODES];
    for (size_t i = 0; i < MODES; i++)
        want[i] = modes_posterior(&four_modes, i);
    double mean, sd, last = INFINITY;
    for (size_t k = 0; k < 5; k++) {
        const size_t steps = 60U << k;
        const outcome o =
            run_sampler((dynamics){0.1, 0.02 * pow(1.5, (double)k), 20, 0.04 / (1 << k)}, steps);
        errors(&mean, &sd, o.output, want);
        assert_at_most(mean + sd, 0.8 * last);
        last = mean + sd;
        record("corollary 5", "mean", 2 * (double)steps, mean);
        record("corollary 5", "standard deviation", 2 * (double)steps, sd);
    }
    assert_at_most(last, 0.02);

    const outcome usual = run_sampler((dynamics){0.1, 0, 157.407, 0.01}, 99);
    for (size_t i = 0; i + 1 < MODES; i++) {
        const double ratio = sqrt(usual.output[i].variance / want[i].variance);
        assert_at_most(ratio, 0.6);
        record("default spread", "100 calls", four_modes.s[i], ratio);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(proposition_1_exploration_leaves_the_marginals_alone),
        cmocka_unit_test(targets_tend_to_the_posterior),
        cmocka_unit_test(transport_defect_is_the_product_of_the_scores),
        cmocka_unit_test(proposition_2_only_noise_after_the_solve_keeps_its_variance),
        cmocka_unit_test(corrector_keeps_the_likelihood_law_at_any_step_size),
        cmocka_unit_test(theorem_3_corrector_time_brings_the_law_to_the_posterior),
        cmocka_unit_test(theorem_4_the_weak_error_is_of_first_order),
        cmocka_unit_test(corollary_5_refinement_converges_where_the_default_is_too_narrow),
    };
    if (argc > 1 && !(curves = fopen(argv[1], "w"))) {
        perror(argv[1]);
        return 1;
    }
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return (curves && fclose(curves) != 0) || failures;
}
