/* The paper's rivals and its ablations. docs/methods.md gives their sources and settings. */
#ifndef PEL_SAMPLERS_METHODS_H
#define PEL_SAMPLERS_METHODS_H

#include "samplers/posterior.h"

/* For PEL_METHOD_IMEX this is the published algorithm, whatever the preset. NULL for an unknown method. */
pel_sampler *pel_method_sampler(pel_method method);

/* Whether the settings ask for the fast preset, rather than for a method as it was published. */
bool pel_is_fast(const pel_sampling *sampling);

/* In the order of pel_method, and then NULL. */
extern const char *const pel_method_names[];

#endif
