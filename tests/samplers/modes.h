/* A problem whose answers are known: independent modes with a Gaussian prior, y_i = s_i x_i + sigma n_i.
 *
 * Most samplers are then affine in their random draws, so their law can be had exactly, from the real code.
 * Each mode is a row of the image. Column 0 gets no noise, and column d + 1 gets a 1 for draw d and nothing
 * else. The mean is column 0, and the variance is the sum of the other columns' squared distances from it. */
#ifndef PEL_TESTS_MODES_H
#define PEL_TESTS_MODES_H

#include "samplers/posterior.h"

enum { MODES = 4 };

typedef struct modes {
    double s[MODES], y[MODES], sigma;
    double mean, variance; /* Of the prior. */
} modes;

typedef struct law {
    double mean, variance;
} law;

/* From a well measured mode to one that is not measured at all. */
extern const modes four_modes;

/* With ordinary noise. Each mode is a row of `columns` equal values. */
pel_posterior modes_problem(pel_run *run, const modes *m, size_t columns);

/* With the impulses above in place of noise, for at most `draws` draws. */
pel_posterior modes_exact_problem(pel_run *run, const modes *m, size_t draws);
law modes_law(pel_vec x, size_t mode);

law modes_posterior(const modes *m, size_t mode);

#endif
