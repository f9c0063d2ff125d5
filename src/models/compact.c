#include "models/compact.h"

#include <math.h>

enum { MAX_LEVELS = 5 };

static double dot(const float *weight, const double *values, size_t count)
{
    double sum = 0;
    for (size_t j = 0; j < count; j++)
        sum += weight[j] * values[j];
    return sum;
}

void pel_compact_condition(const pel_compact *c, float *conditioning, const double *conditions)
{
    const size_t n = c->conditions;
    for (const pel_modulation *m = c->blocks; m < c->blocks + c->count; m++) {
        const size_t width = m->scale.count;
        for (size_t i = 0; i < width; i++) {
            conditioning[m->scale.offset + i] = (float)exp(dot(m->weight + i * n, conditions, n));
            conditioning[m->shift.offset + i] = (float)dot(m->weight + (width + i) * n, conditions, n);
        }
    }
}

typedef struct builder {
    pel_compact *c;
    pel_weights *w;
    pel_graph *g;
} builder;

static pel_value conv3(builder b, pel_feed feed, int outputs, pel_value residual, const char *name,
                       const char *part)
{
    const int inputs = pel_graph_channels(b.g, feed.x) * (feed.resample == PEL_UNSHUFFLE2 ? 4 : 1);
    const float *weight = pel_weights_floats(b.w, PEL_DIMS(outputs, inputs, 3, 3), "%s%s", name, part);
    return pel_graph_conv(b.g, feed, (pel_conv){.channels = outputs, .size = 3, .weight = weight},
                          (pel_tail){.residual = residual});
}

/* x + second(relu(scale first(x) + shift)), for each block that the file has under WAY.LEVEL. */
static pel_value blocks(builder b, pel_value x, const char *way, int level)
{
    const int width = pel_graph_channels(b.g, x);
    for (int i = 0; pel_weights_ok(b.w); i++) {
        const pel_name name = pel_name_of("%s%s.%d.%d.", b.c->prefix, way, level, i);
        if (!pel_weights_has(b.w, "%sfirst", name.text))
            break;
        if (b.c->count == PEL_MAX_BLOCKS) {
            pel_weights_fail(b.w, PEL_ERR_LIMIT, "the network has more than %d residual blocks",
                             PEL_MAX_BLOCKS);
            break;
        }
        pel_modulation *m = &b.c->blocks[b.c->count++];
        m->weight = pel_weights_floats(b.w, PEL_DIMS(2 * width, (int)b.c->conditions), "%snoise", name.text);
        m->scale = pel_graph_span(b.g, (size_t)width);
        m->shift = pel_graph_span(b.g, (size_t)width);

        const pel_value hidden = conv3(b, (pel_feed){.x = x}, width, PEL_NO_VALUE, name.text, "first");
        const pel_feed feed = {.x = hidden, .scale = m->scale, .shift = m->shift, .act = PEL_RELU};
        x = conv3(b, feed, width, x, name.text, "second");
    }
    return x;
}

static pel_value levels(builder b, pel_value x)
{
    const char *prefix = b.c->prefix;
    pel_value skips[MAX_LEVELS];
    int level = 0;
    for (;; level++) {
        x = skips[level] = blocks(b, x, "encode", level);
        if (level + 1 == MAX_LEVELS || !pel_weights_has(b.w, "%sdown.%d", prefix, level))
            break;
        x = pel_weights_halve(b.w, b.g, x, "%sdown.%d", prefix, level);
    }
    for (;; level--) {
        x = blocks(b, x, "decode", level);
        if (level == 0 || !pel_weights_has(b.w, "%sup.0", prefix))
            return x;
        x = pel_weights_double(b.w, b.g, x, skips[level - 1], "%sup.%d", prefix, level - 1);
    }
}

pel_value pel_compact_build(pel_compact *c, pel_weights *w, pel_graph *g, int outputs)
{
    const builder b = {c, w, g};
    const pel_feed packed = {.x = PEL_INPUT, .resample = PEL_UNSHUFFLE2};
    const int width = pel_weights_dim(w, 0, "%shead", c->prefix);
    const pel_value x = levels(b, conv3(b, packed, width, PEL_NO_VALUE, c->prefix, "head"));
    return conv3(b, (pel_feed){.x = x}, outputs, PEL_NO_VALUE, c->prefix, "tail");
}
