/* The names of priors, and where their weights are. */
#include "base/error.h"
#include "pellucid/prior.h"

#include <regex.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static const pel_hub_file PUBLISHED[] = {
    {"ffhq", "deepinv/diffunet", "diffusion_ffhq_10m.pt"},
    {"imagenet", "deepinv/diffunet", "diffusion_openai.pt"},
};

const pel_hub_file *pel_hub_file_at(size_t index)
{
    return index < PEL_COUNT(PUBLISHED) ? &PUBLISHED[index] : NULL;
}

/* No part of a name starts with a dot, so none can climb out of the hub's cache. */
#define PART "[A-Za-z0-9_][A-Za-z0-9_.-]*"
#define WEIGHTS "\\.(safetensors|pt|pth|bin|ckpt)$"

static bool matches(const char *pattern, const char *name)
{
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    const bool found = regexec(&compiled, name, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

/* A mistyped path is not to be sent to the hub: one in a folder that exists, or with a misplaced suffix. */
static bool on_hub(pel_prior_source *out, const char *name)
{
    if (!matches("^" PART "(/" PART ")+$", name))
        return false;
    const char *slash = strchr(name, '/'), *end = strchrnul(slash + 1, '/');
    if ((size_t)(end - name) >= sizeof out->repository || matches(WEIGHTS, name) != (*end == '/'))
        return false;
    char owner[sizeof out->repository];
    struct stat entry;
    snprintf(owner, sizeof owner, "%.*s", (int)(slash - name), name);
    if (stat(owner, &entry) == 0 && S_ISDIR(entry.st_mode))
        return false;
    memcpy(out->repository, name, (size_t)(end - name));
    out->file = *end ? end + 1 : NULL;
    return true;
}

pel_status pel_prior_locate(pel_prior_source *out, const char *name, pel_error *err)
{
    *out = (pel_prior_source){0};
    if (!name || strcmp(name, "builtin") == 0)
        return PEL_OK;
    char names[128] = "builtin";
    for (size_t i = 0; i < PEL_COUNT(PUBLISHED); i++) {
        if (strcmp(name, PUBLISHED[i].name) == 0) {
            snprintf(out->repository, sizeof out->repository, "%s", PUBLISHED[i].repository);
            out->file = PUBLISHED[i].file;
            return PEL_OK;
        }
        snprintf(names + strlen(names), sizeof names - strlen(names), ", %s", PUBLISHED[i].name);
    }
    out->path = stat(name, &(struct stat){0}) == 0 ? name : NULL;
    if (out->path || on_hub(out, name))
        return PEL_OK;
    return pel_blame(err, "prior", PEL_ERR_FILE,
                     "%.250s: no such file or folder (a prior is %s, a path, or a hub's OWNER/NAME)", name,
                     names);
}
