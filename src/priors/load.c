/* Loading a prior from a file, or from the one inside the library. */
#include "base/embed.h"
#include "priors/network.h"

PEL_EMBED(pel_builtin);

static pel_status build_builtin(pel_model *model, const char *overrides, pel_error *err)
{
    pel_weights *weights;
    const pel_status status =
        pel_weights_parse(&weights, pel_builtin_start, PEL_EMBEDDED_SIZE(pel_builtin), err);
    return status != PEL_OK ? status : pel_model_build(model, weights, overrides, err);
}

pel_status pel_prior_load(pel_prior **out, const char *path, const pel_prior_options *options, pel_error *err)
{
    static const pel_prior_options defaults;
    options = options ? options : &defaults;
    *out = NULL;
    pel_model model = {0};
    pel_error cause;
    if (path ? pel_model_load(&model, path, options->config, &cause)
             : build_builtin(&model, options->config, &cause)) {
        pel_model_free(&model);
        return pel_blame(err, "prior", cause.status, "%.250s: %s", path ? path : "the built-in prior",
                         cause.message);
    }
    return pel_network_prior_create(out, &model, options, err);
}

void pel_prior_free(pel_prior *prior)
{
    if (prior)
        prior->ops->destroy(prior);
}
