#include "operators/solver.h"
#include "operators/zoo.h"
#include "support/check.h"

static const pel_shape shapes[] = {{1, 1, 1, 1}, {1, 3, 1, 7}, {1, 2, 5, 4}, {1, 1, 7, 11}};

typedef double operator_error(const pel_linop *a, pel_run *run);

static void check_every_operator(operator_error *measure, double tolerance)
{
    for (size_t s = 0; s < PEL_COUNT(shapes); s++) {
        for (size_t i = 0; i < zoo_size; i++) {
            pel_run run = pel_run_begin(2);
            run.seed = s;
            const char *name;
            const double error = measure(zoo_operator(&name, &run, i, shapes[s]), &run);
            assert_run_succeeded(&run);
            if (!(error <= tolerance))
                fail_msg("%s on %zux%zu: error %g", name, shapes[s].w, shapes[s].h, error);
        }
    }
}

static pel_vec random_pair(pel_run *run, pel_shape space)
{
    space.n = 2;
    return random_vec(run, space);
}

static double adjoint_error(const pel_linop *a, pel_run *run)
{
    const pel_vec x = random_pair(run, a->domain), back = pel_vec_like(x);
    const pel_vec y = random_pair(run, a->range), ax = pel_vec_like(y);
    pel_linop_forward(a, ax, x);
    pel_linop_adjoint(a, back, y);
    return fabs(pel_vec_dot(ax, y) - pel_vec_dot(x, back)) / (pel_vec_norm(x) * pel_vec_norm(y));
}

TEST(adjoints_are_adjoint)
{
    check_every_operator(adjoint_error, 1e-6);
}

/* A^T as a table of doubles: row j is the image of the j-th unit vector. */
static double *dense_transpose(const pel_linop *a, pel_run *run)
{
    const pel_vec unit = pel_vec_host(run, a->domain), image = pel_vec_host(run, a->range);
    const size_t m = pel_vec_size(image), n = pel_vec_size(unit);
    double *table = pel_run_alloc(run, n * m, sizeof *table);
    for (size_t j = 0; j < n; j++) {
        pel_vec_fill(unit, 0);
        unit.data[j] = 1;
        pel_linop_forward(a, image, unit);
        for (size_t i = 0; i < m; i++)
            table[j * m + i] = image.data[i];
    }
    return table;
}

/* Gauss-Jordan elimination on m rows of a positive definite matrix and its right-hand side. */
static void eliminate(double *system, size_t m)
{
    for (size_t k = 0; k < m; k++)
        for (size_t i = 0; i < m; i++) {
            const double factor = i == k ? 0 : system[i * (m + 1) + k] / system[k * (m + 1) + k];
            for (size_t j = k; j <= m; j++)
                system[i * (m + 1) + j] -= factor * system[k * (m + 1) + j];
        }
}

/* z = r + omega A^T (sigma^2 I + (s + omega) A A^T)^-1 (y - A r) */
static void dense_pull(pel_vec z, const double *at, pel_vec y, pel_vec r, double sigma, double omega,
                       double s)
{
    const size_t m = pel_vec_size(y), n = pel_vec_size(r);
    double *system = pel_run_alloc(z.run, m * (m + 1), sizeof *system);
    for (size_t i = 0; i < m; i++) {
        double *row = system + i * (m + 1);
        row[i] = sigma * sigma;
        row[m] = y.data[i];
        for (size_t j = 0; j < n; j++) {
            row[m] -= at[j * m + i] * r.data[j];
            for (size_t k = 0; k < m; k++)
                row[k] += (s + omega) * at[j * m + i] * at[j * m + k];
        }
    }
    eliminate(system, m);
    for (size_t j = 0; j < n; j++) {
        double step = 0;
        for (size_t i = 0; i < m; i++)
            step += at[j * m + i] * system[i * (m + 1) + m] / system[i * (m + 1) + i];
        z.data[j] = (float)(r.data[j] + omega * step);
    }
}

/* Several solves in a row, so that all but the first start warm. */
static double pull_error(const pel_linop *a, pel_run *run)
{
    static const struct {
        double omega, s;
    } steps[] = {{0.5, 0}, {1, 3}, {0.001, 0.01}};
    const double sigma = 0.05, *at = dense_transpose(a, run);
    const pel_vec y = random_pair(run, a->range);
    pel_solver solver = pel_solver_begin(a, y, sigma);
    solver.tolerance = 1e-7;
    double worst = 0;
    for (size_t k = 0; k < PEL_COUNT(steps); k++) {
        const pel_vec r = random_pair(run, a->domain), want = pel_vec_like(r);
        for (size_t i = 0; i < 2; i++)
            dense_pull(pel_vec_item(want, i), at, pel_vec_item(y, i), pel_vec_item(r, i), sigma,
                       steps[k].omega, steps[k].s);
        pel_pull(&solver, r, r, steps[k].omega, steps[k].s);
        worst += vec_error(r, want);
    }
    return worst;
}

TEST(pulls_match_a_dense_solve)
{
    check_every_operator(pull_error, 2e-4);
}

/* Without noise the solve is an orthogonal projection: A z = y, and z - r is orthogonal to x - z for any
 * other x with A x = y. */
static double projection_error(const pel_linop *a, pel_run *run)
{
    const pel_vec x = random_pair(run, a->domain), r = random_pair(run, a->domain), z = pel_vec_like(r);
    const pel_vec y = random_pair(run, a->range), az = pel_vec_like(y);
    pel_linop_forward(a, y, x);
    pel_solver solver = pel_solver_begin(a, y, 0);
    pel_solve(&solver, z, r, 1);
    pel_linop_forward(a, az, z);
    const double scale = pel_vec_dot(x, x) + pel_vec_dot(r, r);
    pel_vec_combine(x, 1, x, -1, z);
    pel_vec_combine(r, 1, r, -1, z);
    return vec_error(az, y) + fabs(pel_vec_dot(x, r)) / scale;
}

TEST(noiseless_solves_project)
{
    check_every_operator(projection_error, 5e-3); /* A blur is nearly singular, and floats resolve no more. */
}

static double convolve_at(pel_vec x, pel_vec kernel, ptrdiff_t row, ptrdiff_t column, pel_edge edge)
{
    const ptrdiff_t h = (ptrdiff_t)x.shape.h, w = (ptrdiff_t)x.shape.w;
    const ptrdiff_t kh = (ptrdiff_t)kernel.shape.h, kw = (ptrdiff_t)kernel.shape.w;
    double sum = 0;
    for (ptrdiff_t i = 0; i < kh; i++)
        for (ptrdiff_t j = 0; j < kw; j++)
            sum += kernel.data[i * kw + j] * x.data[pel_edge_index(row - i + kh / 2, h, edge) * w +
                                                    pel_edge_index(column - j + kw / 2, w, edge)];
    return sum;
}

TEST(blur_is_true_convolution)
{
    pel_run run = pel_run_begin(1);
    const pel_shape frame = {1, 1, 13, 10};
    const pel_vec kernel = random_kernel(&run, (pel_shape){1, 1, 4, 5}), y = pel_vec_host(&run, frame);
    for (pel_boundary boundary = PEL_BOUNDARY_UNKNOWN; boundary <= PEL_BOUNDARY_MIRROR; boundary++) {
        const pel_linop *a = pel_convolution(&run, frame, kernel, boundary);
        const pel_vec x = random_vec(&run, a->domain);
        pel_linop_forward(a, y, x);
        const ptrdiff_t top = boundary == PEL_BOUNDARY_UNKNOWN ? 1 : 0, left = 2 * top;
        const pel_edge edge = boundary == PEL_BOUNDARY_MIRROR ? PEL_EDGE_MIRROR : PEL_EDGE_PERIODIC;
        for (ptrdiff_t i = 0; i < 130; i++)
            assert_near(y.data[i], convolve_at(x, kernel, top + i / 10, left + i % 10, edge), 1e-6);
    }
    assert_run_succeeded(&run);
}

/* The taps of the resizer in the code of DPS (Chung et al. 2023), times 4096. */
TEST(reduction_by_four_has_the_published_taps)
{
    static const double taps[] = {-7, -45, -75, -49, 93, 399, 745, 987, 987, 745, 399, 93, -49, -75, -45, -7};
    pel_run run = pel_run_begin(1);
    const pel_linop *a = pel_downsampling(&run, (pel_shape){1, 1, 1, 5}, 4);
    const pel_vec x = pel_vec_host(&run, a->domain), y = pel_vec_host(&run, a->range);
    const pel_vec row = random_vec(&run, (pel_shape){1, 1, 1, 20});
    pel_vec_window(x, row, 0, 0, PEL_EDGE_PERIODIC);
    pel_linop_forward(a, y, x);
    for (int i = 0; i < 5; i++) {
        double want = 0;
        for (int j = 0, at = 4 * i - 6; j < 16; j++, at++)
            want += taps[j] / 4096 * row.data[at < 0 ? -1 - at : at > 19 ? 39 - at : at];
        assert_near(y.data[i], want, 1e-6);
    }
    assert_run_succeeded(&run);
}

static int twice(__attribute__((unused)) void *context, float *out, const float *in)
{
    *out = 2 * *in;
    return 0;
}

static int once(__attribute__((unused)) void *context, float *out, const float *in)
{
    *out = *in;
    return 0;
}

TEST(a_wrong_adjoint_is_refused)
{
    pel_run run = pel_run_begin(1);
    assert_null(
        pel_custom_operator(&run, &(pel_operator){twice, once, .height = 1, .width = 1, .channels = 1}, 1));
    assert_int_equal(pel_run_end(&run, NULL), PEL_ERR_ARGUMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(adjoints_are_adjoint),
        cmocka_unit_test(pulls_match_a_dense_solve),
        cmocka_unit_test(noiseless_solves_project),
        cmocka_unit_test(blur_is_true_convolution),
        cmocka_unit_test(reduction_by_four_has_the_published_taps),
        cmocka_unit_test(a_wrong_adjoint_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
