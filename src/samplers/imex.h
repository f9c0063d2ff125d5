/* The paper's sampler: Algorithm 1 ("VM-IMEX") of Liu, Pang, Wang and Zheng, arXiv 2608.15144. */
#ifndef PEL_SAMPLERS_IMEX_H
#define PEL_SAMPLERS_IMEX_H

#include "samplers/posterior.h"

typedef struct pel_imex_level {
    double tau;
    size_t correctors; /* Steps taken on arriving at this level. */
    double eta;        /* Their size. */
} pel_imex_level;

typedef struct pel_imex {
    pel_imex_level *levels; /* From the noisiest. Each costs one call, and each corrector step another. */
    size_t count;
    double zeta, tau_c;
    bool direct;
} pel_imex;

/* `count` levels, uniform in log-SNR with both ends included, with no correctors. NULL if the run fails. */
pel_imex_level *pel_imex_levels(pel_run *run, size_t count, double tau_first, double tau_last);

/* Shares out `total` corrector steps of size eta among the levels. False if none is stable under them. */
bool pel_imex_allocate(pel_imex *imex, size_t total, double eta, double sigma);

/* The continuation s(tau) = tau^4 / (tau^2 + tau_c^2), by which the likelihood is softened. */
double pel_imex_softening(double tau, double tau_c);

/* Moves z from level tau down to level `next`. */
void pel_imex_predict(pel_vec z, pel_posterior *p, const pel_imex *imex, double tau, double next);

/* One Langevin step of size eta at level tau. */
void pel_imex_correct(pel_vec z, pel_posterior *p, const pel_imex *imex, double tau, double eta);

/* From the state z at the first level, which it leaves at the last, to the result x. It plans its calls. */
void pel_imex_descend(pel_vec x, pel_vec z, pel_posterior *p, const pel_imex *imex);

/* The published settings for this task, overridden by `settings`. */
pel_imex pel_imex_plan(pel_posterior *p, const pel_sampling *settings);

/* The whole algorithm, from pure noise. */
void pel_imex_sample(pel_vec x, pel_posterior *p, const pel_sampling *settings);

#endif
