/* A kernel that is slightly wrong repeats each edge at the frequencies that it erases. Those ghosts explain
 * the input as well as a clean picture would, so no residual shows them. But they run on into places where
 * the input has nothing but noise. */
#ifndef PEL_RESTORE_GHOSTS_H
#define PEL_RESTORE_GHOSTS_H

#include "likelihood/likelihood.h"

/* The root mean square of the detail that the scene x has in the worst such place, on [-1, 1].
 * `noise` is the input's own. */
double pel_ghost_strength(const pel_likelihood *l, pel_vec x, double noise);

#endif
