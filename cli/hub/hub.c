#include "hub/hub.h"

#include "hub/cache.h"
#include "terminal/messages.h"

/* Finds all that is wanted of a repository, and gives the path to load. */
typedef pel_status gather_fn(char **path, cli_repository *repository, const char *file, pel_error *err);

/* The first of the files that the repository has, or NULL. In the cache, a file that nobody has asked the hub
 * about is passed over if a later one is there. */
static pel_status first_of(char **path, cli_repository *r, const char *const *files, pel_error *err)
{
    pel_status outcome = PEL_OK;
    for (*path = NULL; *files && !*path && (outcome == PEL_OK || !r->online); files++) {
        const pel_status status = cli_repository_get(path, r, *files, err);
        outcome = status != PEL_OK || *path ? status : outcome;
    }
    return outcome;
}

static pel_status required(char **path, cli_repository *r, const char *const *files, pel_error *err)
{
    const pel_status status = first_of(path, r, files, err);
    return status != PEL_OK || *path ? status : pel_fail(err, PEL_ERR_FILE, "it has no %s", files[0]);
}

#define FILES(...) ((const char *const[]){__VA_ARGS__, NULL})

static pel_status gather_file(char **path, cli_repository *r, const char *file, pel_error *err)
{
    return required(path, r, FILES(file), err);
}

/* The model lies at the top of the repository, or in a pipeline's unet/. */
static pel_status gather_diffusers(char **path, cli_repository *r, G_GNUC_UNUSED const char *file,
                                   pel_error *err)
{
    g_autofree char *config = NULL, *scheduler = NULL;
    pel_status status = required(&config, r, FILES("config.json", "unet/config.json"), err);
    if (status == PEL_OK)
        status =
            first_of(&scheduler, r, FILES("scheduler_config.json", "scheduler/scheduler_config.json"), err);
    if (status != PEL_OK)
        return status;
    const bool pipeline = g_str_has_suffix(config, "/unet/config.json");
    g_autofree char *index =
        NULL; /* It tells whether the model works on pixels. An older cache may lack it. */
    if (pipeline && cli_repository_get(&index, r, "model_index.json", err) && r->online)
        return err->status;
    if (pipeline)
        return required(path, r,
                        FILES("unet/diffusion_pytorch_model.safetensors", "unet/diffusion_pytorch_model.bin"),
                        err);
    return required(path, r, FILES("diffusion_pytorch_model.safetensors", "diffusion_pytorch_model.bin"),
                    err);
}

static pel_status fetch(char **path, gather_fn *gather, const char *id, const char *file, const char *option,
                        pel_error *err)
{
    g_auto(cli_repository) r = cli_repository_open(id);
    pel_error cause;
    if (gather(path, &r, file, &cause) == PEL_OK ||
        (cli_repository_connect(&r, &cause) == PEL_OK && gather(path, &r, file, &cause) == PEL_OK))
        return PEL_OK;
    /* The endpoint may hold a password, so the message names the public hub. */
    return pel_fail(err, cause.status,
                    "cannot fetch %s: %.200s. Download https://huggingface.co/%s/%s%s and give %s to %s", id,
                    cause.message, id, file ? "resolve/main/" : "tree/main", file ? file : "",
                    file ? "its path" : "the folder", option);
}

pel_status cli_hub_file(char **path, const pel_hub_file *wanted, const char *option, pel_error *err)
{
    return fetch(path, gather_file, wanted->repository, wanted->file, option, err);
}

char *cli_prior_names(void)
{
    GString *names = g_string_new("builtin");
    for (size_t i = 0; pel_hub_file_at(i); i++)
        g_string_append_printf(names, ", %s", pel_hub_file_at(i)->name);
    return g_string_free(names, FALSE);
}

pel_status cli_hub_prior(char **path, const char *name, pel_error *err)
{
    *path = NULL;
    pel_prior_source source;
    if (pel_prior_locate(&source, name, err))
        return err->status;
    if (*source.repository)
        return fetch(path, source.file ? gather_file : gather_diffusers, source.repository, source.file,
                     "--prior", err);
    *path = g_strdup(source.path);
    return PEL_OK;
}
