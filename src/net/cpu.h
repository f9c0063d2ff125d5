/* cpu.h: the CPU's net and plan, for the tests and benchmarks that choose the kernels or look at
 * the steps. */
#ifndef PEL_NET_CPU_H
#define PEL_NET_CPU_H

#include "net/executor.h"
#include "net/net.h"

typedef struct pel_cpu_plan {
    pel_net_plan base;
    pel_program program;
    pel_executor executor;
    float *memory;  /* The arena, or one for each image if the gradient needs them, and then the scratch. */
    size_t threads; /* The most that the scratch can serve. */
    bool has_run;
} pel_cpu_plan;

/* pel_net_create with the kernels given. */
pel_status pel_net_create_with(pel_net **out, const pel_graph *graph, const pel_kernels *kernels,
                               pel_precision precision, pel_run *run);

#endif
