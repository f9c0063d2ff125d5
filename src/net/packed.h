/* packed.h: the packed copies of a net's weights. Each is made by the first plan that needs it, and then
 * shared. */
#ifndef PEL_NET_PACKED_H
#define PEL_NET_PACKED_H

#include "base/run.h"
#include "net/program.h"

typedef struct pel_packed pel_packed;

/* NULL when memory runs out. */
pel_packed *pel_packed_create(const pel_graph *graph, const pel_kernels *kernels);
void pel_packed_destroy(pel_packed *w);

/* Sets layout.weights in each of the program's convolutions. Threads may call it at once. */
pel_status pel_packed_provide(pel_packed *w, pel_program *p, pel_run *run);

/* How many floats that would pack now. */
size_t pel_packed_missing(pel_packed *w, const pel_program *p);

#endif
