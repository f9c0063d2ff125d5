/* Each baseline against its publication, written out in double on the variance-preserving state, for a
 * Gaussian prior, whose noise prediction and Jacobian have closed forms. Both get the same random draws. */
#include "support/check.h"

#include "base/random.h"
#include "pellucid/options.h"
#include "samplers/methods.h"
#include "samplers/modes.h"

static const modes *const m = &four_modes;

static double xi(uint64_t draw, size_t mode)
{
    float group[4];
    pel_gaussian_group(group, 0, draw, 0, 0);
    return group[mode];
}

static double beta(int t)
{
    return 1e-4 + t * (0.02 - 1e-4) / 999;
}

static double abar(int t)
{
    double product = 1;
    for (int j = 0; j <= t; j++)
        product *= 1 - beta(j);
    return product;
}

/* E[x0 | x] for x = sqrt(a) x0 + sqrt(1 - a) eps, and its derivative. */
static double slope(double a)
{
    return sqrt(a) * m->variance / (a * m->variance + 1 - a);
}

static double clean(double x, double a)
{
    return m->mean + slope(a) * (x - sqrt(a) * m->mean);
}

static double epsilon(double x, double a)
{
    return (x - sqrt(a) * clean(x, a)) / sqrt(1 - a);
}

static double misfit(double x, size_t i)
{
    return m->s[i] * (m->s[i] * x - m->y[i]);
}

static pel_sampling settings_of(pel_method method, long calls)
{
    pel_sampling settings = pel_default_options().sampling;
    settings.method = method;
    settings.calls = calls;
    return settings;
}

static pel_vec sample(pel_posterior *p, pel_sampling settings)
{
    const pel_vec x = pel_vec_like(p->solver.y);
    pel_method_sampler(settings.method)(x, p, &settings);
    return x;
}

static void assert_path(pel_method method, const double *want, double tolerance)
{
    pel_run run = pel_run_begin(1);
    pel_posterior p = modes_problem(&run, m, 1);
    const pel_vec x = sample(&p, settings_of(method, 0));
    for (size_t i = 0; i < MODES; i++)
        assert_near(x.data[i], want[i], tolerance);
    assert_run_succeeded(&run);
}

static void constant_code(__attribute__((unused)) const pel_prior *prior, pel_vec v)
{
    pel_vec_fill(v, 0.5);
}

/* Near |A x - y| = 0 the normalised gradient is chaotic, so the step is made small. */
TEST(dps_follows_its_publication)
{
    const double zeta = 0.002;
    double x[MODES];
    for (size_t i = 0; i < MODES; i++)
        x[i] = xi(0, i);
    for (int t = 999; t >= 0; t--) {
        const double a = abar(t), before = abar(t - 1), least = beta(t) * (1 - before) / (1 - a);
        double norm = 0, hat[MODES];
        for (size_t i = 0; i < MODES; i++)
            hat[i] = fmax(-1, fmin(1, clean(x[i], a)));
        for (size_t i = 0; i < MODES; i++)
            norm = hypot(norm, m->y[i] - m->s[i] * hat[i]);
        for (size_t i = 0; i < MODES; i++) {
            const double g = hat[i] == clean(x[i], a) ? slope(a) * misfit(hat[i], i) / norm : 0;
            x[i] = (beta(t) * sqrt(before) * hat[i] + (1 - before) * sqrt(1 - beta(t)) * x[i]) / (1 - a) +
                   sqrt(pow(beta(t), 0.75) * pow(least, 0.25)) * xi(1000 - t, i) - zeta * g;
        }
    }
    pel_run run = pel_run_begin(1);
    pel_posterior p = modes_problem(&run, m, 1);
    pel_prior_ops with_variance = *p.prior->ops;
    with_variance.variance = constant_code;
    ((pel_prior *)p.prior)->ops = &with_variance;
    pel_sampling settings = settings_of(PEL_METHOD_DPS, 0);
    settings.zeta = zeta;
    const pel_vec got = sample(&p, settings);
    for (size_t i = 0; i < MODES; i++)
        assert_near(got.data[i], x[i], 2e-5);
    assert_run_succeeded(&run);
}

TEST(diffpir_follows_its_publication)
{
    double x[MODES];
    for (size_t i = 0; i < MODES; i++)
        x[i] = sqrt(abar(999)) * m->y[i] + sqrt(1 - abar(999)) * xi(0, i);
    for (int k = 0; k < 99; k++) {
        const double a = abar(999 - (int)(1000 * sqrt(k / 99.)));
        const double next = abar(k == 98 ? 0 : 999 - (int)(1000 * sqrt((k + 1) / 99.)));
        const double rho = 7 * pow(m->sigma / 2, 2) * a / (1 - a);
        for (size_t i = 0; i < MODES; i++) {
            const double hat = fmax(-1, fmin(1, clean(x[i], a)));
            const double fit = (m->s[i] * m->y[i] + rho * hat) / (m->s[i] * m->s[i] + rho);
            const double eps = (x[i] - sqrt(a) * fit) / sqrt(1 - a);
            x[i] = sqrt(next) * fit + sqrt(1 - next) * (sqrt(0.7) * eps + sqrt(0.3) * xi(k + 1, i));
        }
    }
    assert_path(PEL_METHOD_DIFFPIR, x, 2e-5);
}

TEST(ddrm_follows_its_publication)
{
    const double eta = 0.85, c = sqrt(1 - eta * eta);
    double hat[MODES] = {0}, eps[MODES] = {0};
    for (int k = 0; k < 100; k++) {
        const double a = abar(990 - 10 * k), tau = sqrt((1 - a) / a);
        for (size_t i = 0; i < MODES; i++) {
            const double s = m->s[i], noise = xi(k, i);
            const double z = s * tau > m->sigma ? m->y[i] / s + sqrt(tau * tau - pow(m->sigma / s, 2)) * noise
                             : k == 0           ? tau * noise
                             : s > 0
                                 ? hat[i] + c * tau * (m->y[i] - s * hat[i]) / m->sigma + eta * tau * noise
                                 : hat[i] + c * tau * eps[i] + eta * tau * noise;
            hat[i] = clean(sqrt(a) * z, a);
            eps[i] = epsilon(sqrt(a) * z, a);
        }
    }
    assert_path(PEL_METHOD_DDRM, hat, 2e-5);
}

typedef struct adam {
    double value, mean, squares, steps;
} adam;

static void descend(adam *a, double g, double rate, double b2)
{
    a->steps++;
    a->mean = 0.9 * a->mean + 0.1 * g;
    a->squares = b2 * a->squares + (1 - b2) * g * g;
    a->value -=
        rate * a->mean / (1 - pow(0.9, a->steps)) / (sqrt(a->squares / (1 - pow(b2, a->steps))) + 1e-8);
}

TEST(red_diff_follows_its_publication)
{
    double want[MODES];
    for (size_t i = 0; i < MODES; i++) {
        adam mu = {.value = m->y[i]};
        for (int k = 0; k < 99; k++) {
            const double a = abar(990 - 10 * k),
                         eps = epsilon(sqrt(a) * mu.value + sqrt(1 - a) * xi(k, i), a);
            descend(&mu, (misfit(mu.value, i) + 0.25 * sqrt((1 - a) / a) * (eps - xi(k, i))) / MODES, 0.1,
                    0.99);
        }
        want[i] = mu.value;
    }
    assert_path(PEL_METHOD_RED_DIFF, want, 2e-5);
}

static law bridge(double high, double low, int h, int j, int l)
{
    const double p = abar(j - 1) / abar(l - 1), q = abar(h - 1) / abar(j - 1);
    return (law){(sqrt(q) * (1 - p) * high + sqrt(p) * (1 - q) * low) / (1 - p * q),
                 (1 - p) * (1 - q) / (1 - p * q)};
}

/* The fit at time k if there is a `prior`, and otherwise the one at time 1 that follows the draw u. */
static double mgps_fit(law start, const law *prior, double u, int k, int steps, size_t i, uint64_t *draw)
{
    const double a = abar(k - 1), r = a / abar(0), noise = m->sigma * m->sigma;
    adam mu = {.value = start.mean}, l = {.value = log(start.variance) / 2};
    while (steps--) {
        const double spread = exp(l.value) * xi((*draw)++, i), w = mu.value + spread, v = exp(2 * l.value);
        const double g = prior ? slope(a) * misfit(clean(w, a), i) / noise
                               : misfit(w, i) / noise + epsilon(w, abar(0)) / sqrt(1 - abar(0));
        descend(&l, g * spread - 1 + (prior ? v / prior->variance : r * v / (1 - r)), 0.03, 0.999);
        descend(&mu,
                g + (prior ? (mu.value - prior->mean) / prior->variance
                           : sqrt(r) * (sqrt(r) * mu.value - u) / (1 - r)),
                0.03, 0.999);
    }
    return mu.value + exp(l.value) * xi((*draw)++, i);
}

TEST(mgps_follows_its_publication)
{
    double want[MODES];
    for (size_t i = 0; i < MODES; i++) {
        uint64_t draw = 0;
        double x = xi(draw++, i), c = clean(x, abar(998));
        for (int n = 99; n >= 2; n--) {
            const int t = 999 * n / 99, next = 999 * (n - 1) / 99, k = next / 2, warm = t >= 700;
            const int steps = n <= 20 ? 2 : n >= 95 || n % 10 == 0 ? 20 : 2;
            const law prior = bridge(x, clean(x, abar(t - 1)), t, k, 0);
            const double u = mgps_fit(bridge(x, c, t, k, warm), &prior, 0, k, steps, i, &draw);
            c = clean(u, abar(k - 1));
            if (warm)
                c = mgps_fit(bridge(u, c, k, 1, 0), NULL, u, k, steps, i, &draw);
            const law step = warm ? bridge(x, c, t, next, 1) : bridge(x, u, t, next, k);
            x = step.mean + sqrt(step.variance) * xi(draw++, i);
        }
        want[i] = clean(x, abar(9));
    }
    assert_path(PEL_METHOD_MGPS, want, 1e-3); /* Its scores at time 1 magnify rounding 10,000 times. */
}

static double ramp(double a, double b, double r)
{
    return pow(pow(a, 1. / 7) + r * (pow(b, 1. / 7) - pow(a, 1. / 7)), 7);
}

static law daps_law(int levels, size_t i)
{
    law z = {0, 0};
    for (int k = 0; k < levels; k++) {
        const double tau = ramp(100, 0.1, (double)k / levels), eta = 1e-4 * (1 - 0.99 * k / (levels + 1));
        z.variance += tau * tau;
        for (int j = 0; j < 5; j++) {
            const double from = ramp(tau, 0.01, j / 5.), to = ramp(tau, 0.01, (j + 1) / 5.);
            const double gain = 1 + (to - from) * from / (m->variance + from * from);
            z = (law){m->mean + gain * (z.mean - m->mean), gain * gain * z.variance};
        }
        double gain = 1, offset = 0, noise = 0; /* x = gain centre + offset + N(0, noise) */
        const double phi = 1 - eta * (2e4 * m->s[i] * m->s[i] + 1 / (tau * tau));
        for (int step = 0; step < 100; step++) {
            gain = phi * gain + eta / (tau * tau);
            offset = phi * offset + eta * 2e4 * m->s[i] * m->y[i];
            noise = phi * phi * noise + 2 * eta;
        }
        z = (law){gain * z.mean + offset, gain * gain * z.variance + noise};
    }
    return z;
}

TEST(daps_has_the_law_of_its_chain_whether_summed_or_iterated)
{
    for (int iterated = 0; iterated < 2; iterated++) {
        const int levels = iterated ? 6 : 100;
        pel_run run = pel_run_begin(1);
        pel_posterior p = modes_exact_problem(&run, m, 1 + levels * (iterated ? 101 : 2));
        ((pel_linop *)p.solver.a)->diagonal = !iterated;
        const pel_vec x = sample(&p, settings_of(PEL_METHOD_DAPS, 5L * levels));
        for (size_t i = 0; i < MODES; i++) {
            assert_near(modes_law(x, i).mean, daps_law(levels, i).mean, 2e-5);
            assert_near(modes_law(x, i).variance / daps_law(levels, i).variance, 1, 1e-3);
        }
        assert_run_succeeded(&run);
    }
}

TEST(daps_stays_stable_under_a_strong_operator)
{
    const modes strong = {{3, 1, 0.5, 0}, {0.9, 0, 0, 0}, 0.05, 0, 0.09};
    pel_run run = pel_run_begin(1);
    pel_posterior p = modes_problem(&run, &strong, 1);
    assert_near(sample(&p, settings_of(PEL_METHOD_DAPS, 0)).data[0], 0.3, 0.02);
    assert_run_succeeded(&run);
}

TEST(time_stepped_ablations_follow_their_equations)
{
    for (int rescaled = 0; rescaled < 2; rescaled++) {
        double want[MODES];
        for (size_t i = 0; i < MODES; i++) {
            double v = xi(0, i);
            for (int k = 0; k < 99; k++) {
                const double a = abar(999 * (99 - k) / 99), next = abar(999 * (98 - k) / 99);
                const double b = log(next / a), g = 1.1 * b / 2, scale = rescaled ? sqrt(next) : 1;
                const double u =
                    (1 + b / 2) * v - g * epsilon(v, a) / sqrt(1 - a) + sqrt(0.1 * b) * xi(k + 1, i);
                const double s = m->s[i] / scale, noise = m->sigma * m->sigma;
                v = (u + g * s * m->y[i] / noise) / (1 + g * s * s / noise);
            }
            want[i] = clean(v, abar(0));
        }
        assert_path(rescaled ? PEL_METHOD_SC : PEL_METHOD_SC0, want, 2e-5);
    }
}

TEST(later_ablations_are_settings_of_the_sampler)
{
    pel_run run = pel_run_begin(1);
    pel_posterior p = modes_problem(&run, m, 1);
    for (pel_method method = PEL_METHOD_VM0; method <= PEL_METHOD_PC; method++) {
        pel_sampling same = settings_of(PEL_METHOD_IMEX, 100);
        same.correctors = method == PEL_METHOD_PC ? 20 : 0;
        same.tau_c = method >= PEL_METHOD_NC ? 6 : INFINITY;
        same.direct = method == PEL_METHOD_VM0;
        run.draws = 0;
        const pel_vec want = sample(&p, same);
        run.draws = 0;
        assert_at_most(vec_error(sample(&p, settings_of(method, 0)), want), 0);
    }
    assert_run_succeeded(&run);
}

/* On a noiseless mask both come down to "denoise, put the known pixels back, add fresh noise". */
TEST(diffpir_at_full_exploration_meets_the_sampler_in_a_hole)
{
    const modes hole = {{1, 1, 0, 0}, {0.4, -0.1, 0, 0}, 0, 0.1, 0.09};
    double mean[2];
    for (int k = 0; k < 2; k++) {
        pel_run run = pel_run_begin(1);
        pel_posterior p = modes_exact_problem(&run, &hole, 100);
        p.tuning = &pel_tunings[PEL_TASK_INPAINT];
        const pel_vec x = sample(&p, settings_of(k ? PEL_METHOD_DIFFPIR : PEL_METHOD_IMEX, 0));
        assert_near(modes_law(x, 0).mean, 0.4, 1e-3);
        mean[k] = modes_law(x, 2).mean;
        assert_run_succeeded(&run);
    }
    assert_near(mean[0], mean[1], 1e-3);
}

TEST(calls_are_those_of_table_1_or_exactly_as_asked)
{
    const long published[] = {100, 1000, 100, 100, 100, 814, 500, 100, 100, 100, 100, 100, 100};
    const long asked[] = {0, 7, 8, 23, 101, 674};
    pel_run run = pel_run_begin(1);
    for (pel_method method = 0; method < PEL_COUNT(published); method++) {
        for (size_t k = 0; k < PEL_COUNT(asked); k++) {
            pel_posterior p = modes_problem(&run, m, 1);
            assert_true(isfinite(pel_vec_norm(sample(&p, settings_of(method, asked[k])))));
            assert_int_equal(p.calls, asked[k] ? asked[k] : published[method]);
            assert_int_equal(p.planned_calls, p.calls);
        }
    }
    assert_run_succeeded(&run);
}

TEST(what_a_method_cannot_do_is_refused)
{
    const char *const causes[] = {"periodic", "zeta", "at least 7", "gradient"};
    for (int k = 0; k < 4; k++) {
        pel_run run = pel_run_begin(1);
        pel_posterior p = modes_problem(&run, m, 1);
        pel_sampling settings = settings_of(k < 2 ? PEL_METHOD_DDRM : PEL_METHOD_MGPS, k == 2 ? 6 : 0);
        const pel_prior_ops no_gradient = {.denoise = p.prior->ops->denoise};
        ((pel_linop *)p.solver.a)->diagonal = k != 0;
        settings.zeta = k == 1 ? 0.5 : PEL_AUTO;
        ((pel_prior *)p.prior)->ops = k == 3 ? &no_gradient : p.prior->ops;
        sample(&p, settings);
        pel_error error;
        assert_int_not_equal(pel_run_end(&run, &error), PEL_OK);
        if (!strstr(error.message, causes[k]))
            fail_msg("%s", error.message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dps_follows_its_publication),
        cmocka_unit_test(diffpir_follows_its_publication),
        cmocka_unit_test(ddrm_follows_its_publication),
        cmocka_unit_test(red_diff_follows_its_publication),
        cmocka_unit_test(mgps_follows_its_publication),
        cmocka_unit_test(daps_has_the_law_of_its_chain_whether_summed_or_iterated),
        cmocka_unit_test(daps_stays_stable_under_a_strong_operator),
        cmocka_unit_test(time_stepped_ablations_follow_their_equations),
        cmocka_unit_test(later_ablations_are_settings_of_the_sampler),
        cmocka_unit_test(diffpir_at_full_exploration_meets_the_sampler_in_a_hole),
        cmocka_unit_test(calls_are_those_of_table_1_or_exactly_as_asked),
        cmocka_unit_test(what_a_method_cannot_do_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
