/* Many small Toeplitz systems at once, on the host. */
#ifndef PEL_BASE_TOEPLITZ_H
#define PEL_BASE_TOEPLITZ_H

#include "base/vec.h"

/* Both vectors are one plane of (real, imaginary) pairs, and each column of pairs is a system of its own:
 *     sum over j of t[i - j] x[j] + ridge x[i] = b[i],    with t[-k] = conj t[k].
 * It must be positive definite. x replaces b. */
void pel_solve_toeplitz(pel_vec b, pel_vec t, double ridge);

#endif
