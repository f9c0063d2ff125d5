/* Priors: what is known about images before the measurement. Constant once made, so threads may share one. */
#ifndef PELLUCID_PRIOR_H
#define PELLUCID_PRIOR_H

#include "pellucid/types.h"

typedef struct pel_prior pel_prior;

/* All zeros are the defaults. */
typedef struct pel_prior_options {
    pel_precision precision;
    pel_device device;
    size_t threads;     /* For preparing the weights. */
    const char *config; /* A JSON object that overrides what the weights cannot tell, or NULL. */
} pel_prior_options;

/* Loads a weight file or a model folder, or the built-in prior if `path` is NULL. `options` may be NULL.
 * The caller owns *out, which is NULL on failure. */
PEL_API pel_status pel_prior_load(pel_prior **out, const char *path, const pel_prior_options *options,
                                  pel_error *err);

/* Weights on the Hugging Face hub. The library itself downloads nothing. */
typedef struct pel_hub_file {
    const char *name, *repository, *file;
} pel_hub_file;

/* The priors that have a short name, such as "ffhq". NULL past the last. */
PEL_API const pel_hub_file *pel_hub_file_at(size_t index);

/* Where the weights of a prior are. All three are empty for the built-in one. */
typedef struct pel_prior_source {
    const char *path;     /* A file or folder on this machine, for pel_prior_load. Or else */
    char repository[200]; /* OWNER/NAME on the hub, */
    const char *file;     /* and the file in it. NULL: it is a diffusers model. */
} pel_prior_source;

/* Reads a prior's name: NULL or "builtin", a short name, a path that exists, OWNER/NAME or OWNER/NAME/FILE.
 * Anything else is PEL_ERR_FILE. *out may point into `name`. */
PEL_API pel_status pel_prior_locate(pel_prior_source *out, const char *name, pel_error *err);

/* A denoiser of the caller's. Both images are on [-1, 1] and planar, channels x height x width:
 * z = x + tau * (standard Gaussian noise), and `denoise` writes its estimate of x. It returns 0
 * on success. */
typedef struct pel_denoiser {
    int (*denoise)(void *context, float *x, const float *z, size_t channels, size_t height, size_t width,
                   double tau);
    void *context;
    double tau_min, tau_max; /* The noise levels that it covers. */
} pel_denoiser;

PEL_API pel_status pel_prior_from_denoiser(pel_prior **out, const pel_denoiser *denoiser, pel_error *err);

PEL_API void pel_prior_free(pel_prior *prior);

/* Where the prior runs: "cuda:0, NVIDIA ...", "cpu", or "cpu, because ..." if a GPU was passed over. */
PEL_API const char *pel_prior_device(const pel_prior *prior);

/* Whether this process has a GPU to offer. Writes its name, or the reason why there is none. */
PEL_API bool pel_describe_gpu(char *text, size_t size);

#endif
