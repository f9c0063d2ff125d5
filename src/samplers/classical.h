/* The reference that uses no prior. */
#ifndef PEL_SAMPLERS_CLASSICAL_H
#define PEL_SAMPLERS_CLASSICAL_H

#include "samplers/posterior.h"

/* The plain iteration, from a flat scene. The plan's `photons.offset` is the value without light. */
pel_sampler pel_richardson_lucy;

#endif
