/* The parts of a volume's job, on random shapes, against plain sums and their own definitions. */
#include "base/memory.h"
#include "operators/convolution.h"
#include "priors/roughness.h"
#include "properties/trial.h"
#include "restore/volume/blocks.h"
#include "science/specimen.h"

#include <string.h>

static pel_shape any_volume(trial *t, size_t most)
{
    const pel_shape s = {1, 1, awkward_side(t, most), awkward_side(t, most), 1 + awkward_side(t, most)};
    describe(t, "%zux%zux%zu ", s.slices, s.h, s.w);
    return s;
}

static void a_blur_is_the_plain_sum_and_has_its_adjoint(trial *t)
{
    static const pel_boundary boundaries[] = {PEL_BOUNDARY_UNKNOWN, PEL_BOUNDARY_UNKNOWN,
                                              PEL_BOUNDARY_PERIODIC, PEL_BOUNDARY_MIRROR};
    pel_run run = run_of(t, between(t, 1, 2));
    pel_shape frame = any_volume(t, 11);
    frame.w += one_in(t, 20) ? 260 : 0; /* More than one strip of the filter's. */
    const pel_boundary boundary = ONE_OF(t, boundaries);
    const pel_vec kernel = random_vec(&run, any_volume(t, 6));
    const pel_linop *a = pel_convolution(&run, frame, kernel, boundary);
    const pel_vec x = random_vec(&run, a->domain), y = random_vec(&run, frame);
    const pel_vec got = pel_vec_like(y), want = pel_vec_like(y), back = pel_vec_like(x);
    const bool unknown = boundary == PEL_BOUNDARY_UNKNOWN;
    pel_linop_forward(a, got, x);
    blur_by_sums(want, x, unknown ? pel_blur_corner(kernel.shape) : (pel_corner){0}, kernel,
                 unknown                           ? PEL_EDGE_ZERO
                 : boundary == PEL_BOUNDARY_MIRROR ? PEL_EDGE_MIRROR
                                                   : PEL_EDGE_PERIODIC);
    const double scale = pel_vec_norm(kernel) * pel_vec_norm(x);
    pel_linop_adjoint(a, back, y);
    expect_at_most(t, "adjoint", fabs(pel_vec_dot(got, y) - pel_vec_dot(x, back)),
                   1e-5 * scale * pel_vec_norm(y));
    pel_vec_combine(got, 1, got, -1, want);
    expect_at_most(t, "forward", pel_vec_norm(got), 1e-5 * scale);
    expect_success(t, &run);
}

/* Where opposite margins overlap, the frame must still not see itself from the other side. */
static void no_light_wraps_into_the_frame(trial *t)
{
    pel_run run = run_of(t, 1);
    const pel_shape frame = any_volume(t, 5);
    const pel_vec kernel = random_vec(&run, any_volume(t, 30)), inside = random_vec(&run, frame);
    const pel_linop *a = pel_convolution(&run, frame, kernel, PEL_BOUNDARY_UNKNOWN);
    const pel_vec x = pel_vec_host(&run, a->domain), got = pel_vec_like(inside), want = pel_vec_like(inside);
    const pel_corner c = pel_blur_corner(kernel.shape);
    pel_vec_box(x, inside, (pel_corner){-c.front, -c.top, -c.left}, PEL_EDGE_ZERO);
    pel_linop_forward(a, got, x);
    blur_by_sums(want, inside, (pel_corner){0}, kernel, PEL_EDGE_ZERO);
    pel_vec_combine(got, 1, got, -1, want);
    expect_at_most(t, "error", pel_vec_norm(got), 1e-5 * pel_vec_norm(kernel) * pel_vec_norm(inside));
    expect_success(t, &run);
}

/* The penalty is u^T H u / 2, so its pull -H u gives its value. */
static void the_pull_is_the_gradient_of_the_penalty(trial *t)
{
    pel_run run = run_of(t, 1);
    const pel_vec shaping = random_vec(&run, any_volume(t, 12));
    pel_vec_scale(shaping, log_uniform(t, 1e-3, 1e4), shaping);
    const pel_roughness r = pel_roughness_for(shaping);
    pel_roughness_renew(&r, shaping, 1, (pel_roughness_weights){1, 1, 0.04, 2, 0.03, 0.25});
    const pel_vec u = random_vec(&run, shaping.shape), v = random_vec(&run, u.shape);
    const pel_vec hu = pel_vec_like(u), hv = pel_vec_like(u), bend = pel_vec_like(u),
                  j = pel_vec_like(r.diffusivity);
    pel_roughness_pull(&r, hu, u);
    pel_roughness_pull(&r, hv, v);
    const double scale = 1e-5 * (pel_vec_norm(hu) + pel_vec_norm(hv)) * (pel_vec_norm(u) + pel_vec_norm(v));
    expect_at_most(t, "asymmetry", fabs(pel_vec_dot(hu, v) - pel_vec_dot(u, hv)), scale);

    pel_vec_stencil(j, PEL_STENCIL_STRUCTURE, u, u, 0, 0);
    pel_vec_stencil(bend, PEL_STENCIL_LAPLACIAN, u, u, 0, 1);
    pel_vec_multiply(bend, bend, bend);
    double penalty = pel_vec_dot(bend, r.stiffness);
    for (size_t c = 0; c < PEL_TENSOR_CHANNELS; c++)
        penalty += (c < 3 ? 1 : 2) * pel_vec_dot(pel_vec_channel(j, c), pel_vec_channel(r.diffusivity, c));
    expect_at_most(t, "value", fabs(penalty + pel_vec_dot(hu, u)), scale);
    expect(t, penalty >= 0, "the penalty is %g", penalty);
    expect_success(t, &run);
}

static void blocks_add_up_to_the_whole(trial *t)
{
    pel_run run = run_of(t, 1);
    const pel_shape frame = any_volume(t, 90), kernel = any_volume(t, 30);
    const pel_blocks blocks = pel_blocks_for(frame, kernel, log_uniform(t, 1e3, 3e5));
    const pel_vec whole = pel_vec_host(&run, frame), sum = pel_vec_like(whole);
    for (size_t i = 0; i < pel_vec_size(whole); i++)
        whole.data[i] = (float)(1 + i % 97);
    pel_vec_fill(sum, 0);
    pel_image image = image_of_volume(sum);
    for (size_t i = 0; i < pel_block_count(&blocks); i++) {
        const pel_block_place place = pel_block_at(&blocks, i);
        const pel_vec part = pel_vec_host(&run, place.shape);
        expect(t, pel_vec_size(part) <= pel_shape_size(pel_largest_block(&blocks)), "block %zu is too large",
               i);
        pel_vec_box(part, whole, place.corner, PEL_EDGE_ZERO);
        pel_block_add(&image, &blocks, &place, part);
    }
    expect_at_most(t, "error", vec_error(sum, whole), 1e-6);
    expect_success(t, &run);
}

static void any_order_of_axes_gives_the_same_volumes(trial *t)
{
    char axes[] = PEL_AXIS_LETTERS;
    size_t shape[PEL_AXES], total = 1;
    for (size_t i = PEL_AXES; i-- > 0;) {
        const size_t j = between(t, 0, i);
        const char letter = axes[j];
        axes[j] = axes[i];
        axes[i] = letter;
        total *= shape[i] = between(t, 1, 3);
    }
    describe(t, "%s", axes);
    float array[243], copy[243], values[27];
    static const size_t digits[PEL_AXES] = {10000, 1000, 100, 10, 1};
    for (size_t i = 0; i < total; i++) { /* Each value spells its own T, Z, C, Y and X. */
        array[i] = 0;
        for (size_t k = PEL_AXES, rest = i; k-- > 0; rest /= shape[k])
            array[i] += (float)(rest % shape[k] * digits[strcspn(PEL_AXIS_LETTERS, (char[]){axes[k], 0})]);
    }
    pel_layout l;
    assert_int_equal(pel_layout_of(&l, axes, shape, PEL_AXES, NULL), PEL_OK);
    pel_image v = pel_layout_volume(&l);
    v.data = values;
    for (size_t n = 0; n < l.sizes[PEL_AXIS_T] * l.sizes[PEL_AXIS_C]; n++) {
        const size_t time = n / l.sizes[PEL_AXIS_C], channel = n % l.sizes[PEL_AXIS_C];
        pel_layout_gather(&v, &l, (pel_stretch){array, 0, total}, time, channel);
        for (size_t i = 0; i < v.slices * v.height * v.width; i++) {
            const size_t spelt = 10000 * time + i / v.width / v.height * 1000 + 100 * channel +
                                 i / v.width % v.height * 10 + i % v.width;
            expect(t, values[i] == (float)spelt, "%g for %zu", values[i], spelt);
        }
        pel_layout_scatter((pel_stretch){copy, 0, total}, &l, &v, time, channel);
    }
    expect(t, !memcmp(copy, array, total * sizeof *copy), "the array did not come back");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROPERTY(a_blur_is_the_plain_sum_and_has_its_adjoint, 150),
        PROPERTY(no_light_wraps_into_the_frame, 30),
        PROPERTY(the_pull_is_the_gradient_of_the_penalty, 60),
        PROPERTY(blocks_add_up_to_the_whole, 40),
        PROPERTY(any_order_of_axes_gives_the_same_volumes, 100),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
