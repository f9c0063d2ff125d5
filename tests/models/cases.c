#include "models/cases.h"

#include "base/memory.h"
#include "models/formats.h"

#include <stdio.h>
#include <stdlib.h>

float pattern_value(uint32_t seed, size_t i)
{
    uint32_t z = (seed + (uint32_t)i) * 2654435761U;
    z = (z ^ z >> 16) * 2246822519U;
    return (float)((z ^ z >> 13) >> 8) / (1 << 23) - 1;
}

pel_vec pattern_vec(pel_run *run, uint32_t seed, pel_shape shape)
{
    const pel_vec v = pel_vec_host(run, shape);
    for (size_t i = 0; v.data && i < pel_vec_size(v); i++)
        v.data[i] = pattern_value(seed, i);
    return v;
}

json_t *case_load(const char *name)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/models/cases/%s.json", TESTS_FOLDER, name);
    return json_load_file(path, 0, NULL);
}

static uint32_t crc32(const char *text)
{
    uint32_t crc = ~0U;
    for (; *text; text++) {
        crc ^= (uint8_t)*text;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    }
    return ~crc;
}

static double element_count(const json_t *shape)
{
    double count = 1;
    for (size_t k = 0; k < json_array_size(shape); k++)
        count *= fabs(json_number_value(json_array_get(shape, k)));
    return count;
}

/* Filters keep the size of the signal; a normalisation's weights are near 1, and biases near 0. */
static void generate(float *out, const char *name, const json_t *shape)
{
    const double count = element_count(shape), rows = fabs(json_number_value(json_array_get(shape, 0)));
    const bool filter = json_array_size(shape) > 1;
    const float scale = filter ? (float)sqrt(3 * rows / count) : 0.25F;
    const float centre = !filter && strstr(name, ".weight") ? 1.F : 0.F;
    const uint32_t seed = crc32(name);
    for (size_t i = 0; i < (size_t)count; i++)
        out[i] = centre + scale * pattern_value(seed, i);
}

static char *safetensors_file(size_t *size, json_t *tensors)
{
    json_t *header = json_object(), *shape;
    const char *name;
    size_t count = 0;
    json_object_foreach(tensors, name, shape)
    {
        const json_int_t begin = 4 * (json_int_t)count;
        count += (size_t)element_count(shape);
        json_object_set_new(header, name,
                            json_pack("{s:s, s:O, s:[II]}", "dtype", "F32", "shape", shape, "data_offsets",
                                      begin, 4 * (json_int_t)count));
    }
    const uint64_t header_size = pel_round_up(json_dumpb(header, NULL, 0, 0), 8);
    char *file = malloc(*size = 8 + header_size + 4 * count);
    memcpy(file, &header_size, 8);
    json_dumpb(header, memset(file + 8, ' ', header_size), header_size, 0);
    json_decref(header);

    float *data = (float *)(void *)(file + 8 + header_size);
    json_object_foreach(tensors, name, shape)
    {
        generate(data, name, shape);
        data += (size_t)element_count(shape);
    }
    return file;
}

/* Gives the weights their own copy of the file that they point into. */
static void adopt(pel_weights *w, const char *file, size_t size)
{
    uint8_t *copy = pel_weights_alloc(w, size, 1);
    if (!copy) /* Building the model will say so. */
        return;
    memcpy(copy, file, size);
    for (size_t i = 0; i < w->count; i++)
        w->tensors[i].data = copy + (w->tensors[i].data - w->bytes);
}

pel_status case_prior(pel_prior **out, const json_t *description, const char *overrides, pel_error *err)
{
    *out = NULL;
    size_t size;
    char *file = safetensors_file(&size, json_object_get(description, "tensors"));
    pel_weights *weights;
    pel_status status = pel_weights_parse(&weights, file, size, err);
    if (status == PEL_OK)
        adopt(weights, file, size);
    free(file);
    if (status != PEL_OK)
        return status;

    json_object_update(weights->settings, json_object_get(description, "settings"));
    pel_model model;
    if ((status = pel_model_build(&model, weights, overrides, err)) == PEL_OK)
        return pel_network_prior_create(
            out, &model, &(pel_prior_options){PEL_PRECISION_EXACT, PEL_DEVICE_CPU, .threads = 1}, err);
    pel_model_free(&model);
    return status;
}

pel_network_prior *case_prior_named(const char *name)
{
    json_t *description = case_load(name);
    pel_prior *prior;
    pel_error error;
    if (case_prior(&prior, description, NULL, &error)) {
        fprintf(stderr, "%s: %s\n", name, error.message);
        abort();
    }
    json_decref(description);
    return (pel_network_prior *)prior;
}
