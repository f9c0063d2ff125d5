/* A model's network as a prior, for batches of grey or colour images of any size. */
#ifndef PEL_PRIORS_NETWORK_H
#define PEL_PRIORS_NETWORK_H

#include "priors/device.h"
#include "priors/geometry.h"
#include "priors/prior.h"

typedef struct pel_network_prior {
    pel_prior base;
    pel_model model;
    pel_geometry geometry;
    pel_placement placement;
    pel_net *faint_net; /* In exact precision, for the faintest noise. NULL if the other serves there too. */
    struct pel_network_prior *draft; /* Or NULL. */
} pel_network_prior;

/* Takes the model over, even on failure. The caller owns *out, which is NULL on failure. */
pel_status pel_network_prior_create(pel_prior **out, pel_model *model, const pel_prior_options *options,
                                    pel_error *err);

#endif
