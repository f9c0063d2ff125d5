/* The fast preset: the paper's predictor with its coefficients set free, started from the measurement. */
#ifndef PEL_SAMPLERS_FITTED_H
#define PEL_SAMPLERS_FITTED_H

#include "samplers/posterior.h"

/* Follows the schedule in p->prior->schedule, or a general one if there is none. It reads settings->calls. */
void pel_fitted_sample(pel_vec x, pel_posterior *p, const pel_sampling *settings);

#endif
