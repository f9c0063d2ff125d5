/* A mirror boundary for the fast preset.
 *
 * The exact operator has no good preconditioner: at low noise its solve takes hundreds of iterations. So the
 * blur is solved with an unknown boundary, and it is the prior that knows the margin to be a reflection. */
#ifndef PEL_PRIORS_ADAPTERS_MIRROR_H
#define PEL_PRIORS_ADAPTERS_MIRROR_H

#include "priors/prior.h"

/* For scenes whose frame is `frame`, and which a kernel of that shape sees a little beyond it. NULL if the
 * run fails. */
const pel_prior *pel_mirrored_prior(pel_run *run, const pel_prior *inner, pel_shape frame, pel_shape kernel);

#endif
