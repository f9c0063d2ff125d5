#include "models/model.h"

#include "base/memory.h"
#include "models/formats.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { PRIOR_FILE_VERSION = 2 };

#define DIFFUSERS_SIGNATURE "time_embedding.linear_1.weight"

/* Other people's checkpoints do not name their family, so each is known by a tensor that only it has. */
static const struct {
    const char *name, *signature;
    pel_family *build;
} FAMILIES[] = {
    {"adm", "time_embed.0.weight", pel_build_adm},
    {"diffusers", DIFFUSERS_SIGNATURE, pel_build_diffusers},
    {"drunet", "m_head.weight", pel_build_drunet},
};

void *pel_model_state(pel_model *model, size_t size)
{
    if (!(model->state = pel_alloc_zeroed(1, size)))
        pel_weights_fail(model->weights, PEL_ERR_MEMORY, "out of memory for the network");
    return model->state;
}

static void build_own(pel_model *model, pel_weights *w)
{
    const int version = pel_config_integer(w, "version", PRIOR_FILE_VERSION, 1, INT_MAX);
    if (version > PRIOR_FILE_VERSION)
        pel_weights_fail(w, PEL_ERR_UNSUPPORTED,
                         "this prior file has version %d, and this release reads up to %d: update Pellucid",
                         version, PRIOR_FILE_VERSION);
    pel_config_choice(w, "architecture", model->family = "compact");
    if (pel_weights_ok(w))
        pel_build_compact(model, w);
}

static void build_foreign(pel_model *model, pel_weights *w)
{
    for (size_t i = 0; i < PEL_COUNT(FAMILIES); i++) {
        if (pel_weights_select(w, FAMILIES[i].signature)) {
            model->family = FAMILIES[i].name;
            FAMILIES[i].build(model, w);
            return;
        }
    }
    pel_weights_fail(
        w, PEL_ERR_UNSUPPORTED,
        "its tensors (such as \"%s\") are not those of a Pellucid prior, an ADM U-Net, a diffusers "
        "UNet2DModel or a DRUNet",
        w->tensors[0].name);
}

pel_status pel_model_build(pel_model *model, pel_weights *weights, const char *overrides, pel_error *err)
{
    *model = (pel_model){.weights = weights};
    if (overrides)
        pel_config_override(weights, overrides);
    const bool own = strcmp(pel_config_text(weights, "format", ""), "pellucid-prior") == 0;
    if (pel_weights_ok(weights))
        (own ? build_own : build_foreign)(model, weights);
    model->schedule = pel_config_text(weights, "schedule", NULL);
    model->calibration = pel_config_text(weights, "calibration", NULL);

    pel_status status = pel_weights_check_graph(weights, model->graph, err);
    if (model->draft && pel_graph_check(model->graph, NULL) == PEL_OK)
        status = pel_weights_check_graph(weights, model->draft->graph, err);
    if (status != PEL_OK)
        return status;
    if (model->channels != 1 && model->channels != 3)
        pel_weights_fail(weights, PEL_ERR_UNSUPPORTED,
                         "the network takes %d channels, not grey or RGB pixels (is it a latent model?)",
                         model->channels);
    pel_weights_require_all_read(weights);
    pel_config_require_overrides_read(weights);
    return pel_weights_check(weights, err);
}

/* Whether folder/name exists and is of this kind (S_IFREG or S_IFDIR), with its path in `out`. */
static bool holds(char out[PATH_MAX], const char *folder, const char *name, mode_t kind)
{
    struct stat info;
    return snprintf(out, PATH_MAX, "%s/%s", folder, name) < PATH_MAX && stat(out, &info) == 0 &&
           (info.st_mode & S_IFMT) == kind;
}

/* A diffusers model lies in a folder of its own, or in the unet/ of a pipeline. */
static bool find_weights(char out[PATH_MAX], const char *folder)
{
    static const char *const names[] = {
        "unet/diffusion_pytorch_model.safetensors",
        "diffusion_pytorch_model.safetensors",
        "unet/diffusion_pytorch_model.bin",
        "diffusion_pytorch_model.bin",
        "unet/diffusion_pytorch_model.fp16.safetensors",
        "diffusion_pytorch_model.fp16.safetensors",
    };
    for (size_t i = 0; i < PEL_COUNT(names); i++)
        if (holds(out, folder, names[i], S_IFREG))
            return true;
    return false;
}

static bool add_settings_file(pel_weights *w, const char *folder, const char *name)
{
    char path[PATH_MAX];
    if (!holds(path, folder, name, S_IFREG))
        return false;
    pel_mapped_file file;
    pel_error error;
    if (pel_map_file(&file, path, &error))
        pel_weights_fail(w, error.status, "%s: %s", name, error.message);
    else
        pel_config_add(w, file.bytes, file.size, name);
    pel_unmap_file(file);
    return true;
}

/* A latent model may have three channels too. Only its pipeline's index tells it from one of pixels. */
static void refuse_latent_pipeline(pel_weights *w, const char *folder)
{
    char path[PATH_MAX];
    if (!holds(path, folder, "model_index.json", S_IFREG) &&
        !holds(path, folder, "../model_index.json", S_IFREG))
        return;
    json_t *index = json_load_file(path, 0, NULL);
    /* A part is [library, class], or [null, null] if the pipeline does without it. */
    if (json_is_string(json_array_get(json_object_get(index, "vae"), 1)) ||
        json_is_string(json_array_get(json_object_get(index, "vqvae"), 1)))
        pel_weights_fail(
            w, PEL_ERR_UNSUPPORTED,
            "this is a latent model: its network works on an autoencoder's codes, not on pixels");
    json_decref(index);
}

/* Only diffusers keeps settings beside its weights. Next to any other file, a config.json is a stranger's. */
static void add_settings_beside(pel_weights *w, const char *path)
{
    if (!pel_weights_select(w, DIFFUSERS_SIGNATURE))
        return;
    char folder[PATH_MAX];
    const char *slash = strrchr(path, '/');
    snprintf(folder, sizeof folder, "%.*s", slash ? (int)(slash - path) : 1, slash ? path : ".");
    refuse_latent_pipeline(w, folder);
    if (!add_settings_file(w, folder, "scheduler_config.json") &&
        !add_settings_file(w, folder, "scheduler/scheduler_config.json"))
        add_settings_file(w, folder, "../scheduler/scheduler_config.json");
    add_settings_file(w, folder, "config.json");
}

pel_status pel_model_load(pel_model *model, const char *path, const char *overrides, pel_error *err)
{
    *model = (pel_model){0};
    char inside[PATH_MAX];
    if (*path && holds(inside, path, ".", S_IFDIR)) {
        if (!find_weights(inside, path))
            return pel_fail(err, PEL_ERR_FILE,
                            "this folder has no diffusion_pytorch_model.safetensors or .bin: name the weight "
                            "file itself");
        path = inside;
    }
    pel_weights *weights;
    const pel_status status = pel_weights_open(&weights, path, err);
    if (status != PEL_OK)
        return status;
    add_settings_beside(weights, path);
    return pel_model_build(model, weights, overrides, err);
}

void pel_model_free(pel_model *model)
{
    if (model->draft)
        pel_model_free(model->draft);
    pel_free(model->draft);
    pel_graph_destroy(model->graph);
    pel_free(model->state);
    pel_weights_close(model->weights);
    *model = (pel_model){0};
}
