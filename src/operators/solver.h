/* The one linear solve that samplers need, for a measurement y = A x + sigma * (standard Gaussian noise). */
#ifndef PEL_OPERATORS_SOLVER_H
#define PEL_OPERATORS_SOLVER_H

#include "operators/linop.h"

/* Belongs to the run of `y`. */
typedef struct pel_solver {
    const pel_linop *a;
    pel_vec y;
    double sigma;

    /* Where A is not diagonal, conjugate gradients stop once the residual has shrunk by the factor
     * `tolerance`, or after `max_iterations`. */
    double tolerance;
    size_t max_iterations;
    /* Preconditioned iterations on the scene take sigma^2 / c to be at least this. Stopped early on a stiffer
     * system, they would leave errors far larger than the image where A is nearly blind. */
    double least_lambda;
    size_t iterations; /* Taken so far, over all solves and planes. */

    pel_vec data;  /* Where A is diagonal, room for pel_solver_data. */
    pel_vec start; /* Otherwise what the last solve left for the next to start from. */
    bool warm, has_data;
    const pel_own_solve *own; /* The operator's, if that suits the problem. */
    size_t cold_factor;       /* A solve from a rough guess needs so many times the iterations. */
} pel_solver;

/* A solve that an operator brings along. It needs `solve`, and `suggest` if it keeps a `start`. */
struct pel_own_solve {
    /* z = argmin |A z - y|^2 + lambda |z - r|^2. z may be r. */
    void (*solve)(pel_solver *solver, pel_vec z, pel_vec r, double lambda);
    /* Sets up `start`, or returns false to leave this problem to the general solve. */
    bool (*begin)(pel_solver *solver);
    void (*suggest)(const pel_solver *solver, pel_vec x);
    size_t (*few_iterations)(double stiffness);
};

/* A solver that converges to float precision. `y` is borrowed, and holds one measurement for each image. */
pel_solver pel_solver_begin(const pel_linop *a, pel_vec y, double sigma);

/* Enough for solves that each start from the last one's result, and need not converge: they come within about
 * 0.1 dB of those that do. The stiffness is 1 at the usual noise, and grows as that falls. */
size_t pel_few_iterations(const pel_solver *solver, double stiffness);

/* Call it after changing the values in `y`. */
void pel_solver_reload(pel_solver *solver);

/* V^T A^T y, where A is diagonal. */
pel_vec pel_solver_data(pel_solver *solver);

/* Starts the next iterative solve from x. */
void pel_solver_suggest(pel_solver *solver, pel_vec x);

/* z = argmin |A z - y|^2 / sigma^2 + |z - r|^2 / c = r + c A^T (sigma^2 I + c A A^T)^-1 (y - A r).
 * At sigma = 0 it is the projection onto A z = y. z may be r. */
void pel_solve(pel_solver *solver, pel_vec z, pel_vec r, double c);

/* The paper's implicit step, with its likelihood softened by s. z may be r.
 *     z = (I + omega H)^-1 (r + omega b) = r + omega A^T (sigma^2 I + (s + omega) A A^T)^-1 (y - A r) */
void pel_pull(pel_solver *solver, pel_vec z, pel_vec r, double omega, double s);

#endif
