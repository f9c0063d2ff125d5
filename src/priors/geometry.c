#include "priors/geometry.h"

#include "base/memory.h"

#include <math.h>

typedef struct value_facts {
    size_t cell;  /* The side of one of its pixels, in pixels of the input. */
    size_t reach; /* How far from a cut it is affected, in pixels of the input. */
    pel_value last_use;
    double freed; /* Bytes of the values that this one is the last to read. */
} value_facts;

static void trace(value_facts *facts, const pel_node *node, pel_value v)
{
    const pel_resample resample = node->feed.resample;
    size_t cell = facts[node->feed.x].cell;
    size_t reach = pel_max(facts[node->feed.x].reach, facts[node->feed.x2].reach);
    if (resample == PEL_UP2 || resample == PEL_SHUFFLE2)
        cell = pel_max(cell / 2, 1);
    else if (resample != PEL_SAME_SIZE)
        reach = pel_round_up(reach, cell *= 2);
    if (node->op == PEL_OP_CONV) {
        reach += cell * (size_t)(node->conv.size / 2);
        reach = pel_round_up(reach, cell *= (size_t)node->conv.stride);
    }
    facts[v] = (value_facts){.cell = cell, .reach = pel_max(reach, facts[node->tail.residual].reach)};
    facts[node->feed.x].last_use = facts[node->feed.x2].last_use = facts[node->tail.residual].last_use = v;
}

pel_status pel_graph_geometry(pel_geometry *out, const pel_graph *g, pel_error *err)
{
    value_facts *facts = pel_alloc_zeroed((size_t)g->end, sizeof *facts);
    if (!facts)
        return pel_fail(err, PEL_ERR_MEMORY, "out of memory for the network");
    *out = (pel_geometry){.multiple = 1, .local = true};
    facts[PEL_INPUT].cell = 1;
    for (pel_value v = PEL_INPUT + 1; v < g->end; v++) {
        const pel_node *node = &g->nodes[v];
        trace(facts, node, v);
        out->multiple = pel_max(out->multiple, facts[v].cell);
        out->local &= !node->feed.norm.groups && node->op != PEL_OP_ATTENTION;
    }
    out->halo = facts[g->outputs[0]].reach;

    /* A plain call holds each value until its last use. A gradient holds them all, and as much again as a
     * plain call for its way back. */
    double live = 0, total = 0;
    for (pel_value v = PEL_INPUT; v < g->end; v++) {
        const double bytes = (double)sizeof(float) * g->nodes[v].channels / pow((double)facts[v].cell, 2);
        facts[facts[v].last_use].freed += bytes;
        total += bytes;
        out->bytes[false] = fmax(out->bytes[false], live + bytes);
        live += bytes - facts[v].freed;
    }
    out->bytes[true] = total + out->bytes[false];
    pel_free(facts);
    return PEL_OK;
}
