/* Random measurements, and random chains of operators. */
#include "operators/operators.h"
#include "operators/solver.h"
#include "operators/varying.h"
#include "operators/zoo.h"
#include "properties/trial.h"

#include <float.h>

/* Relative to the norm of the input, which no operator here much exceeds. A transform of n values errs by
 * about FLT_EPSILON sqrt(log2 n), and a chain has a dozen. */
static const double ROUNDING = 32 * FLT_EPSILON;

typedef struct measurement {
    pel_shape measured;
    pel_vec kernel, mask;
    pel_blur_field field;
    pel_boundary boundary;
    size_t scale;
    const pel_linop *a;
} measurement;

static pel_boundary any_boundary(trial *t)
{
    static const char *const names[] = {"auto", "unknown", "periodic", "mirror"};
    const pel_boundary boundary = (pel_boundary)between(t, PEL_BOUNDARY_UNKNOWN, PEL_BOUNDARY_MIRROR);
    describe(t, " %s", names[boundary]);
    return boundary;
}

/* A mask, or weights from 0 to 1, for all channels or for each. */
static pel_vec any_weights(trial *t, pel_run *run, pel_shape shape)
{
    shape.c = one_in(t, 3) ? shape.c : 1;
    const pel_vec weights = any_mask(t, run, shape);
    for (size_t i = 0, graded = one_in(t, 3); graded && i < pel_vec_size(weights); i++)
        weights.data[i] *= (float)pel_uniform(&t->stream);
    return weights;
}

/* A grid that need not lie over the frame, as after a crop, or levels; with a cover or without. */
static pel_blur_field any_field(trial *t, pel_run *run, pel_shape kernel, size_t h, size_t w)
{
    const size_t rows = between(t, 1, 4), columns = between(t, 1, 4), down = between(t, 0, 9),
                 right = between(t, 0, 9);
    const pel_shape all = {rows * columns, kernel.c, kernel.h | 1, kernel.w | 1}, plane = {1, 1, h, w};
    const pel_blur_field whole = pel_field_of_grid(random_kernel(run, all), rows, columns,
                                                   (double)(h + 2 * down), (double)(w + right));
    pel_blur_field field = pel_field_part(&whole, (pel_rect){right, down, w, h});
    describe(t, " grid %zux%zu from %zu,%zu", rows, columns, down, right);
    if (one_in(t, 3)) {
        field.level = random_vec(run, plane);
        PEL_MAP(field.level, AFFINE, .a = field.level, .p = 1, .q = (double)all.n / 2);
        describe(t, " levels");
    }
    if (one_in(t, 2))
        field.cover = any_weights(t, run, plane);
    return field;
}

/* Onto `measured`, with a scale of up to `most_scale`. */
static measurement measurement_onto(trial *t, pel_run *run, pel_shape measured, size_t most_scale)
{
    measurement m = {measured, .scale = one_in(t, 3) ? between(t, 1, most_scale) : 1};
    describe(t, " [%zux%zux%zu scale %zu", measured.h, measured.w, measured.c, m.scale);
    if (!one_in(t, 4)) {
        m.kernel = any_kernel(t, run, measured.c, m.scale * measured.h, m.scale * measured.w);
        m.boundary = any_boundary(t);
    }
    if (one_in(t, 3))
        m.mask = any_weights(t, run, measured);
    if (m.kernel.data && one_in(t, 4)) {
        const pel_shape frame = {1, measured.c, m.scale * measured.h, m.scale * measured.w};
        m.field = any_field(t, run, m.kernel.shape, frame.h, frame.w);
        m.a = pel_reduced(run, pel_varying_blur(run, frame, &m.field, m.boundary), measured, m.scale);
        m.a = m.mask.data ? pel_weighted(run, m.a, m.mask) : m.a;
    }
    describe(t, "]");
    m.a = m.a ? m.a : pel_imaging(run, measured, m.kernel, m.boundary, m.scale, m.mask);
    return m;
}

/* Mostly small, and one in eight of up to `most_pixels`. */
static measurement any_measurement(trial *t, pel_run *run, size_t most_pixels)
{
    const pel_shape measured = any_shape(t, one_in(t, 8) ? most_pixels : 300);
    return measurement_onto(t, run, measured, measured.h * measured.w <= 300 ? 8 : 2);
}

/* A window that may reach past the image, by more than its size. */
static const pel_linop *any_framing(trial *t, pel_run *run, pel_shape range)
{
    pel_shape domain = any_shape(t, 300);
    domain.c = range.c;
    const ptrdiff_t top = (ptrdiff_t)between(t, 0, 8) - 6, left = (ptrdiff_t)between(t, 0, 8) - 6;
    const pel_edge edge = (pel_edge)between(t, PEL_EDGE_ZERO, PEL_EDGE_SYMMETRIC);
    describe(t, " [window of %zux%zu at %td,%td, edge %d]", domain.h, domain.w, top, left, (int)edge);
    return pel_framing(run, domain, range, top, left, edge);
}

/* A measurement, or one after up to three more and windows. It is described from the last to act. */
static const pel_linop *any_operator(trial *t, pel_run *run, size_t most_pixels)
{
    const pel_linop *a = any_measurement(t, run, most_pixels).a;
    for (size_t links = one_in(t, 3) ? between(t, 1, 3) : 0; links > 0; links--) {
        const bool small = a->domain.h * a->domain.w <= 300;
        const pel_linop *inner = small && one_in(t, 2) ? any_framing(t, run, a->domain)
                                                       : measurement_onto(t, run, a->domain, small ? 3 : 1).a;
        a = pel_chain(run, a, inner, (pel_vec){0});
    }
    return a;
}

static pel_vec any_batch(pel_run *run, pel_shape space, size_t count)
{
    space.n = count;
    return random_vec(run, space);
}

static pel_vec applied(pel_linop_fn *fn, const pel_linop *a, pel_shape space, pel_vec in)
{
    const pel_vec out = pel_linop_vec(a, space, in), before = pel_vec_clone(in);
    pel_vec_fill(out, NAN); /* Whatever is not written shows. */
    fn(a, out, in);
    assert_at_most(vec_error(in, before), 0);
    return out;
}

static double distance(pel_vec a, pel_vec b)
{
    const pel_vec difference = pel_vec_like(a);
    pel_vec_combine(difference, 1, a, -1, b);
    return pel_vec_norm(difference);
}

/* Value (row, column) of a plane that goes on past its edges. */
static double at(pel_vec plane, ptrdiff_t row, ptrdiff_t column, pel_edge edge)
{
    const ptrdiff_t h = (ptrdiff_t)plane.shape.h, w = (ptrdiff_t)plane.shape.w;
    return plane.data[pel_edge_index(row, h, edge) * w + pel_edge_index(column, w, edge)];
}

static void plain_blur(pel_vec out, pel_vec x, pel_vec kernel, pel_boundary boundary)
{
    const ptrdiff_t kh = (ptrdiff_t)kernel.shape.h, kw = (ptrdiff_t)kernel.shape.w;
    const pel_edge edge = boundary == PEL_BOUNDARY_MIRROR ? PEL_EDGE_MIRROR : PEL_EDGE_PERIODIC;
    const bool inset = boundary == PEL_BOUNDARY_UNKNOWN;
    for (size_t i = 0; i < pel_vec_size(out); i++) {
        const ptrdiff_t row = (ptrdiff_t)(i / out.shape.w + (inset ? pel_blur_margin(kernel.shape.h) : 0));
        const ptrdiff_t column = (ptrdiff_t)(i % out.shape.w + (inset ? pel_blur_margin(kernel.shape.w) : 0));
        double sum = 0;
        for (ptrdiff_t k = 0; k < kh * kw; k++)
            sum += kernel.data[k] * at(x, row - k / kw + kh / 2, column - k % kw + kw / 2, edge);
        out.data[i] = (float)sum;
    }
}

/* 1 at the index, and 0 from its neighbours on. Past the ends of the list, the end takes all. */
static double tent(double place, size_t index, size_t count)
{
    return fmax(1 - fabs(fmin(fmax(place, 0), (double)count - 1) - (double)index), 0);
}

static double plain_weight(const pel_blur_field *f, size_t k, size_t row, size_t column)
{
    if (f->level.data)
        return tent(f->level.data[row * f->level.shape.w + column], k, f->kernels.shape.n);
    return tent(((double)row + 0.5 - f->rows.start) / f->rows.side - 0.5, k / f->columns.count,
                f->rows.count) *
           tent(((double)column + 0.5 - f->columns.start) / f->columns.side - 0.5, k % f->columns.count,
                f->columns.count);
}

static void plain_varying_blur(pel_vec out, pel_vec x, const pel_blur_field *f, size_t channel,
                               pel_boundary boundary)
{
    const pel_vec blurred = pel_vec_like(out), point = pel_vec_like(pel_vec_plane(f->kernels, 0));
    pel_vec_fill(out, 0);
    for (size_t k = 0; k < f->kernels.shape.n; k++) {
        plain_blur(blurred, x, pel_vec_plane(pel_vec_item(f->kernels, k), channel % f->kernels.shape.c),
                   boundary);
        for (size_t i = 0; i < pel_vec_size(out); i++)
            out.data[i] += (float)plain_weight(f, k, i / out.shape.w, i % out.shape.w) * blurred.data[i];
    }
    pel_vec_fill(point, 0);
    point.data[pel_vec_size(point) / 2] = 1;
    plain_blur(blurred, x, point, boundary);
    for (size_t i = 0; i < pel_vec_size(out) && f->cover.data; i++)
        out.data[i] = f->cover.data[i] * out.data[i] + (1 - f->cover.data[i]) * blurred.data[i];
}

/* Each small pixel is centred on its block of large ones. */
static void plain_reduction(pel_vec out, pel_vec x, size_t scale)
{
    const pel_vec taps = pel_bicubic_taps(out.run, scale);
    const ptrdiff_t n = (ptrdiff_t)taps.shape.w, reach = (n - (ptrdiff_t)scale) / 2;
    for (size_t i = 0; i < pel_vec_size(out); i++) {
        const ptrdiff_t row = (ptrdiff_t)(i / out.shape.w * scale) - reach;
        const ptrdiff_t column = (ptrdiff_t)(i % out.shape.w * scale) - reach;
        double sum = 0;
        for (ptrdiff_t k = 0; k < n * n; k++)
            sum += taps.data[k / n] *
                   (taps.data[k % n] * at(x, row + k / n, column + k % n, PEL_EDGE_SYMMETRIC));
        out.data[i] = (float)sum;
    }
}

static void measurement_is_its_formula(trial *t)
{
    pel_run run = run_of(t, 1);
    const measurement m = any_measurement(t, &run, 10000);
    const pel_vec x = any_batch(&run, m.a->domain, 1), y = applied(pel_linop_forward, m.a, m.measured, x);
    const pel_vec want = pel_vec_like(y);
    for (size_t c = 0; c < m.measured.c; c++) {
        pel_vec frame = pel_vec_plane(x, c);
        if (m.kernel.data) {
            frame = pel_vec_resized(frame, m.scale * m.measured.h, m.scale * m.measured.w);
            if (pel_field_varies(&m.field))
                plain_varying_blur(frame, pel_vec_plane(x, c), &m.field, c, m.boundary);
            else
                plain_blur(frame, pel_vec_plane(x, c), pel_vec_plane(m.kernel, c % m.kernel.shape.c),
                           m.boundary);
        }
        plain_reduction(pel_vec_plane(want, c), frame, m.scale); /* At scale 1 its taps are 0, 1, 0. */
    }
    if (m.mask.data)
        pel_vec_multiply(want, want, m.mask);
    expect_at_most(t, "|A x - formula| / |x|", distance(y, want) / pel_vec_norm(x), ROUNDING);
    expect_success(t, &run);
}

/* <A x, y> = <x, A^T y>. Random vectors are all but orthogonal, which would hide an error in a few pixels, so
 * the identity is also tried along x = A^T y, and along what an error at the frame's corners would move. */
static void adjoint_is_adjoint(trial *t)
{
    pel_run run = run_of(t, 1);
    const pel_linop *a = any_operator(t, &run, 20000);
    const pel_vec y = any_batch(&run, a->range, between(t, 1, 2));
    const pel_vec back = applied(pel_linop_adjoint, a, a->domain, y), corners = pel_vec_like(back);
    pel_vec_fill(corners, 0);
    corners.data[0] = corners.data[pel_vec_size(corners) - 1] = 1;
    const pel_vec directions[] = {any_batch(&run, a->domain, y.shape.n), back, corners};
    for (size_t i = 0; i < PEL_COUNT(directions); i++) {
        const pel_vec x = directions[i], ax = applied(pel_linop_forward, a, a->range, x);
        expect_at_most(t, "<A x, y> - <x, A^T y>", fabs(pel_vec_dot(ax, y) - pel_vec_dot(x, back)),
                       ROUNDING * (pel_vec_norm(x) + pel_vec_norm(ax)) * pel_vec_norm(y));
    }
    expect_success(t, &run);
}

/* What linop.h promises of V. */
static void modes_keep_their_promises(trial *t)
{
    pel_run run = run_of(t, 1);
    const pel_linop *a = any_measurement(t, &run, 20000).a;
    const pel_vec x = any_batch(&run, a->domain, between(t, 1, 2)), y = any_batch(&run, a->range, x.shape.n);
    const pel_vec m = applied(pel_linop_analyse, a, a->modes, x);
    const pel_vec ax = applied(pel_linop_forward, a, a->range, x);
    const pel_vec back = applied(pel_linop_adjoint, a, a->domain, y);
    const double x_limit = ROUNDING * pel_vec_norm(x), y_limit = ROUNDING * pel_vec_norm(y);

    expect_at_most(t, "A V V^T x - A x", distance(applied(pel_linop_forward_modes, a, a->range, m), ax),
                   x_limit);
    expect_at_most(t, "(V^T A^T) y - V^T (A^T y)",
                   distance(applied(pel_linop_adjoint_modes, a, a->modes, y),
                            applied(pel_linop_analyse, a, a->modes, back)),
                   y_limit);
    if (a->complete) {
        expect_at_most(t, "V V^T x - x", distance(applied(pel_linop_synthesise, a, a->domain, m), x),
                       x_limit);
        expect_at_most(t, "|V^T x| - |x|", fabs(pel_vec_norm(m) - pel_vec_norm(x)), x_limit);
    }
    if (a->diagonal) {
        pel_vec_multiply(m, m, a->gain);
        expect_at_most(t, "V gain V^T x - A^T A x",
                       distance(applied(pel_linop_synthesise, a, a->domain, m),
                                applied(pel_linop_adjoint, a, a->domain, ax)),
                       x_limit);
    }
    expect_success(t, &run);
}

/* |A^T (y - A z) + lambda (r - z)|, which is 0 at the solve's z for lambda = sigma^2 / c. */
static double residual_of(const pel_solver *solver, pel_vec z, pel_vec r, double lambda)
{
    const pel_vec misfit = applied(pel_linop_forward, solver->a, solver->a->range, z);
    pel_vec_combine(misfit, 1, solver->y, -1, misfit);
    const pel_vec residual = applied(pel_linop_adjoint, solver->a, solver->a->domain, misfit);
    pel_vec_combine3(residual, 1, residual, lambda, r, -lambda, z);
    return pel_vec_norm(residual);
}

/* The solver measures its residual through a preconditioner whose gains lie from lambda to about 1 + lambda,
 * so the plain residual may be sqrt(1 + 1 / lambda) times its tolerance. The second solve starts warm. */
static void solve_leaves_no_residual(trial *t)
{
    pel_run run = run_of(t, 1);
    const pel_linop *a = any_operator(t, &run, 2000);
    const pel_vec y = any_batch(&run, a->range, between(t, 1, 2));
    const double sigma = log_uniform(t, 0.01, 0.5);
    pel_solver solver = pel_solver_begin(a, y, sigma);
    for (int i = 0; i < 2; i++) {
        const double lambda = log_uniform(t, 0.003, 30);
        const pel_vec r = any_batch(&run, a->domain, y.shape.n), z = pel_vec_like(r);
        describe(t, " lambda %.2g", lambda);
        pel_solve(&solver, z, r, sigma * sigma / lambda);
        const double start = residual_of(&solver, r, r, lambda) + (1 + lambda) * pel_vec_norm(z);
        expect_at_most(t, "the residual, as a share", residual_of(&solver, z, r, lambda) / start,
                       4 * solver.tolerance * sqrt(1 + 1 / lambda));
    }
    expect_success(t, &run);
}

/* A x, A^T y and a few steps of a solve, for the last `count` of a batch of two. */
static void results_with(pel_vec results[3], trial *t, pel_run *run, size_t count)
{
    const pel_linop *a = any_operator(t, run, 150000);
    pel_vec x = any_batch(run, a->domain, 2), y = any_batch(run, a->range, 2);
    if (count == 1) {
        x = pel_vec_item(x, 1);
        y = pel_vec_item(y, 1);
    }
    pel_solver solver = pel_solver_begin(a, y, 0.05);
    solver.max_iterations = 2;
    results[0] = pel_vec_item(applied(pel_linop_forward, a, a->range, x), count - 1);
    results[1] = pel_vec_item(applied(pel_linop_adjoint, a, a->domain, y), count - 1);
    pel_solve(&solver, x, x, 0.1);
    results[2] = pel_vec_item(x, count - 1);
}

static void threads_and_batch_change_no_bit(trial *t)
{
    static const char *const names[] = {"the change in A x", "the change in A^T y",
                                        "the change in the solve"};
    pel_run alone = run_of(t, 1), shared = run_of(t, between(t, 2, 7));
    trial twin = *t;
    pel_vec want[3], got[3];
    results_with(want, t, &alone, 1);
    results_with(got, &twin, &shared, 2);
    for (size_t i = 0; i < PEL_COUNT(names); i++)
        expect_at_most(t, names[i], vec_error(got[i], want[i]), 0);
    expect_success(t, &alone);
    expect_success(t, &shared);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROPERTY(measurement_is_its_formula, 150),     PROPERTY(adjoint_is_adjoint, 200),
        PROPERTY(modes_keep_their_promises, 150),      PROPERTY(solve_leaves_no_residual, 100),
        PROPERTY(threads_and_batch_change_no_bit, 80),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
