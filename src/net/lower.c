/* lower.c: turns a graph's nodes into steps, fusing what the kernels can fuse and splitting off what they
 * cannot. */
#include <assert.h>
#include <stdlib.h>

#include "net/program.h"

/* A node makes at most 3 steps, and a step's gradient at most 5 more. A step makes at most 2 tensors. */
enum { STEPS_PER_NODE = 18, TENSORS_PER_STEP = 2 };

typedef struct value {
    pel_tensor_id tensor; /* 0 while the value is left for its reader to fuse. */
    int uses;
    pel_value reader; /* The last one; none if that is the caller. */
} value;

typedef struct lowering {
    pel_program *p;
    const pel_graph *graph;
    const pel_extent *extents;
    value *values;
} lowering;

pel_tensor_id pel_program_tensor(pel_program *p, int h, int w, int channels)
{
    const int width = (int)pel_round_up(channels, p->panel);
    p->tensors[p->tensor_count] = (pel_tensor){.h = h, .w = w, .channels = channels, .width = width};
    return p->tensor_count++;
}

pel_tensor_id pel_program_emit(pel_program *p, pel_step step, int h, int w, int channels)
{
    step.gain = step.gain != 0 ? step.gain : 1;
    step.residual_gain = step.residual_gain != 0 ? step.residual_gain : 1;
    step.y[0] = pel_program_tensor(p, h, w, channels);
    p->steps[p->step_count++] = step;
    return step.y[0];
}

void pel_program_free(pel_program *p)
{
    free(p->tensors);
    free(p->steps);
}

static bool is_affine(const pel_feed *f)
{
    return f->norm.groups || f->scale.count || f->shift.count;
}

static bool only_resamples(const pel_feed *f, pel_resample resample)
{
    return !f->x2 && !is_affine(f) && f->act == PEL_LINEAR && f->resample == resample;
}

static bool has_tail(const pel_node *n)
{
    return n->tail.bias || n->tail.shift.count || n->tail.residual || n->tail.gain != 1;
}

static bool is_bare_map(const pel_node *n, pel_resample resample)
{
    return n->op == PEL_OP_MAP && only_resamples(&n->feed, resample) && !has_tail(n);
}

static bool is_pointwise(const pel_node *n)
{
    return n->op == PEL_OP_CONV && n->conv.size == 1 && pel_conv_pad_end(&n->conv) == 0;
}

/* The node that reads v, if nothing else does. */
static const pel_node *sole_reader(const lowering *l, pel_value v)
{
    return l->values[v].uses == 1 && l->values[v].reader ? &l->graph->nodes[l->values[v].reader] : NULL;
}

static bool feeds_only(const lowering *l, pel_value v, pel_resample resample)
{
    const pel_node *reader = sole_reader(l, v);
    return reader && reader->feed.x == v && only_resamples(&reader->feed, resample);
}

/* Whether v needs no tensor, because its one reader does its work in passing. */
static bool is_fused(const lowering *l, pel_value v)
{
    const pel_node *n = &l->graph->nodes[v], *reader = sole_reader(l, v);
    assert(l->graph->nodes);
    if (v == PEL_INPUT) /* Unshuffled by the import. */
        return feeds_only(l, v, PEL_UNSHUFFLE2);
    if (!reader && (l->values[v].uses != 1 || !is_bare_map(n, PEL_SHUFFLE2)))
        return false;
    if (!reader) /* Shuffled by the export. */
        return l->values[n->feed.x].tensor != 0;
    if (is_bare_map(n, PEL_UP2)) /* Repeated by the sink that adds it. */
        return reader->tail.residual == v;
    /* A transposed convolution, scattered by its own store. */
    return is_pointwise(n) && !has_tail(n) && n->feed.resample == PEL_SAME_SIZE && reader->op == PEL_OP_MAP &&
           feeds_only(l, v, PEL_SHUFFLE2);
}

/* A step that reads the feed, up to its resampling. */
static pel_step read_feed(lowering *l, const pel_feed *f)
{
    pel_program *p = l->p;
    pel_step s = {.x = {l->values[f->x].tensor, l->values[f->x2].tensor}};
    const pel_tensor shape = pel_source_shape(p, &s), *first = &p->tensors[s.x[0]];
    if (s.x[1] && first->channels != first->width) {
        s.kind = PEL_STEP_SPLICE;
        s = (pel_step){.x = {pel_program_emit(p, s, shape.h, shape.w, shape.channels)}};
    }
    if (is_affine(f)) {
        s.feed = f;
        s.affine = pel_program_tensor(p, PEL_AFFINE_LINES, 1, shape.channels);
    }
    for (int i = 0; i < 2 && s.x[i] && f->norm.groups; i++)
        p->tensors[s.x[i]].moments = true;
    s.act = f->act;
    s.up = f->resample == PEL_UP2;
    return s;
}

/* A map that gives the node's whole feed. */
static pel_step map_feed(lowering *l, pel_value v)
{
    const pel_node *n = &l->graph->nodes[v];
    const pel_extent e = l->extents[v];
    if (!l->values[n->feed.x].tensor) {
        assert(n->feed.x == PEL_INPUT);
        const pel_step import = {.kind = PEL_STEP_IMPORT, .shuffled = true};
        return (pel_step){PEL_STEP_MAP,
                          .x = {pel_program_emit(l->p, import, e.feed_h, e.feed_w, n->feed_channels)}};
    }
    static const pel_mapping mappings[] = {
        [PEL_DOWN2] = PEL_MAP_MEAN, [PEL_UNSHUFFLE2] = PEL_MAP_UNSHUFFLE, [PEL_SHUFFLE2] = PEL_MAP_SHUFFLE};
    pel_step s = read_feed(l, &n->feed);
    s.kind = PEL_STEP_MAP;
    s.mapping = mappings[n->feed.resample];
    s.window = (pel_window){.size = 2, .stride = 2};
    return s;
}

/* A step whose source is the node's whole feed. */
static pel_step source_feed(lowering *l, pel_value v)
{
    const pel_node *n = &l->graph->nodes[v];
    const pel_step map = map_feed(l, v);
    if (map.mapping == PEL_MAP_SAME)
        return map;
    return (pel_step){
        .x = {pel_program_emit(l->p, map, l->extents[v].feed_h, l->extents[v].feed_w, n->feed_channels)}};
}

static pel_step convolution(lowering *l, pel_value v)
{
    const pel_node *n = &l->graph->nodes[v];
    const bool gathers = is_pointwise(n) && n->feed.resample == PEL_UNSHUFFLE2 && l->values[n->feed.x].tensor;
    pel_step s = gathers ? read_feed(l, &n->feed) : source_feed(l, v);
    s.kind = PEL_STEP_CONV;
    /* Unshuffling and a 1x1 convolution are a 2x2 one of stride 2, with the same weights. */
    s.window =
        gathers ? (pel_window){2, 2, 0, l->extents[v].w}
                : (pel_window){n->conv.size, n->conv.stride, pel_conv_pad_start(&n->conv), l->extents[v].w};
    const ptrdiff_t taps = (ptrdiff_t)s.window.size * s.window.size;
    s.filter =
        (pel_filter){n->conv.weight, .out = taps * pel_source_shape(l->p, &s).channels, .in = taps, .tap = 1};
    s.filter.node = v;
    return s;
}

/* The 1x1 convolution v and the shuffle that follows it: output 4 c + i is tap i of channel c. */
static pel_step scattering_convolution(lowering *l, pel_value v)
{
    pel_step s = convolution(l, v);
    s.shuffled = true;
    s.filter.tap = s.filter.out;
    s.filter.out *= 4;
    return s;
}

static pel_step operation(lowering *l, pel_value v)
{
    const pel_node *n = &l->graph->nodes[v];
    if (n->op == PEL_OP_INPUT)
        return (pel_step){.kind = PEL_STEP_IMPORT};
    if (n->op == PEL_OP_ATTENTION)
        return (pel_step){PEL_STEP_ATTENTION, .x = {l->values[n->feed.x].tensor}, .index = n->heads};
    if (n->op == PEL_OP_CONV)
        return convolution(l, v);
    if (n->op == PEL_OP_MAP) {
        const bool scatters = n->feed.x != PEL_INPUT && !l->values[n->feed.x].tensor;
        return scatters ? scattering_convolution(l, n->feed.x) : map_feed(l, v);
    }
    pel_step pool = source_feed(l, v);
    pool.kind = PEL_STEP_MAP;
    pool.mapping = PEL_MAP_MAX;
    pool.window = (pel_window){.size = n->conv.size, .stride = n->conv.stride};
    return pool;
}

/* The tensor of v or, if v is a resampling left for its reader, of what it resamples. */
static pel_tensor_id tensor_under(const lowering *l, pel_value v, bool *resampled)
{
    *resampled = v && !l->values[v].tensor;
    return l->values[*resampled ? l->graph->nodes[v].feed.x : v].tensor;
}

static void lower_node(lowering *l, pel_value v)
{
    const pel_node *n = &l->graph->nodes[v];
    pel_step s = operation(l, v);
    s.tail = &n->tail;
    s.gain = s.residual_gain = n->tail.gain;
    s.residual[0] = tensor_under(l, n->tail.residual, &s.residual_up);
    l->values[v].tensor = pel_program_emit(l->p, s, l->extents[v].h, l->extents[v].w, n->channels);
}

static void count_uses(lowering *l)
{
    const pel_graph *g = l->graph;
    for (pel_value v = PEL_INPUT + 1; v < g->end; v++) {
        const pel_value read[] = {g->nodes[v].feed.x, g->nodes[v].feed.x2, g->nodes[v].tail.residual};
        for (int i = 0; i < 3; i++) {
            l->values[read[i]].uses++;
            l->values[read[i]].reader = v;
        }
    }
    for (int i = 0; i < g->output_count; i++)
        l->values[g->outputs[i]].uses++;
}

static void lower_all(lowering *l)
{
    count_uses(l);
    for (pel_value v = PEL_INPUT; v < l->graph->end; v++)
        if (!is_fused(l, v))
            lower_node(l, v);
    /* Exports come last, so that an output may overwrite the input. */
    for (int i = 0; i < l->graph->output_count; i++) {
        pel_step export = {.kind = PEL_STEP_EXPORT, .index = i};
        export.x[0] = tensor_under(l, l->graph->outputs[i], &export.shuffled);
        l->p->steps[l->p->step_count++] = export;
    }
    l->p->forward_count = l->p->step_count;
}

pel_status pel_program_lower(pel_program *p, const pel_graph *graph, int h, int w, int panel, pel_error *err)
{
    const size_t nodes = graph->end, steps = (nodes + PEL_MAX_OUTPUTS) * STEPS_PER_NODE;
    *p = (pel_program){.panel = panel, .tensor_count = 1};
    p->steps = calloc(steps, sizeof *p->steps);
    p->tensors = calloc(steps * TENSORS_PER_STEP, sizeof *p->tensors);
    pel_extent *extents = calloc(nodes, sizeof *extents);
    value *values = calloc(nodes, sizeof *values);

    pel_status status;
    if (!p->steps || !p->tensors || !extents || !values)
        status = pel_fail(err, PEL_ERR_MEMORY, "out of memory for the network's plan");
    else if ((status = pel_graph_extents(extents, graph, h, w, err)) == PEL_OK)
        lower_all(&(lowering){p, graph, extents, values});
    free(extents);
    free(values);
    return status;
}
