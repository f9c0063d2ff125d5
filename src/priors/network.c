/* A call is split into pieces: each tile of each picture, where a picture is the planes that the network
 * takes at once. Pieces go through the network in batches. With C_i cutting piece i and P_i pasting it,
 *
 *     D(z) = skip z + out_shift + out sum_i P_i F(in C_i z + in_shift)
 *     (dD/dz)^T w = skip w + out in sum_i C_i^T F'^T P_i^T w */
#include "priors/network.h"

#include "base/memory.h"
#include "base/vec.h"
#include "priors/tiles.h"

#include <assert.h>

/* A gradient may take this many times the memory of a plain call. Past that it costs a second
 * forward pass. */
enum { GRADIENT_ALLOWANCE = 4 };

/* A restoration's answer hardly depends on what lies further away than this, though the network sees eight
 * times as far. With so short a halo, smaller tiles waste little too. */
enum { NEAR_HALO = 16 };
static const double NEAR_ALLOWANCE = 0.2;

/* Below this level the network must find faint noise on a strong signal, and 16-bit products would
 * blur it. */
static const double FAINT_NOISE = 0.012;

/* What a run holds for a prior between calls. */
typedef struct memory {
    pel_net_plan *plans[2]; /* Without and with a gradient, since some samplers alternate. */
    pel_vec z, variance;
    double tau;
    pel_hint hint;
    unsigned kept;
} memory;

/* One pass over all the pieces. */
typedef struct sweep {
    const pel_network_prior *prior;
    pel_run *run;
    pel_tiling tiling;
    size_t pieces, batch;
    bool grey; /* One plane stands for all three of the network's channels. */
    bool line; /* The pictures are one pixel high or wide. */

    const pel_hint *hint;
    pel_scaling scaling;
    float *conditioning;
    pel_net_plan *plan;
    pel_vec input, output; /* A batch of pieces. */
} sweep;

static void release(pel_vec v)
{
    if (v.data)
        v.backend->memory->free(v.data);
}

static void forget(void *state)
{
    memory *m = state;
    for (int i = 0; i < 2; i++)
        if (m->plans[i])
            m->plans[i]->net->ops->plan_destroy(m->plans[i]);
    release(m->z);
    release(m->variance);
    pel_free(m);
}

static memory *memory_of(const pel_prior *prior, pel_run *run)
{
    void **slot = pel_run_slot(run, prior, forget);
    if (slot && !*slot && !(*slot = pel_alloc_zeroed(1, sizeof(memory))))
        pel_run_fail(run, PEL_ERR_MEMORY, "out of memory for the prior");
    return slot ? *slot : NULL;
}

/* Makes *kept a vector like v that outlives the run's scratch. */
static void reserve(pel_vec *kept, pel_vec v)
{
    float *data = kept->data;
    if (!data || pel_vec_size(*kept) != pel_vec_size(v)) {
        release(*kept);
        if (!(data = v.backend->memory->alloc(pel_vec_size(v) * sizeof *data)))
            pel_run_fail(v.run, PEL_ERR_MEMORY, "out of %s memory for the prior", v.backend->memory->name);
    }
    *kept = v;
    kept->data = data;
}

/* What a call needs of its tiles. */
typedef enum need { NEAR_CONTEXT, WHOLE_CONTEXT, GRADIENT } need;

static sweep lay_out(const pel_network_prior *prior, pel_vec z, need what)
{
    const pel_model *model = &prior->model;
    const double allowance[] = {
        [NEAR_CONTEXT] = NEAR_ALLOWANCE, [WHOLE_CONTEXT] = 1, [GRADIENT] = GRADIENT_ALLOWANCE};
    pel_geometry geometry = prior->geometry;
    const double pixels =
        (double)prior->placement.activation_bytes * allowance[what] / geometry.bytes[what == GRADIENT];
    if (what == NEAR_CONTEXT)
        geometry.halo = pel_min(geometry.halo, NEAR_HALO);
    sweep s = {.prior = prior, .run = z.run, .grey = z.shape.c != 3 && model->channels == 3};
    s.line = z.shape.h == 1 || z.shape.w == 1;
    s.tiling = geometry.local ? pel_tiling_with_halo(z.shape.h, z.shape.w, &geometry, pixels)
                              : pel_tiling_with_fades(z.shape.h, z.shape.w, (size_t)model->training_h,
                                                      (size_t)model->training_w);
    s.pieces = pel_tiling_count(&s.tiling) * pel_vec_planes(z) / (s.grey ? 1 : (size_t)model->channels);
    const size_t fit = pel_max((size_t)pixels / (s.tiling.rows.side * s.tiling.columns.side), 1);
    s.batch = pel_ceil_div(s.pieces, pel_ceil_div(s.pieces, fit));
    /* A last batch that is not full costs as much as one that is. */
    while (pel_round_up(s.pieces, s.batch) - s.pieces > s.pieces / 32)
        s.batch--;
    return s;
}

/* Outside the levels that the network knows, it is called at the nearest one. Above them z shrinks until its
 * noise fits. Below them the score, (D - z) / tau^2, is held. */
static pel_scaling scaling_at(const pel_model *model, float *conditioning, double tau, const pel_hint *hint,
                              pel_run *run)
{
    const double known = fmin(fmax(tau, model->tau_min), model->tau_max);
    pel_scaling s = model->prepare(model, conditioning, known, hint, run);
    if (tau > known) {
        s.in *= known / tau;
        s.skip *= known / tau;
    } else if (tau < known) {
        const double share = pow(tau / known, 2);
        s.skip = 1 + share * (s.skip - 1);
        s.out *= share;
        s.out_shift *= share;
    }
    return s;
}

/* Copies of the same noise look stronger to a network than independent noise. Three equal channels have the
 * brightness of noise that is sqrt(3) times as strong. Padding turns a line's noise into stripes; of the
 * factors from 1 to 8, 2 removed the most of it from lines of photographs. */
static double apparent_noise(const sweep *s, double tau)
{
    return tau * (s->grey && !s->prior->model.knows_grey ? sqrt(3) : 1) * (s->line ? 2 : 1);
}

static pel_net_plan *plan_for(pel_net_plan **held, const pel_net *net, pel_net_plan_spec spec, pel_run *run)
{
    const pel_net_plan *old = *held;
    if (!old || old->net != net || old->spec.batch != spec.batch || old->spec.h != spec.h ||
        old->spec.w != spec.w) {
        net->ops->plan_destroy(*held);
        net->ops->plan(held, net, spec, run);
    }
    return *held;
}

static bool begin(sweep *s, memory *m, bool gradient)
{
    const pel_model *model = &s->prior->model;
    const pel_graph *g = model->graph;
    const size_t h = s->tiling.rows.side, w = s->tiling.columns.side;
    s->input = pel_vec_new(s->run, (pel_shape){s->batch, (size_t)pel_graph_channels(g, PEL_INPUT), h, w});
    s->output =
        pel_vec_new(s->run, (pel_shape){s->batch, (size_t)pel_graph_channels(g, g->outputs[0]), h, w});
    s->conditioning = pel_run_alloc(s->run, g->conditioning_size, sizeof(float));
    if (!pel_run_ok(s->run))
        return false;
    const double tau = apparent_noise(s, m->tau);
    s->hint = &m->hint;
    s->scaling = scaling_at(model, s->conditioning, tau, s->hint, s->run);
    const pel_net *net =
        tau < FAINT_NOISE && s->prior->faint_net ? s->prior->faint_net : s->prior->placement.net;
    s->plan = plan_for(&m->plans[gradient], net, (pel_net_plan_spec){(int)s->batch, (int)h, (int)w, gradient},
                       s->run);
    return pel_run_ok(s->run);
}

/* The curve at each value of z. */
static void map_noise(pel_vec map, pel_vec z, const float curve[PEL_KNOTS])
{
    pel_vec_fill(map, curve[0]);
    for (const float *c = curve; c + 3 < curve + PEL_KNOTS; c += 3)
        if (c[0] != c[1] || c[1] != c[2] || c[2] != c[3])
            PEL_MAP(map, ADD_SEGMENTS, .a = map, .b = z, .p = (double)(c - curve), .q = c[1] - c[0],
                    .r = c[2] - c[1], .s = c[3] - c[2]);
}

/* Gives the network z as channel k of a piece. It may be that channel already. */
static void feed(const sweep *s, pel_vec piece, size_t k, pel_vec z)
{
    const pel_model *model = &s->prior->model;
    if (model->takes_hints)
        map_noise(pel_vec_plane(piece, (size_t)model->channels + k), z, s->hint->curve[k]);
    else if (k == 0 && piece.shape.c > (size_t)model->channels)
        pel_vec_fill(pel_vec_plane(piece, (size_t)model->channels), s->scaling.level);
    PEL_MAP(pel_vec_plane(piece, k), AFFINE, .a = z, .p = s->scaling.in, .q = s->scaling.in_shift);
}

typedef enum move { CUT, CUT_ADJOINT, PASTE, PASTE_ADJOINT } move;

/* Moves the batch of pieces from `first` on between the image and `batch`, at its channels from
 * `channel` on. */
static void exchange(const sweep *s, move how, pel_vec image, pel_vec batch, size_t channel, double gain,
                     size_t first)
{
    const size_t channels = (size_t)s->prior->model.channels, tiles = pel_tiling_count(&s->tiling);
    gain /= s->grey ? 3 : 1; /* Pasting then averages. */
    for (size_t i = first; i < pel_min(first + s->batch, s->pieces); i++) {
        const pel_mark mark = pel_run_mark(s->run);
        const pel_tile tile = pel_tiling_tile(&s->tiling, i % tiles, s->run);
        for (size_t k = 0; k < channels; k++) {
            const pel_vec plane = pel_vec_plane(image, s->grey ? i / tiles : i / tiles * channels + k);
            const pel_vec piece = pel_vec_plane(pel_vec_item(batch, i - first), channel + k);
            switch (how) {
            case CUT:
                pel_tile_cut(&tile, piece, plane);
                feed(s, pel_vec_item(batch, i - first), k, piece);
                break;
            case CUT_ADJOINT:
                pel_tile_cut_adjoint(&tile, plane, piece);
                break;
            case PASTE:
                pel_tile_paste(&tile, plane, gain, piece);
                break;
            case PASTE_ADJOINT:
                pel_tile_paste_adjoint(&tile, piece, gain, plane);
                break;
            }
        }
        pel_run_release(s->run, mark);
    }
}

static void forward(const sweep *s, pel_vec z, size_t first)
{
    exchange(s, CUT, z, s->input, 0, 1, first);
    if (pel_run_poll(s->run))
        s->plan->net->ops->forward(s->plan, &s->output.data, s->input.data, s->conditioning, s->run);
}

static bool is_one_batch(sweep s)
{
    return s.batch == s.pieces;
}

/* Whether the network takes the pictures just as they are, all at once. */
static bool is_uncut(const sweep *s, pel_vec z)
{
    return is_one_batch(*s) && memcmp(&s->input.shape, &z.shape, sizeof z.shape) == 0;
}

/* That takes two passes where tiles take sixteen, which is 3% of a call on a GPU. */
static void denoise_uncut(const sweep *s, pel_vec x, pel_vec z)
{
    PEL_MAP(s->input, AFFINE, .a = z, .p = s->scaling.in, .q = s->scaling.in_shift);
    s->plan->net->ops->forward(s->plan, &s->output.data, s->input.data, s->conditioning, s->run);
    for (size_t i = 0; i < z.shape.n; i++) {
        pel_vec answer = pel_vec_item(s->output, i);
        answer.shape.c = z.shape.c;
        pel_vec_combine(pel_vec_item(x, i), s->scaling.skip, pel_vec_item(z, i), s->scaling.out, answer);
    }
    if (s->scaling.out_shift != 0)
        PEL_MAP(x, AFFINE, .a = x, .p = 1, .q = s->scaling.out_shift);
}

static void denoise_in_pieces(const sweep *s, const memory *m, pel_vec x, pel_vec z)
{
    PEL_MAP(x, AFFINE, .a = z, .p = s->scaling.skip, .q = s->scaling.out_shift);
    for (size_t first = 0; first < s->pieces && pel_run_ok(s->run); first += s->batch) {
        forward(s, z, first);
        exchange(s, PASTE, x, s->output, 0, s->scaling.out, first);
        if (m->kept & PEL_KEEP_VARIANCE)
            exchange(s, PASTE, m->variance, s->output, (size_t)s->prior->model.channels, 1, first);
    }
}

/* Holes are filled from far away, and so is the nearly pure noise that samplers without hints start from. */
static bool is_near_sighted(const pel_network_prior *prior, pel_request request)
{
    return prior->model.takes_hints && request.hint && request.hint->traits.masked == 0 && !request.keep;
}

static void denoise(const pel_prior *base, pel_vec x, pel_vec z, double tau, pel_request request)
{
    const pel_network_prior *prior = (const pel_network_prior *)base;
    prior = request.draft && prior->draft ? prior->draft : prior; /* It takes over the plan's memory. */
    pel_run *run = z.run = x.run;
    memory *m = memory_of(base, run);
    if (!m)
        return;
    assert(run->backend == base->backend && z.backend == base->backend);
    m->tau = tau;
    m->hint = request.hint ? *request.hint : (pel_hint){0};
    const unsigned keep = m->kept = request.keep & (prior->model.has_variance ? ~0U : PEL_KEEP_GRADIENT);
    const bool activations_stay = keep & PEL_KEEP_GRADIENT && is_one_batch(lay_out(prior, z, GRADIENT));
    if (keep & PEL_KEEP_GRADIENT && !activations_stay) {
        reserve(&m->z, z);
        pel_vec_copy(m->z, z);
    }
    if (keep & PEL_KEEP_VARIANCE) {
        reserve(&m->variance, x);
        pel_vec_fill(m->variance, 0);
    }

    const pel_mark mark = pel_run_mark(run);
    sweep s = lay_out(prior, z,
                      activations_stay                  ? GRADIENT
                      : is_near_sighted(prior, request) ? NEAR_CONTEXT
                                                        : WHOLE_CONTEXT);
    if (begin(&s, m, activations_stay)) {
        if (is_uncut(&s, z) && !(keep & PEL_KEEP_VARIANCE))
            denoise_uncut(&s, x, z);
        else
            denoise_in_pieces(&s, m, x, z);
    }
    pel_run_release(run, mark);
}

static void gradient(const pel_prior *base, pel_vec out, pel_vec w)
{
    pel_run *run = out.run;
    memory *m = memory_of(base, run);
    if (!m)
        return;
    assert(m->kept & PEL_KEEP_GRADIENT);
    const pel_mark mark = pel_run_mark(run);
    if (out.data == w.data)
        w = pel_vec_clone(w);
    sweep s = lay_out((const pel_network_prior *)base, out, GRADIENT);
    if (begin(&s, m, true))
        pel_vec_scale(out, s.scaling.skip, w);
    for (size_t first = 0; first < s.pieces && pel_run_ok(run); first += s.batch) {
        if (!is_one_batch(s))
            forward(&s, m->z, first);
        pel_vec_fill(s.output, 0);
        exchange(&s, PASTE_ADJOINT, w, s.output, 0, s.scaling.out * s.scaling.in, first);
        if (pel_run_poll(run))
            s.plan->net->ops->gradient(s.plan, s.input.data, s.output.data, run);
        exchange(&s, CUT_ADJOINT, out, s.input, 0, 1, first);
    }
    pel_run_release(run, mark);
}

static void variance(const pel_prior *base, pel_vec v)
{
    const memory *m = memory_of(base, v.run);
    if (!m)
        return;
    assert(m->kept & PEL_KEEP_VARIANCE);
    pel_vec_copy(v, m->variance);
}

static pel_net_plan_bytes sweep_bytes(const pel_network_prior *prior, const pel_net *net, pel_shape shape,
                                      bool gradient, size_t threads)
{
    const sweep s = lay_out(prior, (pel_vec){.shape = shape}, gradient ? GRADIENT : WHOLE_CONTEXT);
    const pel_net_plan_spec spec = {(int)s.batch, (int)s.tiling.rows.side, (int)s.tiling.columns.side,
                                    gradient};
    pel_net_plan_bytes bytes = pel_net_memory(net, spec, threads ? threads : pel_default_threads());
    const double planes = pel_graph_channels(net->graph, PEL_INPUT) +
                          pel_graph_channels(net->graph, net->graph->outputs[0]) + 2;
    bytes.activations += sizeof(float) * planes * spec.batch * spec.h * spec.w;
    return bytes;
}

/* A run holds one plan without a gradient and one with. The second packs the first one's weights too. */
static double memory_for_calls(const pel_prior *base, pel_shape shape, bool gradient, size_t threads)
{
    const pel_network_prior *prior = (const pel_network_prior *)base;
    const pel_net *const nets[] = {prior->placement.net, prior->faint_net};
    double activations = 0, weights = 0;
    for (size_t i = 0; i < PEL_COUNT(nets) && nets[i]; i++) {
        const pel_net_plan_bytes plain = sweep_bytes(prior, nets[i], shape, false, threads);
        const pel_net_plan_bytes kept =
            gradient ? sweep_bytes(prior, nets[i], shape, true, threads) : (pel_net_plan_bytes){0};
        activations = fmax(activations, plain.activations + kept.activations);
        weights += fmax(plain.weights, kept.weights);
    }
    return activations + weights +
           (prior->draft
                ? sweep_bytes(prior->draft, prior->draft->placement.net, shape, false, threads).weights
                : 0);
}

static void destroy(pel_prior *base)
{
    pel_network_prior *prior = (pel_network_prior *)base;
    if (prior->draft)
        destroy(&prior->draft->base);
    if (prior->placement.net)
        prior->placement.net->ops->destroy(prior->placement.net);
    if (prior->faint_net)
        prior->faint_net->ops->destroy(prior->faint_net);
    pel_model_free(&prior->model);
    pel_free(prior);
}

static pel_status set_up(pel_network_prior *prior, const pel_prior_options *options, pel_error *err)
{
    static const pel_prior_ops ops[] = {{denoise, gradient, NULL, destroy},
                                        {denoise, gradient, variance, destroy}};
    const pel_model *model = &prior->model;
    const pel_status status = pel_graph_geometry(&prior->geometry, model->graph, err);
    if (status != PEL_OK)
        return status;
    const int multiple = (int)prior->geometry.multiple;
    if (!prior->geometry.local && (model->training_h % multiple || model->training_w % multiple))
        return pel_blame(err, "prior", PEL_ERR_FORMAT,
                         "the training size is %dx%d, but the network takes multiples of %d",
                         model->training_w, model->training_h, multiple);

    pel_run run = pel_run_begin(options->threads);
    pel_place_model(&prior->placement, model, options, &run);
    if (prior->placement.backend == &pel_cpu_backend && options->precision == PEL_PRECISION_FAST &&
        model->tau_min < FAINT_NOISE)
        pel_net_create(&prior->faint_net, model->graph, PEL_PRECISION_EXACT, &run);
    prior->base =
        (pel_prior){.ops = &ops[model->has_variance],
                    .backend = prior->placement.backend,
                    .device = prior->placement.device,
                    .tau_min = model->tau_min,
                    .tau_max = model->tau_max,
                    .memory = prior->placement.backend == &pel_cpu_backend ? memory_for_calls : NULL,
                    .knows_photographs = true,
                    .schedule = model->schedule,
                    .calibration = model->calibration,
                    .takes_hints = model->takes_hints,
                    .fingerprint = model->weights ? pel_weights_fingerprint(model->weights) : 0};
    return pel_run_end(&run, err);
}

/* The draft runs wherever the network does. */
static pel_status add_draft(pel_network_prior *prior, pel_prior_options options, pel_error *err)
{
    options.device = prior->base.backend == &pel_cpu_backend ? PEL_DEVICE_CPU : PEL_DEVICE_CUDA;
    pel_prior *draft;
    const pel_status status = pel_network_prior_create(&draft, prior->model.draft, &options, err);
    *prior->model.draft = (pel_model){0};
    prior->draft = (pel_network_prior *)draft;
    return status;
}

pel_status pel_network_prior_create(pel_prior **out, pel_model *model, const pel_prior_options *options,
                                    pel_error *err)
{
    *out = NULL;
    pel_network_prior *prior = pel_alloc_zeroed(1, sizeof *prior);
    if (!prior) {
        pel_model_free(model);
        return pel_fail(err, PEL_ERR_MEMORY, "out of memory for the prior");
    }
    prior->model = *model;
    pel_status status = set_up(prior, options, err);
    if (status == PEL_OK && prior->model.draft)
        status = add_draft(prior, *options, err);
    if (status == PEL_OK)
        *out = &prior->base;
    else
        destroy(&prior->base);
    return status;
}
