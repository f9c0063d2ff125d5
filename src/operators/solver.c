#include "operators/solver.h"

/* Without noise, a mode whose gain is below this is rounding error, and counts as unseen. */
static const double UNSEEN_GAIN = 1e-10;

pel_solver pel_solver_begin(const pel_linop *a, pel_vec y, double sigma)
{
    pel_solver solver = {a, y, sigma, .tolerance = 1e-5, .max_iterations = 1000, .cold_factor = 1};
    if (!pel_run_ok(y.run))
        return solver;
    if (a->own_solve && (!a->own_solve->begin || a->own_solve->begin(&solver)))
        solver.own = a->own_solve;
    if (a->diagonal)
        solver.data = pel_linop_vec(a, a->modes, y);
    else if (!solver.own)
        solver.start = pel_linop_vec(a, a->modes, y);
    return solver;
}

size_t pel_few_iterations(const pel_solver *solver, double stiffness)
{
    if (solver->own && solver->own->few_iterations)
        return solver->own->few_iterations(stiffness);
    if (solver->a->local.gains.data) /* Its windows follow A more closely than any one set of modes. */
        return (size_t)lround((solver->a->local.outlined ? 5 : 3) * fmin(sqrt(stiffness), 4));
    return (size_t)lround(4 * fmin(pow(stiffness, 0.65), 7));
}

void pel_solver_reload(pel_solver *solver)
{
    solver->has_data = false;
}

pel_vec pel_solver_data(pel_solver *solver)
{
    if (!solver->has_data)
        pel_linop_adjoint_modes(solver->a, solver->data, solver->y);
    solver->has_data = true;
    return solver->data;
}

/* Mode by mode, z = r + c (V^T A^T y - gain r) / (sigma^2 + c gain). */
static void solve_diagonal(pel_solver *solver, pel_vec z, pel_vec r, double c)
{
    const pel_linop *a = solver->a;
    const pel_vec m = pel_linop_vec(a, a->modes, z);
    const bool in_pixels = !a->ops->analyse; /* Then there is no need to copy. */
    if (!in_pixels)
        pel_linop_analyse(a, m, r);
    PEL_MAP(m, MODE_STEP, .a = pel_solver_data(solver), .b = in_pixels ? r : m, .c = a->gain, .p = c,
            .q = solver->sigma * solver->sigma, .r = solver->sigma > 0 ? 0 : UNSEEN_GAIN);
    const pel_vec step = in_pixels ? m : pel_vec_like(z);
    pel_linop_synthesise(a, step, m);
    pel_vec_combine(z, 1, r, 1, step);
}

/* At sigma = 0 the system is singular, and a preconditioner would choose another of its solutions than the
 * one nearest to r. */
static bool preconditioned(const pel_solver *solver)
{
    return (solver->a->gain.data || solver->a->local.gains.data) && solver->sigma > 0;
}

static void precondition(const pel_linop *a, pel_vec out, pel_vec residual, double lambda)
{
    if (a->gain.data)
        PEL_MAP(out, QUOTIENT, .a = residual, .b = a->gain, .p = 1, .q = lambda);
    else
        pel_local_gain_invert(&a->local, out, residual, lambda);
}

void pel_solver_suggest(pel_solver *solver, pel_vec x)
{
    if (!solver->start.data || !preconditioned(solver))
        return;
    if (solver->own)
        solver->own->suggest(solver, x);
    else
        pel_linop_analyse(solver->a, solver->start, x);
    solver->warm = true;
}

/* Moves the modes m towards the solution of (lambda I + V^T A^T A V) m = right-hand side, given the residual
 * at m, which it uses up. `seen` is scratch in the range of A. */
static void conjugate_gradients(pel_solver *solver, pel_vec m, pel_vec residual, pel_vec seen, double lambda)
{
    const pel_linop *a = solver->a;
    const pel_vec direction = pel_vec_like(m), work = pel_vec_like(m);
    double first = 0, previous = 0;
    for (size_t i = 0; i < solver->max_iterations; i++, solver->iterations++) {
        const pel_vec descent = !preconditioned(solver) ? residual : i == 0 ? direction : work;
        if (preconditioned(solver))
            precondition(a, descent, residual, lambda);
        const double rho = pel_vec_dot(residual, descent);
        first = i == 0 ? rho : first;
        if (rho <= solver->tolerance * solver->tolerance * first)
            break;
        if (i == 0)
            pel_vec_copy(direction, descent);
        else
            pel_vec_combine(direction, 1, descent, rho / previous, direction);
        previous = rho;

        pel_linop_forward_modes(a, seen, direction);
        const double step = rho / (pel_vec_dot(seen, seen) + lambda * pel_vec_dot(direction, direction));
        pel_vec_combine(m, 1, m, step, direction);
        if (i + 1 < solver->max_iterations && isfinite(step)) {
            pel_linop_adjoint_modes(a, work, seen);
            pel_vec_combine3(residual, 1, residual, -step, work, -step * lambda, direction);
        } else if (!isfinite(step)) {
            pel_run_fail(m.run, PEL_ERR_NUMERIC, "the linear solve left the finite numbers");
        }
    }
}

/* With a preconditioner, the last solution is the best start: it already fits the data near the frame's edge,
 * which is what converges slowly. Without one, the slow modes are those that A does not see. There z = r, so
 * the start is r plus the last solve's step. */
static void solve_part(pel_solver *solver, pel_vec z, pel_vec r, pel_vec y, pel_vec start, double lambda)
{
    const pel_linop *a = solver->a;
    const bool keep_step = !preconditioned(solver);
    const pel_vec m = start, residual = pel_vec_like(m), seen = pel_vec_like(y);

    const pel_mark mark = pel_run_mark(z.run);
    const pel_vec prior = pel_vec_like(m);
    pel_linop_analyse(a, prior, r);
    if (!solver->warm)
        pel_vec_copy(m, prior);
    else if (keep_step)
        pel_vec_combine(m, 1, m, 1, prior);

    /* residual = V^T A^T (y - A V m) + lambda (V^T r - m) */
    pel_linop_forward_modes(a, seen, m);
    pel_vec_combine(seen, 1, y, -1, seen);
    pel_linop_adjoint_modes(a, residual, seen);
    pel_vec_combine3(residual, 1, residual, lambda, prior, -lambda, m);
    if (!keep_step)
        pel_run_release(z.run, mark);

    conjugate_gradients(solver, m, residual, seen, lambda);
    pel_linop_synthesise(a, z, m);
    if (keep_step)
        pel_vec_combine(start, 1, m, -1, prior);
}

/* Separate systems are solved one by one, which takes less memory and keeps them independent of the batch. */
static void solve_iteratively(pel_solver *solver, pel_vec z, pel_vec r, double lambda)
{
    const pel_mark mark = pel_run_mark(z.run);
    pel_vec (*part)(pel_vec, size_t) = solver->a->planewise ? pel_vec_plane : pel_vec_item;
    for (size_t i = 0; i < (solver->a->planewise ? pel_vec_planes(z) : z.shape.n); i++) {
        solve_part(solver, part(z, i), part(r, i), part(solver->y, i), part(solver->start, i), lambda);
        pel_run_release(z.run, mark);
    }
}

void pel_solve(pel_solver *solver, pel_vec z, pel_vec r, double c)
{
    if (!pel_run_ok(z.run))
        return;
    const pel_mark mark = pel_run_mark(z.run);
    const double lambda = solver->sigma * solver->sigma / c;
    if (solver->own)
        solver->own->solve(solver, z, r, lambda);
    else if (solver->a->diagonal)
        solve_diagonal(solver, z, r, c);

    else
        solve_iteratively(solver, z, r, preconditioned(solver) ? fmax(lambda, solver->least_lambda) : lambda);
    solver->warm = true;
    pel_run_release(z.run, mark);
}

void pel_pull(pel_solver *solver, pel_vec z, pel_vec r, double omega, double s)
{
    if (s == 0) {
        pel_solve(solver, z, r, omega);
        return;
    }
    /* The pull goes the share omega / (s + omega) of the way to the solve at c = s + omega. */
    const pel_mark mark = pel_run_mark(z.run);
    const pel_vec solved = pel_vec_like(z);
    pel_solve(solver, solved, r, s + omega);
    pel_vec_combine(z, s / (s + omega), r, omega / (s + omega), solved);
    pel_run_release(z.run, mark);
}
