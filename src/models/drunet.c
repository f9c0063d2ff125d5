/* DRUNet (Zhang et al. 2021), under the names of DPIR and deepinv. It maps an image on [0, 1], and a channel
 * that holds the noise's standard deviation, to the clean image. */
#include "models/model.h"

enum { LEVELS = 3, MAX_BLOCKS = 64 };

/* It was trained up to tau = 0.4. Having no biases, it treats more noise as it would less contrast, which
 * holds up until the noise is about as large as the range of the image. */
static const double TAU_MIN = 0.002, TAU_MAX = 2;

static pel_scaling prepare(__attribute__((unused)) const pel_model *model,
                           __attribute__((unused)) float *conditioning, double tau,
                           __attribute__((unused)) const pel_hint *hint, __attribute__((unused)) pel_run *run)
{
    return (pel_scaling){.in = 0.5, .in_shift = 0.5, .level = tau / 2, .out = 2, .out_shift = -1};
}

static pel_value block(pel_model *m, pel_value x, const char *name)
{
    const pel_conv conv = {.channels = pel_graph_channels(m->graph, x), .size = 3};
    const pel_value hidden =
        pel_weights_conv(m->weights, m->graph, (pel_feed){.x = x}, conv, (pel_tail){0}, "%s.res.0", name);
    return pel_weights_conv(m->weights, m->graph, (pel_feed){.x = hidden, .act = PEL_RELU}, conv,
                            (pel_tail){.residual = x}, "%s.res.2", name);
}

static pel_value blocks(pel_model *m, pel_value x, pel_name stage, int first, int count)
{
    for (int i = first; i < first + count; i++)
        x = block(m, x, pel_name_of("%s.%d", stage.text, i).text);
    return x;
}

static pel_value add(pel_model *m, pel_value a, pel_value b)
{
    return pel_graph_map(m->graph, (pel_feed){.x = a}, (pel_tail){.residual = b});
}

/* One level of the U, with all those below it and without its closing skip. */
static pel_value level(pel_model *m, pel_value x, int depth, int count)
{
    if (depth > LEVELS) /* A lone block has no number. */
        return count == 1 ? block(m, x, "m_body") : blocks(m, x, pel_name_of("m_body"), 0, count);
    const pel_name down = pel_name_of("m_down%d", depth), up = pel_name_of("m_up%d", depth);
    x = blocks(m, x, down, 0, count);
    const pel_value halved = pel_weights_halve(m->weights, m->graph, x, "%s.%d.weight", down.text, count);
    x = add(m, level(m, halved, depth + 1, count), halved);
    x = pel_weights_double(m->weights, m->graph, x, PEL_NO_VALUE, "%s.0.weight", up.text);
    return blocks(m, x, up, 1, count);
}

void pel_build_drunet(pel_model *model, pel_weights *w)
{
    const int width = pel_weights_dim(w, 0, "m_head.weight");
    model->channels = pel_weights_dim(w, 0, "m_tail.weight");
    model->prepare = prepare;
    model->tau_min = TAU_MIN;
    model->tau_max = TAU_MAX;
    pel_graph *g = model->graph = pel_weights_graph(w, model->channels + 1);

    int count = 1;
    while (count < MAX_BLOCKS && pel_weights_has(w, "m_body.%d.res.0.weight", count))
        count++;
    const pel_value head = pel_weights_conv(
        w, g, (pel_feed){.x = PEL_INPUT}, (pel_conv){.channels = width, .size = 3}, (pel_tail){0}, "m_head");
    const pel_feed last = {.x = add(model, level(model, head, 1, count), head)};
    pel_graph_output(g, pel_weights_conv(w, g, last, (pel_conv){.channels = model->channels, .size = 3},
                                         (pel_tail){0}, "m_tail"));
}
