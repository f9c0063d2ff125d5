/* The list of all element-wise operations, which each back end compiles. A formula takes the elements a, b,
 * c, d and the constants p, q, r, s, all floats. A folder keeps its own in a file that needs only
 * base/scalar.h. */
#ifndef PEL_ALL_FORMULAS_H
#define PEL_ALL_FORMULAS_H

#include "base/formulas.h"
#include "likelihood/formulas.h"
#include "priors/formulas.h"
#include "samplers/formulas.h"

#define PEL_FORMULAS(X) \
    PEL_BASE_FORMULAS(X) PEL_PRIOR_FORMULAS(X) PEL_LIKELIHOOD_FORMULAS(X) PEL_SAMPLER_FORMULAS(X)

#define PEL_FORMULA_NAME(name, expression) PEL_##name,
typedef enum pel_formula { PEL_FORMULAS(PEL_FORMULA_NAME) PEL_FORMULA_COUNT } pel_formula;

#endif
