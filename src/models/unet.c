#include "models/unet.h"

#include "net/net.h"

#include <math.h>
#include <string.h>

static void silu(float *x, int count)
{
    for (int i = 0; i < count; i++)
        x[i] /= 1 + expf(-x[i]);
}

static void apply(float *y, const pel_dense *dense, const float *x, pel_run *run)
{
    pel_matvec(y, dense->weight, x, dense->bias, (size_t)dense->rows, (size_t)dense->columns, run);
}

/* Sines and cosines of t f_i, with f_i = 10000^(-i / (n - shift)). The angles reach 1000 radians, where
 * single precision matters, so they are rounded just as they were in training. */
static void sinusoids(float *out, const pel_unet_time *time, float t)
{
    const int n = time->embed[0].columns / 2;
    float *cosines = time->cosines_first ? out : out + n, *sines = time->cosines_first ? out + n : out;
    for (int i = 0; i < n; i++) {
        const float angle = t * expf(-logf(10000) * (float)i / (float)(n - time->frequency_shift));
        cosines[i] = cosf(angle);
        sines[i] = sinf(angle);
    }
}

static void condition(float *conditioning, const pel_unet_time *time, double t, pel_run *run)
{
    float *waves = pel_run_alloc(run, (size_t)time->embed[0].columns, sizeof(float));
    float *hidden = pel_run_alloc(run, (size_t)time->embed[0].rows, sizeof(float));
    float *embedding = pel_run_alloc(run, (size_t)time->embed[1].rows, sizeof(float));
    if (!pel_run_ok(run))
        return;
    sinusoids(waves, time, (float)t);
    apply(hidden, &time->embed[0], waves, run);
    silu(hidden, time->embed[0].rows);
    apply(embedding, &time->embed[1], hidden, run);
    silu(embedding, time->embed[1].rows);

    for (int i = 0; i < time->projection_count; i++) {
        const struct pel_unet_projection *p = &time->projections[i];
        float *out = conditioning + p->shift.offset - p->scale.count;
        apply(out, &p->dense, embedding, run);
        for (size_t k = 0; k < p->scale.count; k++)
            out[k] += 1;
    }
}

static pel_scaling prepare(const pel_model *model, float *conditioning, double tau,
                           __attribute__((unused)) const pel_hint *hint, pel_run *run)
{
    const pel_unet_time *time = model->state;
    condition(conditioning, time, time->time_scale * pel_noise_time(&time->table, tau), run);

    const double a = 1 / sqrt(1 + tau * tau); /* x_t = a z */
    const pel_scaling scalings[] = {
        [PEL_PREDICTS_NOISE] = {.skip = 1, .out = -tau},
        [PEL_PREDICTS_IMAGE] = {.out = 1},
        [PEL_PREDICTS_VELOCITY] = {.skip = a * a, .out = -a * tau},
    };
    pel_scaling scaling = scalings[time->prediction];
    scaling.in = time->centre_input ? 2 * a : a;
    scaling.in_shift = time->centre_input ? -1 : 0;
    return scaling;
}

static pel_name within(pel_name block, const char *part)
{
    return pel_name_of("%s.%s", block.text, part);
}

int pel_unet_width(const pel_unet *u)
{
    return pel_graph_channels(u->model->graph, u->x);
}

/* A layer's bias tells its width. */
static int outputs_of(pel_unet *u, pel_name layer)
{
    return pel_weights_dim(u->w, 0, "%s.bias", layer.text);
}

static pel_value convolve(pel_unet *u, pel_feed feed, pel_conv conv, pel_tail tail, pel_name name)
{
    if (!conv.channels)
        conv.channels = outputs_of(u, name);
    tail.bias =
        pel_weights_floats(u->w, PEL_DIMS(conv.channels), "%s.bias", name.text); /* Not optional here. */
    return pel_weights_conv(u->w, u->model->graph, feed, conv, tail, "%s", name.text);
}

pel_dense pel_unet_dense(pel_unet *u, int rows, int columns, pel_name name)
{
    pel_dense dense = {.rows = rows, .columns = columns};
    if (!rows) /* An earlier failure has the true cause. */
        return dense;
    dense.weight = pel_weights_floats(u->w, PEL_DIMS(rows, columns), "%s.weight", name.text);
    dense.bias = pel_weights_floats(u->w, PEL_DIMS(rows), "%s.bias", name.text);
    return dense;
}

pel_norm pel_unet_norm(pel_unet *u, int channels, pel_name name)
{
    const pel_dense affine = pel_unet_dense(u, channels, 1, name);
    if (channels % u->groups)
        pel_weights_fail(u->w, PEL_ERR_FORMAT, "the %d channels of \"%s\" do not make %d groups", channels,
                         name.text, u->groups);
    return (pel_norm){u->groups, u->eps, affine.weight, affine.bias};
}

static bool has_room(pel_unet *u, int count)
{
    if (count == PEL_UNET_MAX_BLOCKS)
        pel_weights_fail(u->w, PEL_ERR_LIMIT, "the network has more than %d blocks", PEL_UNET_MAX_BLOCKS);
    return count < PEL_UNET_MAX_BLOCKS;
}

void pel_unet_push(pel_unet *u)
{
    if (has_room(u, u->skip_count))
        u->skips[u->skip_count++] = u->x;
}

static void unbalanced(pel_unet *u)
{
    pel_weights_fail(u->w, PEL_ERR_FORMAT,
                     "the network's encoder and decoder differ in their number of blocks");
}

pel_value pel_unet_pop(pel_unet *u)
{
    if (u->skip_count)
        return u->skips[--u->skip_count];
    unbalanced(u);
    return PEL_NO_VALUE;
}

bool pel_unet_begin(pel_unet *u, pel_model *model, const pel_unet_names *names)
{
    *u = (pel_unet){.model = model, .w = model->weights, .names = names, .groups = 32, .eps = 1e-5F};
    if (!(u->time = pel_model_state(model, sizeof *u->time)))
        return false;
    u->time->time_scale = 1;
    int columns = pel_weights_dim(u->w, 1, "%s.weight", names->embed[0]);
    for (int i = 0; i < 2; i++) {
        const pel_name layer = pel_name_of("%s", names->embed[i]);
        u->time->embed[i] = pel_unet_dense(u, outputs_of(u, layer), columns, layer);
        columns = u->time->embed[i].rows;
    }
    model->prepare = prepare;
    model->channels = pel_weights_dim(u->w, 1, "%s.weight", names->stem);
    model->graph = pel_weights_graph(u->w, model->channels);
    u->x = convolve(u, (pel_feed){.x = PEL_INPUT}, (pel_conv){.size = 3}, (pel_tail){0},
                    pel_name_of("%s", names->stem));
    pel_unet_push(u);
    return u->x != PEL_NO_VALUE;
}

void pel_unet_schedule(pel_unet *u, pel_betas kind, int steps, double first, double last)
{
    for (int t = 0; t < steps; t++)
        if (!pel_noise_table_append(&u->time->table, pel_beta(kind, t, steps, first, last)))
            pel_weights_fail(u->w, PEL_ERR_FORMAT, "the noise schedule has no valid beta at step %d", t);
}

void pel_unet_end(pel_unet *u)
{
    pel_model *model = u->model;
    if (u->skip_count)
        unbalanced(u);
    const pel_norm norm = pel_unet_norm(u, pel_unet_width(u), pel_name_of("%s", u->names->head_norm));
    const pel_name head = pel_name_of("%s", u->names->head);
    model->has_variance = outputs_of(u, head) == 2 * model->channels;
    const pel_conv conv = {.channels = (model->has_variance ? 2 : 1) * model->channels, .size = 3};
    pel_graph_output(model->graph, convolve(u, (pel_feed){.x = u->x, .norm = norm, .act = PEL_SILU}, conv,
                                            (pel_tail){0}, head));
    if (pel_weights_ok(u->w)) {
        model->tau_min = u->time->table.tau[0];
        model->tau_max = u->time->table.tau[u->time->table.steps - 1];
    }
}

/* Time enters a block as a shift, or as a scale and a shift, which takes twice the rows. */
static struct pel_unet_projection project_time(pel_unet *u, int width, pel_name name)
{
    const bool scales = outputs_of(u, name) == 2 * width;
    struct pel_unet_projection p = {
        pel_unet_dense(u, scales ? 2 * width : width, u->time->embed[1].rows, name), {0}, {0}};
    if (scales)
        p.scale = pel_graph_span(u->model->graph, (size_t)width);
    p.shift = pel_graph_span(u->model->graph, (size_t)width);
    if (has_room(u, u->time->projection_count))
        u->time->projections[u->time->projection_count++] = p;
    return p;
}

void pel_unet_residual(pel_unet *u, pel_value skip, pel_resample resample, pel_name block)
{
    const pel_unet_names *names = u->names;
    const int inputs = pel_unet_width(u) + pel_graph_channels(u->model->graph, skip);
    const int width = outputs_of(u, within(block, names->conv1));
    if (!u->x || !width)
        return;
    const struct pel_unet_projection time = project_time(u, width, within(block, names->projection));
    const pel_conv conv = {.channels = width, .size = 3};
    const pel_feed input = {.x = u->x, .x2 = skip, .resample = resample};

    pel_feed first = input, second = {.act = PEL_SILU};
    pel_tail between = {0};
    first.norm = pel_unet_norm(u, inputs, within(block, names->norm1));
    first.act = PEL_SILU;
    second.norm = pel_unet_norm(u, width, within(block, names->norm2));
    second.scale = time.scale;
    *(time.scale.count ? &second.shift : &between.shift) = time.shift;
    second.x = convolve(u, first, conv, between, within(block, names->conv1));

    pel_value residual = u->x;
    const pel_name shortcut = within(block, names->shortcut);
    if (inputs != width || pel_weights_has(u->w, "%s.weight", shortcut.text))
        residual = convolve(u, input, (pel_conv){.channels = width, .size = 1}, (pel_tail){0}, shortcut);
    else if (skip || resample)
        residual = pel_graph_map(u->model->graph, input, (pel_tail){0});
    u->x = convolve(u, second, conv, (pel_tail){.residual = residual, .gain = u->gain},
                    within(block, names->conv2));
}

void pel_unet_down(pel_unet *u, pel_padding padding, pel_name conv)
{
    u->x = convolve(u, (pel_feed){.x = u->x}, (pel_conv){.size = 3, .stride = 2, .padding = padding},
                    (pel_tail){0}, conv);
}

void pel_unet_up(pel_unet *u, pel_name conv)
{
    u->x =
        convolve(u, (pel_feed){.x = u->x, .resample = PEL_UP2}, (pel_conv){.size = 3}, (pel_tail){0}, conv);
}

void pel_unet_attention(pel_unet *u, pel_norm norm, const pel_unet_heads *heads, pel_name out)
{
    pel_graph *g = u->model->graph;
    const size_t c = (size_t)pel_unet_width(u), d = (size_t)heads->width;
    if (c && (d == 0 || c % d))
        pel_weights_fail(u->w, PEL_ERR_FORMAT, "the %zu channels of \"%s\" do not make heads of %zu", c,
                         out.text, d);
    if (!c || !d || !pel_weights_ok(u->w))
        return;
    float *weight = pel_graph_floats(g, 3 * c * c), *bias = pel_graph_floats(g, 3 * c);
    if (!weight || !bias)
        return;

    /* The graph wants all of q, then all of k, then all of v. */
    for (size_t row = 0; row < 3 * c; row += d) {
        const pel_dense *from = &heads->qkv[row / c];
        const size_t at = row % c / d * (size_t)heads->stride;
        memcpy(weight + row * c, from->weight + at * c, d * c * sizeof *weight);
        memcpy(bias + row, from->bias + at, d * sizeof *bias);
    }
    const pel_value qkv = pel_graph_conv(g, (pel_feed){.x = u->x, .norm = norm},
                                         (pel_conv){.channels = 3 * (int)c, .size = 1, .weight = weight},
                                         (pel_tail){.bias = bias});
    u->x = convolve(u, (pel_feed){.x = pel_graph_attention(g, qkv, (int)(c / d))},
                    (pel_conv){.channels = (int)c, .size = 1}, (pel_tail){.residual = u->x, .gain = u->gain},
                    out);
}
