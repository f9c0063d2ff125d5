/* weights.h: the packed copies of a net's weights. Each is made by the first plan that needs it, and then
 * shared. */
#ifndef PEL_NET_WEIGHTS_H
#define PEL_NET_WEIGHTS_H

#include "base/run.h"
#include "net/program.h"

typedef struct pel_weights pel_weights;

/* NULL when memory runs out. */
pel_weights *pel_weights_create(const pel_graph *graph, const pel_kernels *kernels);
void pel_weights_destroy(pel_weights *w);

/* Sets layout.weights in each of the program's convolutions. Threads may call it at once. */
pel_status pel_weights_provide(pel_weights *w, pel_program *p, pel_run *run);

/* How many floats that would pack now. */
size_t pel_weights_missing(pel_weights *w, const pel_program *p);

#endif
