/* The noise levels that a variance-preserving diffusion model was trained on (Ho, Jain and Abbeel 2020):
 *     x_t = sqrt(abar_t) (x + tau_t * noise),   abar_t = (1 - beta_0) ... (1 - beta_t) = 1 / (1 + tau_t^2) */
#ifndef PEL_MODELS_NOISE_TABLE_H
#define PEL_MODELS_NOISE_TABLE_H

#include <stdbool.h>

enum { PEL_MAX_NOISE_STEPS = 10000 };

typedef struct pel_noise_table {
    int steps;
    double tau[PEL_MAX_NOISE_STEPS];
} pel_noise_table;

typedef enum pel_betas {
    PEL_BETAS_LINEAR,
    PEL_BETAS_SCALED_LINEAR,
    PEL_BETAS_COSINE,
    PEL_BETAS_SIGMOID
} pel_betas;

/* beta_t of a named schedule of at least 2 steps. The cosine one ignores `first` and `last`. */
double pel_beta(pel_betas kind, int t, int steps, double first, double last);

/* Adds a step. False if the noise would not rise, or would be infinite. */
bool pel_noise_table_append(pel_noise_table *table, double beta);

/* The fractional t of a level within the table, linear in ln tau between steps. */
double pel_noise_time(const pel_noise_table *table, double tau);

#endif
