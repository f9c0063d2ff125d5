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
    char device[576];           /* As pel_prior_device gives it. */
} pel_placement;

/* Compiles the model's graph for the device and precision of the options. The caller owns out->net, which is
 * NULL on failure.
 *
 * A GPU's calls do not wait, so they learn late that half precision has overflowed. The run then fails with
 * PEL_ERR_NUMERIC, at its next call or when a result reaches the host, and the net's later plans are in
 * float32: the job should be tried once more, on a new run. */
pel_status pel_place_model(pel_placement *out, const pel_model *model, const pel_prior_options *options,
                           pel_run *run);

/* Makes one small call both there and on the CPU, and fails unless the two agree. */
pel_status pel_check_placement(const pel_placement *placement, const pel_model *model,
                               const pel_prior_options *options, pel_error *err);

#endif
