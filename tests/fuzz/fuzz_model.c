/* An input is a list of changes to one of the networks of tests/models, or to the built-in one. That reaches
 * each family's wiring and settings, which changes to a weight file seldom do. Its bytes are:
 *
 *     the network, the number of changes, four for each change, and then a config as JSON */
#include "base/memory.h"
#include "fuzz/exercise.h"
#include "models/cases.h"
#include "models/formats.h"

#include <stdlib.h>

enum { MAX_WEIGHTS = 200 * 1000, MAX_CHANGES = 16, CHANGE_BYTES = 4, RUNS_FOR_EACH_CALL = 16 };

static const char *const CASES[] = {"adm_adds",        "adm_films",          "adm_small",
                                    "diffusers_betas", "diffusers_ddpm",     "diffusers_defaults",
                                    "diffusers_grey",  "diffusers_variance", "diffusers_velocity",
                                    "drunet_colour",   "drunet_grey"};

// clang-format off
static const char *const SETTINGS[] = {
    "num_heads", "num_head_channels", "num_heads_upsample", "use_new_attention_order", "image_size", "diffusion_steps",
    "noise_schedule", "rescale_timesteps", "predict_xstart", "attention_head_dim", "norm_num_groups",
    "attn_norm_num_groups", "norm_eps", "freq_shift", "downsample_padding", "mid_block_scale_factor", "sample_size",
    "center_input_sample", "beta_start", "beta_end", "num_train_timesteps", "beta_schedule", "trained_betas",
    "rescale_betas_zero_snr", "variance_type", "prediction_type", "sigma_max", "class_embed_type", "_class_name",
    "format", "version", "architecture", "tau_min", "tau_max",
};
static const char *const VALUES[] = {
    "0", "1", "2", "3", "-1", "4", "6", "16", "21", "32", "64", "2048", "0.5", "1e-30", "1e30", "null", "true", "[]",
    "[1, 2]", "[8, 16]", "[0.5, 0.5]", "[0.1, 0.2, 0.9]", "\"2\"", "\"cosine\"", "\"sample\"", "\"sigmoid\"",
    "\"scaled_linear\"", "\"squaredcos_cap_v2\"", "\"v_prediction\"", "\"learned_range\"", "\"pellucid-prior\"",
};
// clang-format on

/* Only their tables and settings are used. */
static const pel_weights *networks[PEL_COUNT(CASES) + 1];
static pel_prior *priors[PEL_COUNT(CASES) + 1];
static float *values;

int LLVMFuzzerInitialize(__attribute__((unused)) int *argc, __attribute__((unused)) char ***argv)
{
    for (size_t i = 0; i < PEL_COUNT(CASES); i++)
        priors[i] = &case_prior_named(CASES[i])->base;
    if (pel_prior_load(&priors[PEL_COUNT(CASES)], NULL, &(pel_prior_options){.device = PEL_DEVICE_CPU}, NULL))
        abort();
    for (size_t i = 0; i < PEL_COUNT(priors); i++)
        networks[i] = ((pel_network_prior *)priors[i])->model.weights;
    values = malloc(MAX_WEIGHTS * sizeof *values);
    for (size_t i = 0; i < MAX_WEIGHTS; i++)
        values[i] = 0.1F * pattern_value(0, i);
    return 0;
}

static pel_weights *copy_of(const pel_weights *network)
{
    pel_weights *w = pel_alloc(1, sizeof *w);
    *w = (pel_weights){.count = network->count, .settings = json_copy(network->settings)};
    w->tensors = pel_weights_alloc(w, w->count, sizeof *w->tensors);
    memcpy(w->tensors, network->tensors, w->count * sizeof *w->tensors);
    return w;
}

/* A tensor, a layer or a whole block: all whose names begin so. */
static void remove_tensors(pel_weights *w, const char *name, size_t length)
{
    size_t kept = 0;
    for (size_t i = 0; i < w->count; i++)
        if (strncmp(w->tensors[i].name, name, length) != 0)
            w->tensors[kept++] = w->tensors[i];
    w->count = kept ? kept : w->count;
}

/* Every side of one length, so that the layers still fit together. */
static void change_width(pel_weights *w, size_t from, size_t to)
{
    for (pel_stored_tensor *t = w->tensors; t < w->tensors + w->count; t++)
        for (int k = 0; k < t->rank && k < 2; k++)
            t->shape[k] = t->shape[k] == from ? to : t->shape[k];
}

static void change(pel_weights *w, const uint8_t bytes[CHANGE_BYTES])
{
    pel_stored_tensor *t = &w->tensors[(bytes[1] | bytes[2] << 8) % w->count];
    const int axis = bytes[0] / 8 % 4;
    switch (bytes[0] % 8) {
    case 0:
        t->shape[axis] = bytes[3];
        break;
    case 1:
        t->rank = bytes[3] % 5;
        break;
    case 2:
        remove_tensors(w, t->name, 1 + bytes[3] % 64);
        break;
    case 3:
        change_width(w, t->shape[axis % 2], bytes[3]);
        break;
    case 4:
        json_object_del(w->settings, SETTINGS[bytes[1] % PEL_COUNT(SETTINGS)]);
        break;
    default:
        json_object_set_new(w->settings, SETTINGS[bytes[1] % PEL_COUNT(SETTINGS)],
                            json_loads(VALUES[bytes[2] % PEL_COUNT(VALUES)], JSON_DECODE_ANY, NULL));
    }
}

/* Each tensor ends where the block does, so that reading past it is caught. Marking it as read saves a pass
 * over its values, which is for the fuzzer of weight files. */
static bool give_values(pel_weights *w)
{
    for (pel_stored_tensor *t = w->tensors; t < w->tensors + w->count; t++) {
        double count = 1;
        for (int k = 0; k < t->rank; k++)
            count *= (double)t->shape[k];
        if (count > MAX_WEIGHTS)
            return false;
        t->floats = values + MAX_WEIGHTS - (size_t)count;
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const size_t changes = size >= 2 ? bytes[1] % MAX_CHANGES : 0, config_at = 2 + CHANGE_BYTES * changes;
    if (size < config_at)
        return -1;
    pel_weights *w = copy_of(networks[bytes[0] % PEL_COUNT(networks)]);
    for (size_t i = 0; i < changes; i++)
        change(w, bytes + 2 + CHANGE_BYTES * i);
    if (!give_values(w)) {
        pel_weights_close(w);
        return -1;
    }
    size_t sum = 0; /* A call takes far longer than all the rest, so only some inputs get one. */
    for (size_t i = 0; i < size; i++)
        sum += bytes[i];

    char *config = size > config_at && bytes[config_at] == '{'
                       ? strndup((const char *)bytes + config_at, size - config_at)
                       : NULL;
    build_and_exercise(w, config, sum % RUNS_FOR_EACH_CALL == 0);
    free(config);
    return 0;
}
