/* Networks with generated weights. A case is a JSON object from record.py: "settings", the shapes of its
 * "tensors", and for some the answers of the network's own library. */
#ifndef PEL_TESTS_CASES_H
#define PEL_TESTS_CASES_H

#include "priors/network.h"

#include <jansson.h>

/* Element i of a fixed pattern of values in [-1, 1). */
float pattern_value(uint32_t seed, size_t i);
pel_vec pattern_vec(pel_run *run, uint32_t seed, pel_shape shape);

json_t *case_load(const char *name);

/* Makes the case's weights, reads them as a safetensors file, and builds them in exact precision.
 * `overrides` may be NULL. */
pel_status case_prior(pel_prior **out, const json_t *description, const char *overrides, pel_error *err);

/* The same for a case that must load. */
pel_network_prior *case_prior_named(const char *name);

#endif
