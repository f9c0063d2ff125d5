/* Showing any picture to a prior that knows photographs. It loses 2 dB on one that spans a twentieth of the
 * range, cannot see noise below its lowest level, and goes wild on values far outside the range. */
#ifndef PEL_PRIORS_ADAPTERS_EXPOSURE_H
#define PEL_PRIORS_ADAPTERS_EXPOSURE_H

#include "priors/prior.h"

/* The prior sees (value - centre) / contrast. */
typedef struct pel_exposure {
    double centre, contrast;
    bool wide; /* Some values then lie outside the range that it knows, or may after sharpening. */
} pel_exposure;

/* For a host picture with noise of level sigma, and a prior that covers levels from tau_min up. `known` may
 * have no data. */
pel_exposure pel_exposure_for(pel_vec y, pel_vec known, double sigma, double tau_min);

/* `inner` itself if the picture needs nothing, or if the run fails. */
const pel_prior *pel_exposed_prior(pel_run *run, const pel_prior *inner, pel_exposure exposure);

#endif
