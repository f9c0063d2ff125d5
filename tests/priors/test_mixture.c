#include "support/check.h"

#include "operators/operators.h"
#include "priors/mixture.h"

TEST(gradient_matches_finite_differences)
{
    pel_run run = pel_run_begin(1);
    const pel_shape batch = {2, 1, 2, 3};
    const pel_prior *prior = pel_mixture_prior(random_vec(&run, (pel_shape){3, 1, 2, 3}), 0.2);
    const pel_vec z = random_vec(&run, batch), w = random_vec(&run, batch), way = random_vec(&run, batch);
    const pel_vec x = pel_vec_like(z), moved = pel_vec_like(z);
    double along[2];
    for (int side = 0; side < 2; side++) {
        pel_vec_combine(moved, 1, z, side ? 0.01 : -0.01, way);
        prior->ops->denoise(prior, x, moved, 1.5, (pel_request){0});
        along[side] = pel_vec_dot(x, w);
    }
    prior->ops->denoise(prior, x, z, 1.5, (pel_request){.keep = PEL_KEEP_GRADIENT});
    prior->ops->gradient(prior, x, w);
    assert_near(pel_vec_dot(x, way), (along[1] - along[0]) / 0.02, 1e-3);
    assert_run_succeeded(&run);
}

TEST(conditional_denoiser_matches_quadrature)
{
    const double z = 0.2, tau = 0.4, a = 0.7, y = -0.1, sigma = 0.2, variance = 0.04;
    double total = 0, moment = 0;
    for (int i = -3000; i <= 3000; i++) {
        const double x = i / 1000.;
        const double density =
            (exp(-pow(x + 0.5, 2) / (2 * variance)) + exp(-pow(x - 0.6, 2) / (2 * variance))) *
            exp(-pow((z - x) / tau, 2) / 2 - pow((y - a * x) / sigma, 2) / 2);
        total += density;
        moment += x * density;
    }
    pel_run run = pel_run_begin(1);
    const pel_shape one = {1, 1, 1, 1};
    const float values[] = {(float)a, (float)y, (float)z, -0.5F, 0.6F};
    const pel_linop *op = pel_weighting(&run, one, pel_vec_wrap(&run, values, one));
    pel_solver solver = pel_solver_begin(op, pel_vec_wrap(&run, values + 1, one), sigma);
    const pel_prior *given =
        pel_mixture_posterior(pel_vec_wrap(&run, values + 3, (pel_shape){2, 1, 1, 1}), variance, &solver);
    const pel_vec x = pel_vec_new(&run, one);
    given->ops->denoise(given, x, pel_vec_wrap(&run, values + 2, one), tau, (pel_request){0});
    assert_near(x.data[0], moment / total, 1e-6);
    assert_run_succeeded(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gradient_matches_finite_differences),
        cmocka_unit_test(conditional_denoiser_matches_quadrature),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
