/* One restoration: a job, and the inverse problem that is made of it. */
#ifndef PEL_RESTORE_RESTORATION_H
#define PEL_RESTORE_RESTORATION_H

#include "likelihood/clipped.h"
#include "likelihood/photon.h"
#include "samplers/posterior.h"

/* On [-1, 1]: what the prior's last call takes away, and so leaves in the residual, even without noise. */
#define PEL_PRIOR_SMOOTHING 0.005

typedef struct pel_restoration {
    pel_job job;
    double sigma; /* The noise that the solve assumes, on [-1, 1]. */
    double unit;  /* What 1 in `y` or `sigma` is in the input's own units. */
    bool inexact; /* It was raised to cover correlated noise or an error in the kernel, */
    bool misfit;  /* and here only the kernel can be to blame. */
    bool no_blur; /* A blur was to be fitted, and none of its shape was found. */
    pel_highlights highlights;
    pel_counts counts;

    /* On the prior's back end. */
    pel_vec y;
    pel_vec weights;         /* Of each measured value. No data: all are 1. */
    pel_vec damping;         /* Only for a blur in linear light. */
    const pel_linop *optics; /* Blur and scale, or the caller's operator. */
    const pel_linop *a;      /* The optics, then the weights. */

    pel_shape frame;  /* The part of the operator's domain that the caller gets, */
    size_t top, left; /* and where it starts. */

    pel_posterior posterior; /* Its solver holds the weighted y. */
} pel_restoration;

/* Whether the settings ask for the fast preset, rather than for a method as it was published. */
bool pel_is_fast(const pel_sampling *sampling);

/* Settles what the problem leaves open: the kernel, the noise and the light. It works on the host. */
void pel_restoration_assess(pel_restoration *r);

/* Builds the operators and the posterior. */
void pel_restoration_pose(pel_restoration *r, const pel_prior *prior);

/* For an operator of the caller's: the operators, y, the range and the noise; and the verdict. */
void pel_pose_own_operator(pel_restoration *r);
void pel_judge_own_operator(pel_restoration *r, pel_vec residual);

/* y - A x, in the optics' range, in the light that the problem states, and not weighted. */
void pel_restoration_residual(const pel_restoration *r, pel_vec residual, pel_vec x);

/* Calls the progress callback, with an estimate or NULL. Returns whether that asked to cancel. */
bool pel_restoration_report(pel_restoration *r, const pel_vec *estimate);

/* From one image in the operator's domain, or cut to the frame already, to an image for the caller. */
void pel_restoration_export(pel_restoration *r, pel_image *out, pel_vec x);

#endif
