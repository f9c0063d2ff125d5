/* Each operation of vec.h, and each operator and its solve, on the GPU against the CPU. */
#include "cuda/gpu.h"
#include "operators/solver.h"
#include "operators/zoo.h"
#include "priors/prior.h"
#include "science/specimen.h"
#include "support/check.h"

/* Computes case `index` on the run's back end, from the run's random numbers. */
typedef pel_vec computation(pel_run *run, int index);

static void compare_cases(computation *compute, int count, double limit)
{
    int misses = 0;
    for (int index = 0; index < count; index++) {
        pel_run cpu = pel_run_begin(1), gpu = gpu_run_begin();
        const double error = vec_error(compute(&gpu, index), compute(&cpu, index));
        misses += count_miss(error, limit, "case %d %s", index, gpu.error.message);
        assert_run_succeeded(&cpu);
        pel_run_end(&gpu, NULL);
    }
    assert_int_equal(misses, 0);
}

static pel_vec drawn(pel_run *run, pel_shape shape)
{
    return pel_vec_on_device(random_vec(run, shape));
}

static const pel_shape shapes[] = {{2, 3, 7, 9}, {1, 1, 1, 1}, {1, 2, 1, 6}, {1, 3, 5, 1}, {3, 1, 60, 98}};
enum { SHAPES = PEL_COUNT(shapes) };

static pel_vec formula(pel_run *run, int index)
{
    const pel_shape shape = shapes[0];
    const pel_vec out = drawn(run, shape), b = drawn(run, (pel_shape){1, 3, shape.h, shape.w});
    const pel_vec c = drawn(run, (pel_shape){1, 1, shape.h, shape.w}), d = drawn(run, shape);
    const pel_vec positive[] = {out, b, c}; /* Within the domain of every formula. */
    for (size_t i = 0; i < PEL_COUNT(positive); i++)
        PEL_MAP(positive[i], CLAMP, .a = positive[i], .p = 0.05, .q = 2);
    pel_vec_map(out, (pel_formula)index, &(pel_map_args){out, b, c, d, 0.3, 0.25, 0.2, -1.5});
    return out;
}

TEST(formulas_agree)
{
    compare_cases(formula, PEL_FORMULA_COUNT, 2e-6);
}

static pel_vec noise(pel_run *run, int index)
{
    const pel_vec v = drawn(run, shapes[index]);
    run->seed = 0x123456789ab;
    pel_vec_add_noise(v, 0.7);
    return pel_vec_clone(v);
}

TEST(noise_is_the_same_draw)
{
    compare_cases(noise, SHAPES, 2e-6);
}

/* Element-wise operations share a launch, except where one reads or overwrites another's at other places. */
static pel_vec succession(pel_run *run, int index)
{
    const pel_vec v = drawn(run, shapes[0]), w = drawn(run, shapes[0]),
                  whole = drawn(run, (pel_shape){3, 3, 7, 9});
    pel_vec early = whole, late = pel_vec_item(whole, 1);
    early.shape = late.shape = v.shape;
    const pel_vec pairs[][2] = {{v, v}, {v, pel_vec_plane(v, 1)}, {early, late}, {late, early}};
    const pel_vec written = pairs[index % 4][0], read = pairs[index % 4][1];
    if (index >= 4)
        pel_vec_multiply(w, w, read);
    pel_vec_add_noise(written, 1);
    for (int i = 0; i < 8; i++)
        pel_vec_combine(w, 0.5, w, i, read);
    return w;
}

TEST(successive_operations_keep_their_order)
{
    compare_cases(succession, 8, 2e-6);
}

static pel_vec scaled_by_dot(pel_run *run, int index)
{
    const pel_vec a = drawn(run, index < SHAPES ? shapes[index] : (pel_shape){1, 1, 601, 503});
    pel_vec_scale(a, pel_vec_dot(a, drawn(run, a.shape)), a);
    return a;
}

TEST(dot_products_agree)
{
    compare_cases(scaled_by_dot, SHAPES + 1, 2e-7);
}

/* Windows that crop, pad by more than a period, or do both; then their adjoints. */
static pel_vec window(pel_run *run, int index)
{
    static const int corners[][2] = {{0, 0}, {-17, -3}, {-2, -20}};
    const pel_edge edge = (pel_edge)(index % 4);
    const int *corner = corners[index / 4 % 3];
    const pel_vec image = drawn(run, shapes[index / 12 % 4]);
    const pel_vec frame = drawn(run, (pel_shape){image.shape.n, image.shape.c, 41, 23});
    if (index < 48) {
        pel_vec_window(frame, image, corner[0], corner[1], edge);
        return frame;
    }
    pel_vec_fold(image, frame, corner[0], corner[1], edge);
    return image;
}

TEST(windows_and_folds_agree)
{
    compare_cases(window, 96, 1e-5);
}

static pel_vec filter(pel_run *run, int index)
{
    const size_t stride = 1 + index / 2, taps = 3 * stride + 1;
    const pel_vec small = drawn(run, shapes[0]), row = drawn(run, (pel_shape){1, 1, 1, taps});
    const pel_vec large = drawn(run, (pel_shape){2, 3, stride * 6 + taps, stride * 8 + taps});
    if (index % 2)
        pel_vec_decimate(small, large, row, stride);
    else
        pel_vec_interpolate(large, small, row, stride);
    return index % 2 ? small : large;
}

TEST(filters_agree)
{
    compare_cases(filter, 8, 2e-6);
}

/* The spectrum; and the image that comes back from a product with another. The last plane of an odd size is
 * not aligned. */
static pel_vec transform(pel_run *run, int index)
{
    pel_vec image = drawn(run, shapes[index / 3 % SHAPES]);
    if (index / 3 == SHAPES)
        image = pel_vec_plane(image, pel_vec_planes(image) - 1);
    const pel_vec spectrum = pel_vec_new(run, pel_spectrum_shape(image.shape));
    const pel_vec other = pel_vec_like(pel_vec_plane(spectrum, 0));
    pel_vec_fft(spectrum, image);
    if (index % 3 == 0)
        return spectrum;
    pel_vec_fft(other, drawn(run, pel_vec_plane(image, 0).shape));
    pel_vec_complex_multiply(spectrum, spectrum, other, index % 3 == 2);
    pel_vec_ifft(image, spectrum);
    return image;
}

TEST(transforms_agree)
{
    compare_cases(transform, 3 * (SHAPES + 1), 2e-6);
}

static pel_vec operator_use(pel_run *run, int index)
{
    const char *name;
    const pel_linop *a = zoo_operator(&name, run, index / 3, (pel_shape){1, 3, 12, 15});
    if (!a)
        return pel_vec_new(run, shapes[0]);
    const pel_shape domain = a->domain, range = a->range;
    const pel_vec x = drawn(run, (pel_shape){2, domain.c, domain.h, domain.w});
    const pel_vec y = drawn(run, (pel_shape){2, range.c, range.h, range.w});
    if (index % 3 == 0) {
        pel_linop_forward(a, y, x);
        return y;
    }
    if (index % 3 == 1) {
        pel_linop_adjoint(a, x, y);
        return x;
    }
    pel_solver solver = pel_solver_begin(a, y, 0.3);
    pel_solve(&solver, x, x, 0.5);
    return x;
}

TEST(operators_and_solves_agree)
{
    compare_cases(operator_use, 3 * (int)zoo_size, 5e-5);
}

/* Its stencils, boxes and transforms along three axes, against the CPU's own filter. */
TEST(a_volume_is_restored_alike)
{
    pel_run run = pel_run_begin(1);
    exposure e = expose_volume(&run, (pel_shape){1, 1, 9, 11, 6}, 100);
    const pel_image y = image_of_volume(e.y);
    e.y.data[40] = NAN;
    e.options.extras.bounds = true;
    pel_vec upper[2];
    for (int on_gpu = 0; on_gpu < 2; on_gpu++) {
        const pel_prior only_a_device = {.backend = on_gpu ? gpu_run_begin().backend : &pel_cpu_backend};
        pel_result result;
        assert_int_equal(pel_restore(&result, &y, &only_a_device, &e.options, NULL), PEL_OK);
        result.upper.data[40] = 0;
        upper[on_gpu] = volume_of_image(&run, result.upper);
        pel_result_free(&result);
    }
    assert_at_most(vec_error(upper[1], upper[0]), 1e-3);
    assert_run_succeeded(&run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formulas_agree),
        cmocka_unit_test(noise_is_the_same_draw),
        cmocka_unit_test(successive_operations_keep_their_order),
        cmocka_unit_test(dot_products_agree),
        cmocka_unit_test(windows_and_folds_agree),
        cmocka_unit_test(filters_agree),
        cmocka_unit_test(transforms_agree),
        cmocka_unit_test(operators_and_solves_agree),
        cmocka_unit_test(a_volume_is_restored_alike),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
