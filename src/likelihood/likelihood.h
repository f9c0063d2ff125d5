/* A likelihood is made from a plan, and offers what samplers and verdicts need. It belongs to one run. */
#ifndef PEL_LIKELIHOOD_LIKELIHOOD_H
#define PEL_LIKELIHOOD_LIKELIHOOD_H

#include "likelihood/plan.h"
#include "operators/solver.h"

typedef struct pel_likelihood pel_likelihood;

/* Its vectors are on the run's back end. */
struct pel_likelihood {
    pel_plan plan;
    pel_vec y;
    pel_vec weights;         /* Of each measured value. No data: all are 1. */
    pel_vec damping;         /* The share of each residual that the solve is asked to explain. Likewise. */
    const pel_linop *optics; /* Blur and scale, or the caller's operator. */
    const pel_linop *a;      /* What the solver inverts: the optics, or their derivative, then the weights. */
    pel_shape frame;         /* The part of the operator's domain that the caller gets, */
    size_t top, left;        /* and where it starts. */
    void *state;             /* The model's own. */
    double least_lambda;     /* For the fast preset's solver, if the model needs more than the usual. */
    bool one_estimate;       /* `a` follows the estimate, so it serves no batch of different ones. */

    /* out = y - response(optics x), on the scale of sigma and not weighted. */
    void (*residual)(const pel_likelihood *l, pel_vec out, pel_vec x);

    /* A rough batch of scenes that takes no call of the prior. */
    void (*guess)(const pel_likelihood *l, pel_solver *solver, pel_vec x);

    /* Those below may be NULL. */

    /* Makes the solver's linear problem agree with the model near x. */
    void (*linearise)(pel_likelihood *l, pel_solver *solver, pel_vec x);

    /* In place of pel_few_iterations. */
    size_t (*iterations)(const pel_likelihood *l, double stiffness);

    /* Takes note of the restoration x, before anything is decoded. */
    void (*finish)(pel_likelihood *l, pel_vec x);

    /* In place, on a frame: from what the prior sees to values on [-1, 1]. If the prior sees them on another
     * scale, `encode` goes back. */
    void (*decode)(const pel_likelihood *l, pel_vec x);
    void (*encode)(const pel_likelihood *l, pel_vec x);
};

typedef struct pel_likelihood_model {
    /* Fills in a likelihood that has its plan, y, weights and frame. */
    void (*pose)(pel_likelihood *l, pel_run *run);
    /* The measurement of a host frame x, which it uses up, before white noise and the mask. */
    pel_vec (*simulate)(const pel_plan *plan, pel_vec x);
    /* What it takes under a blur beyond the Gaussian model, in planes of the scene for each channel. */
    double planes;
} pel_likelihood_model;

#define PEL_LIKELIHOOD_MODEL(kind, name) extern const pel_likelihood_model pel_##name##_likelihood;
PEL_LIKELIHOODS(PEL_LIKELIHOOD_MODEL)

const pel_likelihood_model *pel_model_of(pel_likelihood_kind kind);

/* The Gaussian or the sRGB kind, by the plan's light. The others build on those two. */
pel_likelihood_kind pel_kind_for_light(const pel_plan *plan);

/* In the run's scratch memory. NULL if the run fails. */
pel_likelihood *pel_likelihood_of(pel_run *run, const pel_plan *plan);

/* A solver for it. A fast one takes only as many iterations as the next function gives, for a picture of
 * that contrast, which is 1 unless it is faint. */
pel_solver pel_likelihood_solver(const pel_likelihood *l, bool fast);
size_t pel_likelihood_iterations(const pel_likelihood *l, const pel_solver *solver, double contrast);

/* A new vector with the frame of the scene x. */
pel_vec pel_likelihood_frame(const pel_likelihood *l, pel_vec x);

/* Draws y from a frame x on the host, which it uses up. Of the plan's y it reads only the shape. */
pel_vec pel_simulate(const pel_plan *plan, pel_vec x);

/* For the models: the optics with their guess, and the residual where the response is linear. */
void pel_pose_optics(pel_likelihood *l, pel_run *run);
void pel_linear_residual(const pel_likelihood *l, pel_vec out, pel_vec x);

/* Replaces the expected values on the host by counted ones. */
void pel_draw_photons(pel_vec y, const pel_photons *photons);

#endif
