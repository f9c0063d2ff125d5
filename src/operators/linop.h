/* A linear measurement operator A, from images to observations.
 *
 * Operators live in the scratch memory of the run that built them and are constant, so other runs may share
 * them. Shapes are those of one image (n = 1); every function takes batches. A constructor returns NULL if,
 * and only if, the run has failed, and accepts NULL operators then. */
#ifndef PEL_OPERATORS_LINOP_H
#define PEL_OPERATORS_LINOP_H

#include "operators/local_gain.h"

typedef struct pel_linop pel_linop;
typedef struct pel_own_solve pel_own_solve;

/* `out` and `in` are distinct, `in` is left as it was, and the run of `out` lends scratch memory. */
typedef void pel_linop_fn(const pel_linop *a, pel_vec out, pel_vec in);

/* The modes of an operator are the orthonormal columns of a matrix V that makes A^T A diagonal, or
 * nearly so. */
typedef struct pel_linop_ops {
    pel_linop_fn *forward;       /* y = A x   */
    pel_linop_fn *adjoint;       /* x = A^T y */
    pel_linop_fn *analyse;       /* m = V^T x. NULL, with the next, where V = I. */
    pel_linop_fn *synthesise;    /* x = V m   */
    pel_linop_fn *forward_modes; /* y = A V m. NULL, with the next, where there is no short cut. */
    pel_linop_fn *adjoint_modes; /* m = V^T A^T y */
} pel_linop_ops;

/* A periodic blur, seen through a frame. */
typedef struct pel_cut {
    pel_vec transfer;
    size_t top, left;
} pel_cut;

/* First member of every concrete operator. */
struct pel_linop {
    const pel_linop_ops *ops;
    pel_shape domain, range, modes;

    /* The diagonal of V^T A^T A V, which may repeat over planes: the squared singular values if `diagonal`,
     * and otherwise an approximation that speeds up the solve. No data where none is known. */
    pel_vec gain;
    bool diagonal; /* A^T A = V diag(gain) V^T exactly. V may then leave out modes that A does not see. */
    bool complete; /* The modes span the whole domain, and have a gain: later operators can take them over. */
    bool planewise; /* It acts alike on each plane, and so takes any number of them. */

    pel_local_gain local; /* In place of modes and a gain, if A is a different filter in each place. */

    const pel_own_solve *own_solve; /* NULL unless it has one that is faster than its modes. See solver.h. */
    pel_cut cut;                    /* No data, unless A is just that. */
};

void pel_linop_forward(const pel_linop *a, pel_vec y, pel_vec x);
void pel_linop_adjoint(const pel_linop *a, pel_vec x, pel_vec y);
void pel_linop_analyse(const pel_linop *a, pel_vec m, pel_vec x);
void pel_linop_synthesise(const pel_linop *a, pel_vec x, pel_vec m);
void pel_linop_forward_modes(const pel_linop *a, pel_vec y, pel_vec m);
void pel_linop_adjoint_modes(const pel_linop *a, pel_vec m, pel_vec y);

/* A new vector in `space` (a->domain, a->range or a->modes), for as many images or planes as `batch` has. */
pel_vec pel_linop_vec(const pel_linop *a, pel_shape space, pel_vec batch);

/* out = second(a, first(b, in)), by way of a vector in the space `between`. */
void pel_linop_compose(pel_vec out, pel_linop_fn *second, const pel_linop *a, pel_shape between,
                       pel_linop_fn *first, const pel_linop *b, pel_vec in);

#endif
