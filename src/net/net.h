/* net.h: a graph compiled for one device, and plans that run it at one size.
 *
 *     pel_net_create(&net, graph, PEL_PRECISION_FAST, run);
 *     net->ops->plan(&plan, net, (pel_net_plan_spec){.batch = 1, .h = 256, .w = 256}, run);
 *     net->ops->forward(plan, &output, input, conditioning, run);
 *
 * Images are dense planar floats, [batch][channels][h][w], in the memory of the net's device. The
 * conditioning vector is always in host memory. On the CPU, neither the thread count nor the batch changes a
 * bit of an image's result. */
#ifndef PEL_NET_NET_H
#define PEL_NET_NET_H

#include "base/run.h"
#include "net/graph.h"

typedef struct pel_net pel_net;
typedef struct pel_net_plan pel_net_plan;

typedef struct pel_net_plan_spec {
    int batch, h, w;
    bool gradient; /* Keep what `gradient` needs, which takes several times the memory. */
} pel_net_plan_spec;

typedef struct pel_net_ops {
    /* Allocates all that the two calls below need. The caller owns *out, which is NULL on failure. */
    pel_status (*plan)(pel_net_plan **out, const pel_net *net, pel_net_plan_spec spec, pel_run *run);
    /* One buffer for each of the graph's outputs; pel_graph_extents gives their sizes. An output as large as
     * the input may be the input's own buffer. */
    pel_status (*forward)(pel_net_plan *plan, float *const *outputs, const float *input,
                          const float *conditioning, pel_run *run);
    /* dx = J^T dy, where J is the Jacobian of the first output at the plan's last `forward`. May be called
     * again. */
    pel_status (*gradient)(pel_net_plan *plan, float *dx, const float *dy, pel_run *run);
    void (*plan_destroy)(pel_net_plan *plan); /* Accepts NULL. */
    void (*destroy)(pel_net *net);            /* After all of its plans. */
} pel_net_ops;

/* First member of every back end's net. Threads may share a net. */
struct pel_net {
    const pel_net_ops *ops;
    const pel_graph *graph; /* Borrowed. */
};

/* First member of every back end's plan. A plan owns the activations, so it serves one thread at a time. */
struct pel_net_plan {
    const pel_net *net;
    pel_net_plan_spec spec;
};

/* A net for the CPU, after pel_graph_check. It is cheap to make: the first plan that needs a layer's weights
 * in some form packs them, on all threads, and later plans share them. The caller owns *out, which is NULL on
 * failure. */
pel_status pel_net_create(pel_net **out, const pel_graph *graph, pel_precision precision, pel_run *run);

/* What a plan of a net for the CPU would allocate, in bytes. All zeros if it could not be made. */
typedef struct pel_net_plan_bytes {
    double activations;
    double weights; /* Those that no earlier plan has packed. */
} pel_net_plan_bytes;

pel_net_plan_bytes pel_net_memory(const pel_net *net, pel_net_plan_spec spec, size_t threads);

/* y = W x + b with W as [rows][columns], for the small dense layers that make a conditioning vector. b may be
 * NULL. */
void pel_matvec(float *y, const float *w, const float *x, const float *b, size_t rows, size_t columns,
                pel_run *run);

#endif
