/* Bare networks for peers.py, which loads this as a shared library and times it in one process with the
 * peers. */
#include "models/model.h"
#include "net/cpu.h"

#include <stdlib.h>

#define EXPORT __attribute__((visibility("default")))

typedef struct contender {
    pel_run run;
    pel_model model;
    pel_net *net;
    pel_net_plan *plan;
    float *conditioning;
} contender;

static contender *begin(void)
{
    contender *c = calloc(1, sizeof *c);
    if (!c)
        abort();
    c->run = pel_run_begin(0);
    return c;
}

static contender *plan(contender *c, bool exact, int side, bool gradient)
{
    const pel_precision precision = exact ? PEL_PRECISION_EXACT : PEL_PRECISION_FAST;
    if (pel_net_create(&c->net, c->model.graph, precision, &c->run) != PEL_OK)
        return c;
    c->net->ops->plan(&c->plan, c->net, (pel_net_plan_spec){1, side, side, gradient}, &c->run);
    c->conditioning = pel_run_alloc(&c->run, c->model.graph->conditioning_size + 1, sizeof(float));
    return c;
}

EXPORT contender *peers_open(const char *path, bool exact, int side, bool gradient)
{
    contender *c = begin();
    pel_model_load(&c->model, path, NULL, &c->run.error);
    return plan(c, exact, side, gradient);
}

EXPORT contender *peers_open_convolution(const float *weight, const float *bias, int channels, bool exact,
                                         int side)
{
    contender *c = begin();
    pel_graph *g = c->model.graph = pel_graph_create(channels);
    const pel_conv conv = {channels, 3, .weight = weight};
    pel_graph_output(g, pel_graph_conv(g, (pel_feed){.x = PEL_INPUT}, conv, (pel_tail){.bias = bias}));
    return plan(c, exact, side, false);
}

/* NULL if all is well. */
EXPORT const char *peers_error(const contender *c)
{
    return pel_run_ok(&c->run) ? NULL : c->run.error.message;
}

EXPORT const char *peers_kernels(void)
{
    return pel_net_kernels();
}

/* The whole call, from the noise level onwards; and then the gradient, if there is a dy. */
EXPORT void peers_call(contender *c, float *y, const float *x, double tau, float *dx, const float *dy,
                       size_t threads)
{
    c->run.threads = threads;
    if (c->model.prepare)
        c->model.prepare(&c->model, c->conditioning, tau, NULL, &c->run);
    c->net->ops->forward(c->plan, &y, x, c->conditioning, &c->run);
    if (dy)
        c->net->ops->gradient(c->plan, dx, dy, &c->run);
}

/* Repeats a lone convolution on its last input. Like oneDNN's, it reads and writes its own layout. */
EXPORT void peers_convolve(contender *c)
{
    const pel_cpu_plan *p = (const pel_cpu_plan *)c->plan;
    pel_step_run(&p->executor, &p->program.steps[1]);
}

EXPORT void peers_close(contender *c)
{
    if (c->net) {
        c->net->ops->plan_destroy(c->plan);
        c->net->ops->destroy(c->net);
    }
    pel_model_free(&c->model);
    pel_run_end(&c->run, NULL);
    free(c);
}
