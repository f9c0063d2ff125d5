/* An input is a case of tests/models: settings and tensor shapes, as JSON. Mutating it reaches each family's
 * wiring, which mutated weight files seldom do. */
#include "base/random.h"
#include "fuzz/exercise.h"
#include "models/cases.h"

#include <stdlib.h>

enum { MAX_WEIGHTS = 400 * 1000 };

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t max_size);

static void *any_field(json_t *object, pel_stream *stream)
{
    void *field = json_object_iter(object);
    for (size_t i = (size_t)(pel_uniform(stream) * (double)json_object_size(object)); i > 0; i--)
        field = json_object_iter_next(object, field);
    return field;
}

#define ANY(array, stream) (array)[(size_t)(pel_uniform(stream) * PEL_COUNT(array))]

static void change_field(json_t *description, pel_stream *stream)
{
    static const char *const values[] = {
        "0",
        "1",
        "2",
        "3",
        "-1",
        "4",
        "6",
        "16",
        "21",
        "32",
        "64",
        "2048",
        "0.5",
        "1e-30",
        "1e30",
        "null",
        "true",
        "[]",
        "[1, 2]",
        "[0.5, 0.5]",
        "\"2\"",
        "\"cosine\"",
        "\"sample\"",
        "\"sigmoid\"",
        "\"learned_range\"",
        "\"pellucid-prior\"",
    };
    static const char *const settings[] = {
        "num_heads",
        "num_head_channels",
        "num_heads_upsample",
        "use_new_attention_order",
        "image_size",
        "diffusion_steps",
        "noise_schedule",
        "attention_head_dim",
        "norm_num_groups",
        "attn_norm_num_groups",
        "norm_eps",
        "freq_shift",
        "downsample_padding",
        "mid_block_scale_factor",
        "sample_size",
        "beta_start",
        "beta_end",
        "num_train_timesteps",
        "beta_schedule",
        "trained_betas",
        "rescale_betas_zero_snr",
        "variance_type",
        "prediction_type",
        "format",
        "version",
        "schedule",
    };
    json_t *value = json_loads(ANY(values, stream), JSON_DECODE_ANY, NULL),
           *tensors = json_object_get(description, "tensors");
    void *tensor = any_field(tensors, stream);
    const double kind = pel_uniform(stream);
    if (kind < 0.5 || !tensor) {
        json_object_set(json_object_get(description, "settings"), ANY(settings, stream), value);
    } else if (kind < 0.8) {
        json_t *shape = json_object_iter_value(tensor);
        json_array_set(shape, (size_t)(pel_uniform(stream) * (double)json_array_size(shape)), value);
    } else { /* Removes a tensor, a layer or a whole block. */
        char *prefix = strdup(json_object_iter_key(tensor));
        prefix[(size_t)((0.4 + 0.6 * pel_uniform(stream)) * (double)strlen(prefix))] = '\0';
        const char *name;
        json_t *shape;
        json_object_foreach_safe(tensors, tensor, name, shape) if (strncmp(name, prefix, strlen(prefix)) == 0)
            json_object_del(tensors, name);
        free(prefix);
    }
    json_decref(value);
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t max_size, unsigned seed)
{
    json_t *description = seed % 4 ? json_loadb((const char *)bytes, size, 0, NULL) : NULL;
    if (!description)
        return LLVMFuzzerMutate(bytes, size, max_size);
    change_field(description, &(pel_stream){.seed = seed});
    size = json_dumpb(description, (char *)bytes, max_size, JSON_COMPACT);
    json_decref(description);
    return size < max_size ? size : max_size;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    json_t *description = json_loadb((const char *)bytes, size, 0, NULL);
    pel_prior *prior;
    pel_error error;
    if (case_prior(&prior, description, NULL, MAX_WEIGHTS, &error) == PEL_OK)
        exercise(prior);
    json_decref(description);
    return 0;
}
