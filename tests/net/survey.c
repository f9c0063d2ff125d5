#include "net/survey.h"

#include <math.h>
#include <stdio.h>

#include "net/cpu.h"
#include "net/specimen.h"

static bool passes(const specimen *s, int index, const pel_kernels *k, pel_precision precision)
{
    pel_run run = {.threads = 1 + index % 2};
    pel_net *net;
    if (pel_net_create_with(&net, s->graph, k, precision, &run) != PEL_OK)
        return false;
    const specimen_errors errors = specimen_try(s, net, &run);
    net->ops->destroy(net);

    /* The limits that docs/engine.md promises. A gradient passes through the layers twice, and an error of
     * size e flips a fraction e of the ReLUs, which moves the gradient by sqrt(e). */
    const bool int16 = precision == PEL_PRECISION_FAST && k->int16;
    const double limit = int16 ? 3e-3 : 2e-5,
                 gradient_limit = int16 && !s->smooth ? 2 * sqrt(limit) : 3 * limit;
    if (errors.output <= limit && errors.gradient <= gradient_limit)
        return true;
    fprintf(stderr, "specimen %d, %s, %s: error %g, in the gradient %g. %s\n", index, k->name,
            int16 ? "int16" : "float32", errors.output, errors.gradient, run.error.message);
    return false;
}

int survey_kernels(int first, int end)
{
    int misses = 0;
    for (int index = first; index < end; index++) {
        const specimen s = specimen_make(index);
        const pel_kernels *k;
        for (int i = 0; (k = pel_kernels_at(i)); i++) {
            misses += !passes(&s, index, k, PEL_PRECISION_EXACT);
            misses += k->int16 && !passes(&s, index, k, PEL_PRECISION_FAST);
        }
        pel_graph_destroy(s.graph);
    }
    return misses;
}
