#include "net/graph.h"

#include <stdint.h>
#include <stdlib.h>

/* Far above any real network, and low enough that products of two such counts fit an int. */
enum { MAX_CHANNELS = 1 << 14, MAX_KERNEL_SIZE = 15, MAX_SIDE = 1 << 15 };

struct pel_graph_block {
    struct pel_graph_block *next;
    float floats[];
};

static bool broken(const pel_graph *g)
{
    return !g || g->status != PEL_OK;
}

static pel_value refuse(pel_graph *g, pel_status status, const char *fault)
{
    g->status = status;
    g->fault = fault;
    return PEL_NO_VALUE;
}

static pel_value append(pel_graph *g, pel_node node)
{
    if (node.channels < 1 || node.channels > MAX_CHANNELS)
        return refuse(g, PEL_ERR_SHAPE, "has no channels, or more than 16384");
    if (g->end >= g->capacity) {
        const int capacity = 2 * g->capacity + 64;
        pel_node *nodes = realloc(g->nodes, (size_t)capacity * sizeof *nodes);
        if (!nodes)
            return refuse(g, PEL_ERR_MEMORY, "does not fit in memory");
        nodes[PEL_NO_VALUE] = (pel_node){0};
        g->nodes = nodes;
        g->capacity = capacity;
    }
    g->nodes[g->end] = node;
    return g->end++;
}

pel_graph *pel_graph_create(int input_channels)
{
    pel_graph *g = calloc(1, sizeof *g);
    if (!g)
        return NULL;
    g->end = PEL_INPUT;
    append(g, (pel_node){.op = PEL_OP_INPUT, .channels = input_channels});
    return g;
}

void pel_graph_destroy(pel_graph *g)
{
    if (!g)
        return;
    while (g->blocks) {
        struct pel_graph_block *next = g->blocks->next;
        free(g->blocks);
        g->blocks = next;
    }
    free(g->nodes);
    free(g);
}

pel_span pel_graph_span(pel_graph *g, size_t count)
{
    if (broken(g))
        return (pel_span){0};
    g->conditioning_size += count;
    return (pel_span){g->conditioning_size - count, count};
}

float *pel_graph_floats(pel_graph *g, size_t count)
{
    if (broken(g))
        return NULL;
    struct pel_graph_block *block =
        count < SIZE_MAX / 8 ? malloc(sizeof *block + count * sizeof(float)) : NULL;
    if (!block) {
        refuse(g, PEL_ERR_MEMORY, "does not fit in memory");
        return NULL;
    }
    block->next = g->blocks;
    g->blocks = block;
    return block->floats;
}

int pel_graph_channels(const pel_graph *g, pel_value v)
{
    return g && v >= PEL_INPUT && v < g->end ? g->nodes[v].channels : 0;
}

static bool span_fits(const pel_graph *g, pel_span span, int channels)
{
    return span.count == 0 ||
           (span.count == (size_t)channels && span.offset + span.count <= g->conditioning_size);
}

/* Sets node->feed_channels. Returns what is wrong with the feed, or NULL. */
static const char *resolve_feed(pel_node *node, const pel_graph *g)
{
    const pel_feed *f = &node->feed;
    const int first = pel_graph_channels(g, f->x), second = pel_graph_channels(g, f->x2), c = first + second;
    if (!first || (f->x2 && !second))
        return "reads a value that does not exist";
    if (f->norm.groups && (f->norm.groups < 0 || c % f->norm.groups))
        return "has channels that its normalisation's groups do not divide";
    if (f->norm.groups && (!f->norm.gamma || !f->norm.beta || !(f->norm.eps > 0)))
        return "has a normalisation without weights or without a positive epsilon";
    if (!span_fits(g, f->scale, c) || !span_fits(g, f->shift, c))
        return "has a scale or shift of the wrong length";
    if (f->resample == PEL_SHUFFLE2 && c % 4)
        return "shuffles channels that 4 does not divide";
    node->feed_channels = f->resample == PEL_SHUFFLE2 ? c / 4 : f->resample == PEL_UNSHUFFLE2 ? 4 * c : c;
    return NULL;
}

/* Sets node->channels. Returns what is wrong with the operation, or NULL. */
static const char *resolve_op(pel_node *node)
{
    const pel_conv *conv = &node->conv;
    node->channels = node->feed_channels;
    if (node->op == PEL_OP_ATTENTION) {
        node->channels /= 3;
        if (node->feed_channels % 3 || node->heads < 1 || node->channels % node->heads)
            return "has channels that its attention heads do not divide";
    }
    if (node->op == PEL_OP_CONV) {
        node->channels = conv->channels;
        if (!conv->weight || conv->size % 2 == 0)
            return "is a convolution without weights or of even size";
    }
    if (node->op == PEL_OP_CONV || node->op == PEL_OP_MAX_POOL)
        if (conv->size < 1 || conv->size > MAX_KERNEL_SIZE || conv->stride < 1 || conv->stride > conv->size)
            return "has a window above 15 pixels, or a stride above its window";
    return NULL;
}

static pel_value add(pel_graph *g, pel_node node)
{
    if (broken(g))
        return PEL_NO_VALUE;
    node.conv.stride = node.conv.stride ? node.conv.stride : 1;
    node.tail.gain = node.tail.gain != 0 ? node.tail.gain : 1;

    const char *fault = resolve_feed(&node, g);
    if (!fault)
        fault = resolve_op(&node);
    if (!fault && !span_fits(g, node.tail.shift, node.channels))
        fault = "has a shift of the wrong length";
    if (!fault && node.tail.residual && pel_graph_channels(g, node.tail.residual) != node.channels)
        fault = "adds a residual with another number of channels";
    return fault ? refuse(g, PEL_ERR_SHAPE, fault) : append(g, node);
}

pel_value pel_graph_conv(pel_graph *g, pel_feed feed, pel_conv conv, pel_tail tail)
{
    return add(g, (pel_node){.op = PEL_OP_CONV, .feed = feed, .conv = conv, .tail = tail});
}

pel_value pel_graph_map(pel_graph *g, pel_feed feed, pel_tail tail)
{
    return add(g, (pel_node){.op = PEL_OP_MAP, .feed = feed, .tail = tail});
}

pel_value pel_graph_attention(pel_graph *g, pel_value qkv, int heads)
{
    return add(g, (pel_node){.op = PEL_OP_ATTENTION, .feed = {.x = qkv}, .heads = heads});
}

pel_value pel_graph_max_pool(pel_graph *g, pel_feed feed, int size, int stride)
{
    return add(g, (pel_node){.op = PEL_OP_MAX_POOL, .feed = feed, .conv = {.size = size, .stride = stride}});
}

void pel_graph_output(pel_graph *g, pel_value v)
{
    if (broken(g))
        return;
    if (!pel_graph_channels(g, v) || g->output_count == PEL_MAX_OUTPUTS)
        refuse(g, PEL_ERR_SHAPE, "is an output that does not exist, or one too many");
    else
        g->outputs[g->output_count++] = v;
}

pel_status pel_graph_check(const pel_graph *g, pel_error *err)
{
    if (!g)
        return pel_fail(err, PEL_ERR_MEMORY, "out of memory for the network");
    if (g->status != PEL_OK)
        return pel_fail(err, g->status, "layer %d of the network %s", g->end - PEL_INPUT, g->fault);
    if (g->output_count == 0)
        return pel_fail(err, PEL_ERR_SHAPE, "the network has no output");
    return PEL_OK;
}

int pel_conv_pad_start(const pel_conv *conv)
{
    return conv->padding == PEL_PAD_END ? 0 : pel_conv_pad_end(conv);
}

int pel_conv_pad_end(const pel_conv *conv)
{
    return conv->padding == PEL_PAD_TWO ? 2 : conv->size / 2;
}

/* The two functions below return 0 for a side that the node cannot take. */
static int feed_side(const pel_node *node, int side)
{
    const pel_resample r = node->feed.resample;
    if (r == PEL_UP2 || r == PEL_SHUFFLE2)
        return side <= MAX_SIDE / 2 ? 2 * side : 0;
    if (r == PEL_DOWN2 || r == PEL_UNSHUFFLE2)
        return side % 2 ? 0 : side / 2;
    return side;
}

static int output_side(const pel_node *node, int side)
{
    if (side == 0 || (node->op != PEL_OP_CONV && node->op != PEL_OP_MAX_POOL))
        return side;
    if (node->op == PEL_OP_CONV)
        side += pel_conv_pad_start(&node->conv) + pel_conv_pad_end(&node->conv);
    return side < node->conv.size ? 0 : (side - node->conv.size) / node->conv.stride + 1;
}

static bool absent_or_same_size(const pel_extent *extents, pel_value v, pel_extent e)
{
    return !v || (extents[v].h == e.h && extents[v].w == e.w);
}

pel_status pel_graph_extents(pel_extent *extents, const pel_graph *g, int h, int w, pel_error *err)
{
    if (h < 1 || w < 1 || h > MAX_SIDE || w > MAX_SIDE)
        return pel_fail(err, PEL_ERR_SHAPE, "a network takes sides from 1 to %d, not %dx%d", MAX_SIDE, w, h);
    extents[PEL_NO_VALUE] = (pel_extent){0};
    extents[PEL_INPUT] = (pel_extent){h, w, h, w};
    for (pel_value v = PEL_INPUT + 1; v < g->end; v++) {
        const pel_node *node = &g->nodes[v];
        const pel_extent in = extents[node->feed.x];
        pel_extent *e = &extents[v];
        e->feed_h = feed_side(node, in.h);
        e->feed_w = feed_side(node, in.w);
        e->h = output_side(node, e->feed_h);
        e->w = output_side(node, e->feed_w);
        if (!e->h || !e->w || !absent_or_same_size(extents, node->feed.x2, in) ||
            !absent_or_same_size(extents, node->tail.residual, *e))
            return pel_fail(err, PEL_ERR_SHAPE,
                            "the network cannot take a %dx%d image: its layer %d does not fit a %dx%d input",
                            w, h, v - PEL_INPUT, in.w, in.h);
    }
    return PEL_OK;
}
