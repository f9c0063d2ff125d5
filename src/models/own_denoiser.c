/* A compact network as a denoiser: what a prior file holds. From version 2 on it takes hints, and the file
 * may hold a cheaper draft beside it. */
#include "base/memory.h"
#include "models/compact.h"
#include "models/model.h"
#include "net/net.h"

#include <math.h>
#include <string.h>

enum { HARMONICS = 8, EMBEDDING = 56, PACKED_CHANNELS = 3 * 2 * 2 };

static const double SIGMA_DATA = 0.5;

typedef struct denoiser {
    pel_compact network;
    const float *embed; /* [EMBEDDING][harmonics, then traits]. NULL if it takes no hints. */
} denoiser;

/* The conditions are cosines over the range of ln tau, then one hidden layer on those and the traits. */
static pel_scaling prepare(const pel_model *model, float *conditioning, double tau, const pel_hint *hint,
                           pel_run *run)
{
    const denoiser *d = model->state;
    const double position = log(tau / model->tau_min) / log(model->tau_max / model->tau_min);
    double conditions[HARMONICS + EMBEDDING];
    float inputs[HARMONICS + PEL_TRAIT_COUNT] = {0}, hidden[EMBEDDING] = {0};
    for (int j = 0; j < HARMONICS; j++)
        inputs[j] = (float)(conditions[j] = cos(M_PI * j * position));
    if (hint)
        memcpy(inputs + HARMONICS, &hint->traits, sizeof hint->traits);
    if (d->embed)
        pel_matvec(hidden, d->embed, inputs, NULL, EMBEDDING, PEL_COUNT(inputs), run);
    for (int j = 0; j < EMBEDDING; j++)
        conditions[HARMONICS + j] = fmaxf(hidden[j], 0);
    pel_compact_condition(&d->network, conditioning, conditions);

    /* Karras et al. 2022, table 1: the network's input and its target both have unit variance. */
    const double deviation = hypot(tau, SIGMA_DATA), clean_share = SIGMA_DATA / deviation;
    return (pel_scaling){.in = 1 / deviation, .skip = clean_share * clean_share, .out = tau * clean_share};
}

static void build(pel_model *model, pel_weights *w, const char *prefix)
{
    model->prepare = prepare;
    model->channels = 3;
    model->knows_grey = true;
    model->takes_hints = pel_weights_has(w, "%sembed", prefix);
    model->tau_min = pel_config_number(w, "tau_min", 0.002, 1e-6, 0.1);
    model->tau_max = pel_config_number(w, "tau_max", 160, 1, 1e4);
    model->graph = pel_weights_graph(w, model->takes_hints ? 6 : 3);
    denoiser *d = pel_model_state(model, sizeof *d);
    if (!d)
        return;
    d->network = (pel_compact){prefix, .conditions = HARMONICS + (model->takes_hints ? EMBEDDING : 0)};
    if (model->takes_hints)
        d->embed = pel_weights_floats(w, PEL_DIMS(EMBEDDING, HARMONICS + PEL_TRAIT_COUNT), "%sembed", prefix);
    const pel_feed tail = {pel_compact_build(&d->network, w, model->graph, PACKED_CHANNELS),
                           .resample = PEL_SHUFFLE2};
    pel_graph_output(model->graph, pel_graph_map(model->graph, tail, (pel_tail){0}));
}

void pel_build_compact(pel_model *model, pel_weights *w)
{
    build(model, w, "");
    if (!pel_weights_ok(w) || !pel_weights_has(w, "draft.head"))
        return;
    if (!(model->draft = pel_alloc_zeroed(1, sizeof *model->draft))) {
        pel_weights_fail(w, PEL_ERR_MEMORY, "out of memory for the network");
        return;
    }
    model->draft->weights = w;
    build(model->draft, w, "draft.");
    model->draft->weights = NULL; /* They are the model's. */
}
