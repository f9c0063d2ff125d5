/* Pictures whose noise is that of counted photons. */
#ifndef PEL_LIKELIHOOD_PHOTON_H
#define PEL_LIKELIHOOD_PHOTON_H

#include "estimate/noise.h"
#include "job/job.h"
#include "operators/solver.h"

/* The restoration works on x = 2 sqrt(U) - 1, where U is in proportion to the variance of a value. There the
 * noise is even, nothing can turn negative, and the picture is about as the prior knows them, gamma-encoded.
 */
typedef struct pel_counts {
    double zero,
        span;     /* A value on the job's [-1, 1] is zero + span U. No span: the noise is not of this kind. */
    double dark;  /* U without any light. */
    double sigma; /* The noise on x. */
    double flux;  /* Light is multiplied by this on the way out. */
    bool pointed; /* Its brightest things are points, far from where the linearisation starts. */
} pel_counts;

/* Whether the problem says anything about photons. */
bool pel_photons_stated(const pel_problem *problem);

/* Completes the problem's photon settings from `noise`, repairs hot pixels, and turns the job's image
 * into x. */
pel_counts pel_count_photons(pel_job *job, const pel_noise *noise);

/* From the job's [-1, 1] to x, and back. */
void pel_counts_encode(pel_vec x, pel_vec values, const pel_counts *counts);
void pel_counts_decode(pel_vec out, pel_vec x, const pel_counts *counts);

/* The measured less the predicted count, over its standard deviation, times sigma. */
void pel_counts_residual(pel_vec out, const pel_linop *optics, pel_vec y, pel_vec x,
                         const pel_counts *counts);

/* Sets `flux`, so that x predicts as many photons as were measured. `known` may have no data. */
void pel_counts_balance(pel_counts *counts, const pel_linop *optics, pel_vec y, pel_vec x, pel_vec known);

/* The derivative of the prediction 2 sqrt(optics U) - 1 with respect to x, with `known` after it. It starts
 * out as the optics themselves, which is right for a flat scene. */
const pel_linop *pel_counts_operator(pel_run *run, const pel_linop *optics, pel_vec known);

/* Takes that operator, which is the solver's, and the solver's measurement, at the estimate x: one
 * Gauss-Newton step. */
void pel_counts_linearise(pel_solver *solver, pel_vec y, pel_vec x, const pel_counts *counts);

#endif
