/* Choosing where a model's network runs. */
#ifndef PEL_PRIORS_DEVICE_H
#define PEL_PRIORS_DEVICE_H

#include "models/model.h"
#include "net/net.h"
#include "pellucid/prior.h"

typedef struct pel_placement {
    pel_net *net;
    const pel_backend *backend; /* Where the net's images live. */
    size_t activation_bytes;    /* What one plan should stay near. It sets the size and the batch of tiles. */
} pel_placement;

/* Compiles the model's graph for the device and precision of the options. The caller owns out->net, which is
 * NULL on failure. */
pel_status pel_place_model(pel_placement *out, const pel_model *model, const pel_prior_options *options,
                           pel_run *run);

#endif
