/* The solve for an unknown boundary. tests/properties checks that it converges; this, how soon. */
#include "base/filter.h"
#include "base/toeplitz.h"
#include "operators/operators.h"
#include "operators/solver.h"
#include "support/check.h"

#include <complex.h>

static double complex pair_at(pel_vec v, size_t row, size_t column)
{
    const float *pair = v.data + row * v.shape.w + 2 * column;
    return pair[0] + I * pair[1];
}

TEST(toeplitz_systems_are_solved)
{
    enum { COUNT = 9, SYSTEMS = 11 };
    const double ridge = 20; /* It outweighs the rest of a row, so the systems are positive definite. */
    pel_run run = pel_run_begin(2);
    const pel_vec t = pel_vec_host(&run, (pel_shape){1, 1, COUNT, 2 * SYSTEMS}), b = pel_vec_like(t);
    pel_vec_noise(t, 0.7);
    pel_vec_noise(b, 1);
    for (size_t s = 0; s < SYSTEMS; s++)
        t.data[2 * s + 1] = 0;
    const pel_vec x = pel_vec_clone(b);
    pel_solve_toeplitz(x, t, ridge);
    for (size_t s = 0; s < SYSTEMS; s++) {
        for (size_t i = 0; i < COUNT; i++) {
            double complex sum = ridge * pair_at(x, i, s);
            for (size_t j = 0; j < COUNT; j++)
                sum += (i >= j ? pair_at(t, i - j, s) : conj(pair_at(t, j - i, s))) * pair_at(x, j, s);
            assert_near(cabs(sum - pair_at(b, i, s)), 0, 1e-6);
        }
    }
    assert_run_succeeded(&run);
}

/* |A z - y|^2 + lambda |z - r|^2 after so many steps. */
static double objective(const pel_linop *a, pel_vec y, pel_vec r, double lambda, size_t steps)
{
    pel_solver solver = pel_solver_begin(a, y, sqrt(lambda));
    solver.max_iterations = steps;
    const pel_vec z = pel_vec_like(r), misfit = pel_vec_like(y);
    pel_solve(&solver, z, r, 1);
    pel_linop_forward(a, misfit, z);
    pel_vec_combine(misfit, 1, misfit, -1, y);
    pel_vec_combine(z, 1, z, -1, r);
    return pel_vec_dot(misfit, misfit) + lambda * pel_vec_dot(z, z);
}

TEST(two_steps_beat_ten_on_the_scene)
{
    pel_run run = pel_run_begin(1);
    const pel_vec kernel = pel_vec_host(&run, (pel_shape){1, 1, 7, 9});
    pel_vec_fill(kernel, 1. / 63);
    const pel_linop *a = pel_convolution(&run, (pel_shape){1, 1, 90, 110}, kernel, PEL_BOUNDARY_UNKNOWN);
    const pel_linop *plain = pel_chain(&run, pel_identity(&run, a->range), a, a->gain);

    const pel_vec x = pel_vec_host(&run, a->domain), r = pel_vec_like(x), y = pel_vec_host(&run, a->range);
    pel_vec_noise(x, 1);
    pel_vec_box_mean(x, x, 3);
    pel_vec_box_mean(r, x, 4);
    pel_linop_forward(a, y, x);
    for (int digits = 3; digits <= 6; digits++) {
        const double lambda = pow(10, -digits);
        assert_at_most(objective(a, y, r, lambda, 2), objective(plain, y, r, lambda, 10));
        assert_at_most(objective(a, y, r, lambda, 40), 1.02 * objective(plain, y, r, lambda, 2000));
    }
    assert_run_succeeded(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(toeplitz_systems_are_solved),
        cmocka_unit_test(two_steps_beat_ten_on_the_scene),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
