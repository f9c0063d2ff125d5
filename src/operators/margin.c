/* A blur H with an unknown boundary is a periodic one whose measurement lacks a margin. Were the margin's
 * values u known, and y + u with them, the solve would be one filter:
 *     z = r + H^T (H H^T + lambda)^-1 e,    e = y + u - H r.
 * The right u is the one that this z blurs to (Reeves 2005), which makes G e vanish in the margin, for
 *     G = lambda (H H^T + lambda)^-1.
 * Conjugate gradients find it. The margin is a border of rows and a border of columns. Along a border G is
 * diagonal in Fourier space and across it Toeplitz, so each border is solved exactly, and only their crossing
 * is left to the iteration. One or two steps then do what ten would on the scene itself. */
#include "operators/margin.h"

#include "base/cpu.h"
#include "base/memory.h"
#include "base/toeplitz.h"
#include "operators/operators.h"

/* A border's solve takes the square of its thickness for each pixel of its length. */
enum { THICKEST = 400 };

typedef enum border { ROWS, COLUMNS, BORDERS } border;

/* A plane of margin holds one border after the other, the columns turned into rows. Where they cross, their
 * values add up. */
static pel_shape border_shape(const pel_linop *a, border b)
{
    const pel_shape scene = a->domain, frame = a->range;
    return b == ROWS ? (pel_shape){1, 1, scene.h - frame.h, scene.w}
                     : (pel_shape){1, 1, scene.w - frame.w, scene.h};
}

static pel_vec border_of(const pel_linop *a, pel_vec margin, border b)
{
    const size_t skipped = b == COLUMNS ? pel_shape_size(border_shape(a, ROWS)) : 0;
    return pel_vec_wrap(margin.run, margin.data ? margin.data + skipped : NULL, border_shape(a, b));
}

static bool begin(pel_solver *solver)
{
    const pel_shape rows = border_shape(solver->a, ROWS), columns = border_shape(solver->a, COLUMNS),
                    y = solver->y.shape;
    if (!(solver->sigma > 0) || pel_max(rows.h, columns.h) > THICKEST)
        return false;
    solver->start =
        pel_vec_host(solver->y.run, (pel_shape){y.n, y.c, 1, pel_shape_size(rows) + pel_shape_size(columns)});
    solver->cold_factor = 2; /* A reflection is a poor start for the margin. */
    return true;
}

static size_t few_iterations(double stiffness)
{
    return (size_t)lround(fmin(1.1 * pow(stiffness, 0.22), 6));
}

/* The rows of a plane from `first` on, or its columns, wrapping around. */
static void take_border(pel_vec out, pel_vec plane, border b, size_t first)
{
    const pel_mark mark = pel_run_mark(out.run);
    const pel_vec part =
        b == ROWS ? pel_vec_shaped(plane, out.shape) : pel_vec_resized(plane, out.shape.w, out.shape.h);
    pel_vec_window(part, plane, b == ROWS ? (ptrdiff_t)first : 0, b == ROWS ? 0 : (ptrdiff_t)first,
                   PEL_EDGE_PERIODIC);
    (b == ROWS ? pel_vec_copy : pel_vec_transpose)(out, pel_vec_on_host(part));
    pel_run_release(out.run, mark);
}

/* Each border starts where the frame ends. */
static void take_margin(const pel_linop *a, pel_vec margin, pel_vec plane)
{
    take_border(border_of(a, margin, ROWS), plane, ROWS, a->cut.top + a->range.h);
    take_border(border_of(a, margin, COLUMNS), plane, COLUMNS, a->cut.left + a->range.w);
}

/* The adjoint of that, added to the plane. */
static void add_margin(const pel_linop *a, pel_vec plane, pel_vec margin)
{
    const pel_mark mark = pel_run_mark(plane.run);
    const pel_vec turned = border_of(a, margin, COLUMNS),
                  columns = pel_vec_resized(turned, turned.shape.w, turned.shape.h);
    pel_vec_transpose(columns, turned);
    pel_vec_fold(plane, pel_vec_on_device(border_of(a, margin, ROWS)), (ptrdiff_t)(a->cut.top + a->range.h),
                 0, PEL_EDGE_PERIODIC);
    pel_vec_fold(plane, pel_vec_on_device(columns), 0, (ptrdiff_t)(a->cut.left + a->range.w),
                 PEL_EDGE_PERIODIC);
    pel_run_release(plane.run, mark);
}

static pel_vec repeating_plane(pel_vec v, size_t index)
{
    return pel_vec_plane(v, index % pel_vec_planes(v));
}

/* The border of rows takes the crossing. */
static void clear_crossing(const pel_linop *a, pel_vec margin)
{
    const pel_vec columns = border_of(a, margin, COLUMNS);
    for (size_t x = 0; x < columns.shape.h && pel_run_ok(margin.run); x++)
        for (size_t y = a->cut.top + a->range.h; y < a->cut.top + a->domain.h; y++)
            columns.data[x * a->domain.h + y % a->domain.h] = 0;
}

static void suggest(const pel_solver *solver, pel_vec x)
{
    const pel_linop *a = solver->a;
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec blurred = pel_vec_like(pel_vec_plane(x, 0));
    const pel_vec spectrum = pel_vec_shaped(x, pel_spectrum_shape(blurred.shape));
    for (size_t i = 0; i < pel_vec_planes(x); i++) {
        pel_vec_fft(spectrum, pel_vec_plane(x, i));
        pel_vec_complex_multiply(spectrum, spectrum, repeating_plane(a->cut.transfer, i), false);
        pel_vec_ifft(blurred, spectrum);
        take_margin(a, pel_vec_plane(solver->start, i), blurred);
        clear_crossing(a, pel_vec_plane(solver->start, i));
    }
    pel_run_release(x.run, mark);
}

/* One plane's system. */
typedef struct plane_system {
    const pel_linop *a;
    pel_vec transfer, gain;
    double lambda;
    pel_vec toeplitz[BORDERS]; /* G across each border, for each frequency along it. */
    double ridge;
    pel_vec plane, e, work; /* Scratch: pixels, and two spectra. */
} plane_system;

static void apply_g(const plane_system *s, pel_vec out, pel_vec spectrum)
{
    PEL_MAP(out, QUOTIENT, .a = spectrum, .b = s->gain, .p = 1 / s->lambda, .q = 1);
}

/* The Toeplitz entries are the transforms of the first rows of G's kernel. */
static void find_toeplitz(plane_system *s)
{
    pel_run *run = s->plane.run;
    const pel_mark mark = pel_run_mark(run);
    /* The spectrum of an impulse is the same in every row. */
    const pel_vec one = pel_vec_host(run, (pel_shape){1, 1, 1, 1}),
                  impulse = pel_vec_resized(one, 1, s->plane.shape.w);
    const pel_vec row = pel_vec_resized(one, 1, s->e.shape.w);
    pel_vec_fill(one, 1 / sqrt((double)s->plane.shape.h));
    pel_vec_window(impulse, one, 0, 0, PEL_EDGE_ZERO);
    pel_vec_fft(row, impulse);
    pel_vec_window(s->e, pel_vec_on_device(row), 0, 0, PEL_EDGE_PERIODIC);
    apply_g(s, s->e, s->e);
    pel_vec_ifft(s->plane, s->e);
    s->ridge =
        3e-6 * pel_vec_norm(s->plane); /* Above the rounding error of G, which could make it negative. */
    for (border b = ROWS; b < BORDERS; b++) {
        const pel_vec rows = pel_vec_host(run, border_shape(s->a, b));
        take_border(rows, s->plane, b, 0);
        pel_cpu_fft_rows(s->toeplitz[b], rows);
        pel_vec lines = s->toeplitz[b];
        lines.shape = (pel_shape){1, rows.shape.h, 1, lines.shape.w};
        pel_unscale_spectrum(lines, rows.shape.w);
    }
    pel_run_release(run, mark);
}

/* Solves each border as if there were no other. */
static void precondition(const plane_system *s, pel_vec out, pel_vec margin)
{
    for (border b = ROWS; b < BORDERS; b++) {
        const pel_mark mark = pel_run_mark(out.run);
        const pel_vec spectra = pel_vec_like(s->toeplitz[b]);
        pel_cpu_fft_rows(spectra, border_of(s->a, margin, b));
        pel_solve_toeplitz(spectra, s->toeplitz[b], s->ridge);
        pel_cpu_ifft_rows(border_of(s->a, out, b), spectra);
        pel_run_release(out.run, mark);
    }
}

/* Improves the margin u, and with it the spectrum of e. */
static void conjugate_gradients(pel_solver *solver, const plane_system *s, pel_vec u)
{
    const pel_vec gradient = pel_vec_like(u), descent = pel_vec_like(u), direction = pel_vec_like(u);
    const pel_vec change = pel_vec_like(s->e);
    pel_vec_fill(direction, 0);
    double first = 0, previous = INFINITY;
    for (size_t i = 0; i < solver->max_iterations; i++, solver->iterations++) {
        apply_g(s, s->work, s->e);
        pel_vec_ifft(s->plane, s->work);
        take_margin(s->a, gradient, s->plane);
        precondition(s, descent, gradient);
        const double rho = pel_vec_dot(gradient, descent);
        first = i == 0 ? rho : first;
        if (!(rho > solver->tolerance * solver->tolerance * first))
            break;
        pel_vec_combine(direction, -1, descent, rho / previous, direction);
        previous = rho;

        pel_vec_fill(s->plane, 0);
        add_margin(s->a, s->plane, direction);
        pel_vec_fft(change, s->plane);
        apply_g(s, s->work, change);
        /* The least along the direction, which stays safe once rounding is all that is left. */
        const double step = -pel_vec_dot(gradient, direction) / pel_vec_dot(change, s->work);
        if (!isfinite(step))
            break;
        pel_vec_combine(u, 1, u, step, direction);
        pel_vec_combine(s->e, 1, s->e, step, change);
    }
}

static void solve_plane(pel_solver *solver, const plane_system *s, pel_vec z, pel_vec r, size_t index)
{
    const pel_linop *a = s->a;
    const pel_vec u = pel_vec_plane(solver->start, index);
    pel_vec_window(s->plane, pel_vec_plane(solver->y, index), -(ptrdiff_t)a->cut.top, -(ptrdiff_t)a->cut.left,
                   PEL_EDGE_ZERO);
    add_margin(a, s->plane, u);
    pel_vec_fft(s->e, s->plane);
    pel_vec_fft(s->work, r);
    pel_vec_complex_multiply(s->work, s->work, s->transfer, false);
    pel_vec_combine(s->e, 1, s->e, -1, s->work);

    conjugate_gradients(solver, s, u);

    PEL_MAP(s->e, QUOTIENT, .a = s->e, .b = s->gain, .p = 1, .q = s->lambda);
    pel_vec_complex_multiply(s->e, s->e, s->transfer, true);
    pel_vec_ifft(s->plane, s->e);
    pel_vec_combine(z, 1, r, 1, s->plane);
}

static void solve(pel_solver *solver, pel_vec z, pel_vec r, double lambda)
{
    if (!solver->warm)
        suggest(solver, r);
    plane_system s = {solver->a, .lambda = lambda, .plane = pel_vec_like(pel_vec_plane(z, 0))};
    s.e = pel_vec_shaped(z, pel_spectrum_shape(s.plane.shape));
    s.work = pel_vec_like(s.e);
    for (border b = ROWS; b < BORDERS; b++)
        s.toeplitz[b] = pel_vec_host(z.run, pel_spectrum_shape(border_shape(s.a, b)));
    const pel_mark mark = pel_run_mark(z.run);
    for (size_t i = 0; i < pel_vec_planes(z); i++) {
        s.transfer = repeating_plane(s.a->cut.transfer, i);
        s.gain = repeating_plane(s.a->gain, i);
        if (i == 0 || !s.a->planewise)
            find_toeplitz(&s);
        solve_plane(solver, &s, pel_vec_plane(z, i), pel_vec_plane(r, i), i);
        pel_run_release(z.run, mark);
    }
}

const pel_own_solve pel_margin_solve = {solve, begin, suggest, few_iterations};
