/* Our own family: a small U-Net with no normalisation and no attention, so that tiles equal the whole image.
 * train/network.py is the same network in PyTorch. The tensors' names and shapes give its depth
 * and widths. */
#include "models/model.h"

#include <math.h>
#include <stdio.h>

enum { HARMONICS = 8, MAX_LEVELS = 5, MAX_BLOCKS = 64, PACKED_CHANNELS = 3 * 2 * 2 };

static const double SIGMA_DATA = 0.5;

/* How the noise level sets the scales and shifts of one residual block. */
typedef struct modulation {
    const float *weight; /* [logarithms of the scales, then shifts][HARMONICS] */
    pel_span scale, shift;
} modulation;

typedef struct compact {
    modulation blocks[MAX_BLOCKS];
    size_t count;
} compact;

static double series(const float *weight, const double *harmonics)
{
    double sum = 0;
    for (int j = 0; j < HARMONICS; j++)
        sum += weight[j] * harmonics[j];
    return sum;
}

static pel_scaling prepare(const pel_model *model, float *conditioning, double tau, pel_run *run)
{
    (void)run;
    const double position = log(tau / model->tau_min) / log(model->tau_max / model->tau_min);
    double harmonics[HARMONICS];
    for (int j = 0; j < HARMONICS; j++)
        harmonics[j] = cos(M_PI * j * position);

    const compact *c = model->state;
    for (const modulation *m = c->blocks; m < c->blocks + c->count; m++) {
        const size_t width = m->scale.count;
        for (size_t i = 0; i < width; i++) {
            conditioning[m->scale.offset + i] = (float)exp(series(m->weight + i * HARMONICS, harmonics));
            conditioning[m->shift.offset + i] = (float)series(m->weight + (width + i) * HARMONICS, harmonics);
        }
    }

    /* Karras et al. 2022, table 1: the network's input and its target both have unit variance. */
    const double deviation = hypot(tau, SIGMA_DATA), clean_share = SIGMA_DATA / deviation;
    return (pel_scaling){.in = 1 / deviation, .skip = clean_share * clean_share, .out = tau * clean_share};
}

static pel_value conv3(pel_model *model, pel_feed feed, int inputs, int outputs, pel_value residual,
                       const char *name, const char *part)
{
    const float *weight =
        pel_weights_floats(model->weights, PEL_DIMS(outputs, inputs, 3, 3), "%s%s", name, part);
    return pel_graph_conv(model->graph, feed, (pel_conv){.channels = outputs, .size = 3, .weight = weight},
                          (pel_tail){.residual = residual});
}

/* x + second(relu(scale first(x) + shift)), for each block that the file has under WAY.LEVEL. */
static pel_value blocks(pel_model *model, pel_value x, const char *way, int level)
{
    pel_weights *w = model->weights;
    compact *c = model->state;
    const int width = pel_graph_channels(model->graph, x);
    for (int i = 0; pel_weights_ok(w) && pel_weights_has(w, "%s.%d.%d.first", way, level, i); i++) {
        if (c->count == MAX_BLOCKS) {
            pel_weights_fail(w, PEL_ERR_LIMIT, "the network has more than %d residual blocks", MAX_BLOCKS);
            break;
        }
        char name[48];
        snprintf(name, sizeof name, "%s.%d.%d.", way, level, i);
        modulation *m = &c->blocks[c->count++];
        m->weight = pel_weights_floats(w, PEL_DIMS(2 * width, HARMONICS), "%snoise", name);
        m->scale = pel_graph_span(model->graph, (size_t)width);
        m->shift = pel_graph_span(model->graph, (size_t)width);

        const pel_value hidden = conv3(model, (pel_feed){.x = x}, width, width, PEL_NO_VALUE, name, "first");
        const pel_feed feed = {.x = hidden, .scale = m->scale, .shift = m->shift, .act = PEL_RELU};
        x = conv3(model, feed, width, width, x, name, "second");
    }
    return x;
}

static pel_value u_net(pel_model *model, pel_value x)
{
    pel_value skips[MAX_LEVELS];
    int level = 0;
    for (;; level++) {
        x = skips[level] = blocks(model, x, "encode", level);
        if (level + 1 == MAX_LEVELS || !pel_weights_has(model->weights, "down.%d", level))
            break;
        x = pel_weights_halve(model->weights, model->graph, x, "down.%d", level);
    }
    for (;; level--) {
        x = blocks(model, x, "decode", level);
        if (level == 0)
            return x;
        x = pel_weights_double(model->weights, model->graph, x, skips[level - 1], "up.%d", level - 1);
    }
}

void pel_build_compact(pel_model *model, pel_weights *w)
{
    model->prepare = prepare;
    model->channels = 3;
    model->knows_grey = true;
    model->tau_min = pel_config_number(w, "tau_min", 0.002, 1e-6, 0.1);
    model->tau_max = pel_config_number(w, "tau_max", 160, 1, 1e4);
    model->graph = pel_weights_graph(w, 3);
    if (!pel_model_state(model, sizeof(compact)))
        return;

    const int width = pel_weights_dim(w, 0, "head");
    const pel_feed packed = {.x = PEL_INPUT, .resample = PEL_UNSHUFFLE2};
    pel_value x = conv3(model, packed, PACKED_CHANNELS, width, PEL_NO_VALUE, "head", "");
    x = conv3(model, (pel_feed){.x = u_net(model, x)}, width, PACKED_CHANNELS, PEL_NO_VALUE, "tail", "");
    pel_graph_output(model->graph, pel_graph_map(model->graph, (pel_feed){.x = x, .resample = PEL_SHUFFLE2},
                                                 (pel_tail){0}));
}
