#include "net/specimen.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "net/reference.h"

/* Knuth's 64-bit linear congruential generator, on [0, 1). */
static double uniform(specimen *s)
{
    s->state = s->state * 6364136223846793005U + 1442695040888963407U;
    return (double)(s->state >> 11) * 0x1p-53;
}

static int below(specimen *s, int n)
{
    return (int)(uniform(s) * n);
}

static bool one_in(specimen *s, int n)
{
    return below(s, n) == 0;
}

specimen specimen_begin(uint64_t seed, int channels, int h, int w)
{
    return (specimen){pel_graph_create(channels), h, w, .state = (seed + 1) * 0x9E3779B97F4A7C15U};
}

float *specimen_floats(specimen *s, size_t count, double mean, double deviation)
{
    float *v = pel_graph_floats(s->graph, count);
    assert(v);
    for (size_t i = 0; i < count; i++)
        v[i] = (float)(mean + deviation * sqrt(12) * (uniform(s) - 0.5));
    return v;
}

pel_conv specimen_conv(specimen *s, int from, int to, int size)
{
    const size_t taps = (size_t)from * size * size;
    return (pel_conv){to, size, .weight = specimen_floats(s, taps * to, 0, 1 / sqrt((double)taps))};
}

pel_norm specimen_norm(specimen *s, int channels, int groups)
{
    const float *gamma = specimen_floats(s, channels, 1, 0.2);
    return (pel_norm){groups, 1e-5f, gamma, specimen_floats(s, channels, 0, 0.2)};
}

static pel_extent extent_of(const specimen *s, pel_value v)
{
    pel_extent *extents = calloc(s->graph->end, sizeof *extents);
    if (!extents || pel_graph_extents(extents, s->graph, s->h, s->w, NULL) != PEL_OK)
        abort();
    const pel_extent e = extents[v];
    free(extents);
    return e;
}

/* The reference's output at input + step * direction. */
static double *answer(const specimen *s, const float *direction, double step)
{
    double *input = calloc(s->input_size, sizeof *input);
    assert(input);
    for (size_t i = 0; i < s->input_size; i++)
        input[i] = s->input[i] + step * direction[i];
    double *output = reference_forward(s->graph, s->graph->outputs[0], input, s->h, s->w, s->conditioning);
    free(input);
    return output;
}

void specimen_finish(specimen *s, pel_value output)
{
    pel_graph *g = s->graph;
    pel_graph_output(g, output);
    const pel_extent e = extent_of(s, output);
    s->input_size = (size_t)pel_graph_channels(g, PEL_INPUT) * s->h * s->w;
    s->output_size = (size_t)pel_graph_channels(g, output) * e.h * e.w;
    s->input = s->input ? s->input : specimen_floats(s, s->input_size, 0.1, 1);
    s->conditioning = specimen_floats(s, g->conditioning_size, 0.8, 0.3);
    s->cotangent = specimen_floats(s, s->output_size, 0, 1);
    s->smooth = s->has_gradient = true;
    for (pel_value v = PEL_INPUT; v < g->end; v++) {
        s->smooth &= g->nodes[v].feed.act != PEL_RELU;
        s->has_gradient &= g->nodes[v].op != PEL_OP_MAX_POOL;
    }

    double *here = answer(s, s->input, 0);
    s->want = pel_graph_floats(g, s->output_size);
    for (size_t i = 0; i < s->output_size; i++)
        s->want[i] = (float)here[i];
    const double step = 1e-8;
    for (int d = 0; d < SPECIMEN_DIRECTIONS && s->has_gradient; d++) {
        s->directions[d] = specimen_floats(s, s->input_size, 0, 1);
        double *there = answer(s, s->directions[d], step);
        for (size_t i = 0; i < s->output_size; i++)
            s->slopes[d] += s->cotangent[i] * (there[i] - here[i]) / step;
        free(there);
    }
    free(here);
}

static pel_value conv(specimen *s, pel_feed feed, int to, int size, pel_value residual)
{
    const int from = pel_graph_channels(s->graph, feed.x) + pel_graph_channels(s->graph, feed.x2);
    const pel_conv c = specimen_conv(s, feed.resample == PEL_UNSHUFFLE2 ? 4 * from : from, to, size);
    return pel_graph_conv(s->graph, feed, c,
                          (pel_tail){specimen_floats(s, to, 0, 0.3), .residual = residual});
}

/* ADM's residual block. */
static pel_value block(specimen *s, pel_value x, pel_value x2, int to, pel_resample resample)
{
    pel_graph *g = s->graph;
    const int from = pel_graph_channels(g, x) + pel_graph_channels(g, x2);
    const pel_feed first = {x, x2, specimen_norm(s, from, 8), .act = PEL_SILU, .resample = resample};
    pel_feed second = {conv(s, first, to, 3, 0), .act = PEL_SILU};
    second.norm = specimen_norm(s, to, 8);
    second.scale = pel_graph_span(g, to);
    second.shift = pel_graph_span(g, to);
    if (resample != PEL_SAME_SIZE)
        x = pel_graph_map(g, (pel_feed){x, .resample = resample}, (pel_tail){0});
    return conv(s, second, to, 3, from != to ? conv(s, (pel_feed){.x = x, .x2 = x2}, to, 1, 0) : x);
}

static pel_value diffusion_unet(specimen *s)
{
    const pel_value top = conv(s, (pel_feed){.x = PEL_INPUT}, 32, 3, 0);
    pel_value x = block(s, block(s, top, 0, 32, PEL_DOWN2), 0, 64, PEL_SAME_SIZE);
    const pel_value qkv = conv(s, (pel_feed){x, .norm = specimen_norm(s, 64, 8)}, 3 * 64, 1, 0);
    x = conv(s, (pel_feed){.x = pel_graph_attention(s->graph, qkv, 2)}, 64, 1, x);
    x = block(s, block(s, x, 0, 64, PEL_UP2), top, 32,
              PEL_SAME_SIZE); /* Groups of 12 straddle the seam at 64. */
    return conv(s, (pel_feed){x, .norm = specimen_norm(s, 32, 8), .act = PEL_SILU}, 6, 3, 0);
}

/* Shuffles at both ends, and 2x2 convolutions of stride 2 both ways. */
static pel_value plain_unet(specimen *s)
{
    pel_graph *g = s->graph;
    const pel_value top = conv(s, (pel_feed){PEL_INPUT, .resample = PEL_UNSHUFFLE2}, 20, 3, 0);
    pel_value x = conv(s, (pel_feed){top, .resample = PEL_UNSHUFFLE2}, 40, 1, 0);
    x = conv(s, (pel_feed){conv(s, (pel_feed){.x = x}, 40, 3, 0), .act = PEL_RELU}, 40, 3, x);
    x = pel_graph_conv(g, (pel_feed){.x = x}, specimen_conv(s, 40, 80, 1), (pel_tail){0});
    x = pel_graph_map(g, (pel_feed){x, .resample = PEL_SHUFFLE2}, (pel_tail){.residual = top});
    x = conv(s, (pel_feed){.x = x}, 12, 3, 0);
    return pel_graph_map(g, (pel_feed){x, .resample = PEL_SHUFFLE2}, (pel_tail){0});
}

static pel_value alexnet(specimen *s)
{
    pel_conv first = specimen_conv(s, 3, 9, 11);
    first.stride = 4;
    first.padding = PEL_PAD_TWO;
    const pel_value x = pel_graph_conv(s->graph, (pel_feed){.x = PEL_INPUT}, first, (pel_tail){0});
    return conv(s, (pel_feed){.x = pel_graph_max_pool(s->graph, (pel_feed){x, .act = PEL_RELU}, 3, 2)}, 17, 5,
                0);
}

/* More than one chunk, with a seam inside the second. */
static pel_value deep_products(specimen *s)
{
    const pel_value a = conv(s, (pel_feed){.x = PEL_INPUT}, 160, 1, 0),
                    b = conv(s, (pel_feed){.x = PEL_INPUT}, 110, 1, 0);
    const pel_feed both = {a, b, specimen_norm(s, 270, 3), .act = PEL_SILU};
    return conv(s, both, 5, 3, conv(s, both, 5, 1, 0));
}

/* Many blocks, which wrap around lines of tiles that the edge cuts. */
static pel_value many_blocks(specimen *s)
{
    const pel_value x = conv(s, (pel_feed){.x = PEL_INPUT}, 4, 3, 0);
    return conv(s, (pel_feed){x, .norm = specimen_norm(s, 4, 2), .act = PEL_SILU}, 4, 3, x);
}

/* A value of this size, and of these channels unless they are 0; or none. */
static pel_value find_value(specimen *s, int h, int w, int channels)
{
    const int count = s->graph->end - PEL_INPUT, start = below(s, count);
    for (int i = 0; i < count; i++) {
        const pel_value v = PEL_INPUT + (start + i) % count;
        const pel_extent e = extent_of(s, v);
        if (e.h == h && e.w == w && (!channels || pel_graph_channels(s->graph, v) == channels))
            return v;
    }
    return PEL_NO_VALUE;
}

static pel_feed random_feed(specimen *s, pel_value x)
{
    pel_graph *g = s->graph;
    const pel_extent e = extent_of(s, x);
    const bool bare = one_in(s, 3);
    pel_feed f = {x, .x2 = !bare && one_in(s, 2) ? find_value(s, e.h, e.w, 0) : 0};
    const int channels = pel_graph_channels(g, x) + pel_graph_channels(g, f.x2);
    if (!bare) {
        const int groups = 1 + below(s, 4);
        if (one_in(s, 2) && e.h * e.w > 8)
            f.norm = specimen_norm(s, channels, channels % groups ? 1 : groups);
        f.scale = pel_graph_span(g, one_in(s, 3) ? channels : 0);
        f.shift = pel_graph_span(g, one_in(s, 3) ? channels : 0);
        f.act = one_in(s, 8) ? PEL_RELU : one_in(s, 3) ? PEL_LINEAR : PEL_SILU;
    }
    const pel_resample r = one_in(s, 2) ? PEL_SAME_SIZE : (pel_resample)(1 + below(s, 4));
    const bool can_grow = e.h * e.w < 150, can_shrink = e.h % 2 == 0 && e.w % 2 == 0;
    if ((r == PEL_UP2 && can_grow) || (r == PEL_SHUFFLE2 && can_grow && channels % 4 == 0) ||
        (r == PEL_DOWN2 && can_shrink) || (r == PEL_UNSHUFFLE2 && can_shrink && channels < 40))
        f.resample = r;
    return f;
}

/* Gives the last node a random tail. Its size and channels are known only once it stands in the graph. */
static void add_tail(specimen *s, pel_value v)
{
    const pel_extent e = extent_of(s, v);
    const int channels = pel_graph_channels(s->graph, v);
    const pel_value residual = find_value(s, e.h, e.w, channels);
    pel_tail tail = {.residual = residual != v ? residual : 0, .gain = one_in(s, 3) ? 0.7f : 1};
    tail.bias = one_in(s, 2) ? specimen_floats(s, channels, 0, 0.3) : NULL;
    tail.shift = pel_graph_span(s->graph, one_in(s, 3) ? channels : 0);
    s->graph->nodes[v].tail = tail;
}

static pel_value random_conv(specimen *s, pel_feed f, int side)
{
    static const int widths[] = {1, 4, 8, 8, 12, 32, 35};
    const int c = pel_graph_channels(s->graph, f.x) + pel_graph_channels(s->graph, f.x2);
    const int from = f.resample == PEL_SHUFFLE2 ? c / 4 : f.resample == PEL_UNSHUFFLE2 ? 4 * c : c;
    const int to = widths[below(s, 7)], size = one_in(s, 3) ? 1 : one_in(s, 8) ? 5 : 3;
    pel_conv conv = specimen_conv(s, from, to, size);
    if (side >= 6 && one_in(s, 3)) {
        conv.stride = size > 1 ? 1 + below(s, 3) : 1;
        conv.padding = (pel_padding)below(s, 3);
    }
    return pel_graph_conv(s->graph, f, conv, (pel_tail){0});
}

static pel_value tangle(specimen *s)
{
    pel_value x = PEL_INPUT;
    for (int i = below(s, 7); i >= 0; i--) {
        const pel_extent e = extent_of(s, x);
        const pel_feed f = random_feed(s, x);
        if (one_in(s, 8) && e.h * e.w < 150 && f.resample == PEL_SAME_SIZE) {
            const int heads = 1 + below(s, 3), d = one_in(s, 3) ? 40 : 5;
            x = pel_graph_attention(s->graph, conv(s, f, 3 * heads * d, 1, 0), heads);
            continue;
        }
        x = one_in(s, 3) ? pel_graph_map(s->graph, f, (pel_tail){0})
                         : random_conv(s, f, e.h < e.w ? e.h : e.w);
        if (!one_in(s, 3))
            add_tail(s, x);
    }
    return x;
}

specimen specimen_make(int index)
{
    static const struct {
        pel_value (*build)(specimen *s);
        int channels, h, w;
    } designs[SPECIMEN_DESIGNS] = {
        {diffusion_unet, 3, 10, 14}, {plain_unet, 3, 36, 44},   {alexnet, 3, 47, 35},
        {deep_products, 2, 9, 13},   {many_blocks, 1, 97, 131},
    };
    if (index < SPECIMEN_DESIGNS) {
        specimen s = specimen_begin(index, designs[index].channels, designs[index].h, designs[index].w);
        specimen_finish(&s, designs[index].build(&s));
        return s;
    }
    static const int channels[] = {1, 3, 4, 8, 32}, heights[] = {1, 4, 6, 8, 12, 13, 16},
                     widths[] = {2, 8, 10, 12, 17, 20};
    specimen s = specimen_begin(index, channels[index % 5], heights[index % 7], widths[index % 6]);
    specimen_finish(&s, tangle(&s));
    return s;
}

specimen_errors specimen_judge(const specimen *s, const float *output, const float *gradient)
{
    double miss = 0, size = 0;
    for (size_t i = 0; i < s->output_size; i++) {
        miss += pow((double)output[i] - s->want[i], 2);
        size += pow(s->want[i], 2);
    }
    specimen_errors errors = {miss == 0 ? 0 : sqrt(miss / size), 0};
    if (!gradient)
        return errors;
    /* For a random direction v of unit variance, (e . v)^2 is |e|^2 on average. */
    miss = size = 0;
    for (int d = 0; d < SPECIMEN_DIRECTIONS; d++) {
        double slope = 0;
        for (size_t i = 0; i < s->input_size; i++) {
            slope += (double)gradient[i] * s->directions[d][i];
            size += pow(gradient[i], 2);
        }
        miss += pow(slope - s->slopes[d], 2);
    }
    errors.gradient = miss == 0 ? 0 : sqrt(miss / size);
    return errors;
}

specimen_errors specimen_try(const specimen *s, const pel_net *net, pel_run *run)
{
    float *output = calloc(s->output_size + s->input_size, sizeof *output);
    assert(output);
    float *gradient = s->has_gradient ? output + s->output_size : NULL;
    specimen_errors errors = {NAN, NAN};
    pel_net_plan *plan;
    if (net->ops->plan(&plan, net, (pel_net_plan_spec){1, s->h, s->w, s->has_gradient}, run) == PEL_OK &&
        net->ops->forward(plan, &output, s->input, s->conditioning, run) == PEL_OK &&
        (!gradient || net->ops->gradient(plan, gradient, s->cotangent, run) == PEL_OK))
        errors = specimen_judge(s, output, gradient);
    net->ops->plan_destroy(plan);
    free(output);
    return errors;
}
