/* A model is a denoising network with all that it takes to call it. A family makes one from named tensors. */
#ifndef PEL_MODELS_MODEL_H
#define PEL_MODELS_MODEL_H

#include "base/run.h"
#include "models/config.h"
#include "models/hint.h"

/* How the network F gives the denoiser at one noise level:
 *     D(z, tau) = skip z + out F(in z + in_shift) + out_shift
 * The graph may take more channels than the image has: a map of the hint's curve if it takes hints, and
 * otherwise one that is filled with `level`. */
typedef struct pel_scaling {
    double in, skip, out;
    double in_shift, out_shift, level;
} pel_scaling;

typedef struct pel_model pel_model;

struct pel_model {
    pel_weights *weights;
    const char *family;
    const char *schedule, *calibration; /* As in pel_prior. */

    /* A family sets the rest. What it allocates is freed with the model, even after a failure. */
    pel_graph *graph;
    void *state; /* The family's own: one block from pel_alloc, or NULL. */

    /* Fills the graph's conditioning vector for tau_min <= tau <= tau_max. The hint may be NULL. It
     * may take scratch from the run. */
    pel_scaling (*prepare)(const pel_model *model, float *conditioning, double tau, const pel_hint *hint,
                           pel_run *run);
    double tau_min, tau_max;

    int channels;      /* Of its images: 1 or 3. */
    bool has_variance; /* As many output channels again hold ADM's variance code. */
    bool knows_grey;   /* It was also trained on three equal channels that share their noise. */
    bool takes_hints;

    pel_model *draft; /* A cheaper network for a schedule's early calls, or NULL. */

    /* Needed if the graph has normalisation or attention, which make it fit for this size alone. */
    int training_h, training_w;
};

/* A family reports what is wrong through the weights or the graph. */
typedef void pel_family(pel_model *model, pel_weights *w);

pel_family pel_build_compact; /* Our own, named by the metadata of a prior file. */
pel_family pel_build_adm, pel_build_diffusers, pel_build_drunet;

/* Cleared memory for model->state. NULL on failure, which it records. */
void *pel_model_state(pel_model *model, size_t size);

/* Builds the model of whichever family the weights belong to, and takes the weights over, even on failure.
 * `overrides` is a JSON object or NULL. The caller releases the model with pel_model_free in either case. */
pel_status pel_model_build(pel_model *model, pel_weights *weights, const char *overrides, pel_error *err);

/* The same for a weight file or a model folder, with the settings files that lie beside the weights. */
pel_status pel_model_load(pel_model *model, const char *path, const char *overrides, pel_error *err);

void pel_model_free(pel_model *model);

#endif
