/* A plan is the one description of a measurement, y = response(A x) + noise, as plain data. Restoring,
 * simulating, calibrating and the memory estimate all read it. */
#ifndef PEL_LIKELIHOOD_PLAN_H
#define PEL_LIKELIHOOD_PLAN_H

#include "base/regions.h"
#include "likelihood/noise_model.h"
#include "operators/field.h"
#include "operators/linop.h"
#include "pellucid/options.h"

/* The models of a measurement: each line is a kind, and the pel_likelihood_model in the file of that name. */
#define PEL_LIKELIHOODS(X)                                                   \
    X(GAUSSIAN, gaussian) /* y = A x + white noise */                        \
    X(SRGB, srgb)         /* A acts on light, and the values are encoded. */ \
    X(PHOTON, photon)     /* The noise is that of counted photons. */        \
    X(CLIPPED, clipped)   /* Some lights are far brighter than white. */     \
    X(CUSTOM, custom)     /* A is the caller's. */

#define PEL_LIKELIHOOD_KIND(kind, name) PEL_LIKELIHOOD_##kind,
typedef enum pel_likelihood_kind { PEL_LIKELIHOODS(PEL_LIKELIHOOD_KIND) } pel_likelihood_kind;

/* Photon counts are restored as x = 2 sqrt(U) - 1, where U is in proportion to the variance of a value. There
 * the noise is even, nothing can turn negative, and the picture is about as the prior knows them,
 * gamma-encoded. */
typedef struct pel_counts {
    double zero, span; /* A value on [-1, 1] is zero + span U. */
    double dark;       /* U without any light. */
    double background; /* The most U that a volume's even background may be. */
    bool pointed;      /* Its brightest things are points, far from where the linearisation starts. */
} pel_counts;

/* Its vectors are borrowed, and on the host. One that the measurement lacks has no data. An outline, which
 * only serves to size a job, has their shapes alone. */
typedef struct pel_plan {
    pel_likelihood_kind kind;
    pel_vec y;   /* On [-1, 1], in the terms of its kind. */
    double unit; /* What 1 in `y` or `sigma` is in the input's own units. */

    /* The linear stages, in the order in which they act. */
    pel_vec kernel;       /* Each plane sums to 1. */
    pel_blur_field field; /* If the blur varies. Then `kernel` is a typical one of its kernels. */
    pel_boundary boundary;
    double empty_faces[2]; /* From 0 to 1: how surely a volume's specimen ends before its first and last
                              slice. */
    size_t scale;
    pel_vec known;   /* One plane: 0 where a pixel is missing, and there y is 0 too. Otherwise 1. */
    pel_vec weights; /* One plane, or one for each channel: how far each value is trusted, up to 1. */

    /* Frames, if points of light were taken out of y: what they add to the decoded result, and the standard
     * deviation of that. */
    pel_vec points, points_error;
    bool starry; /* There are many of them. */

    pel_light light;       /* What those stages act on. */
    double sigma;          /* Of the white noise that the solve assumes. */
    pel_noise_model noise; /* What that stands for. All zeros: it is white. */
    double misfit;         /* The logarithm of the factor by which sigma was raised for an inexact kernel. */
    bool inexact;          /* The noise is correlated, or the kernel inexact. */

    /* Each of these belongs to one kind. */
    pel_photons photons; /* On [-1, 1]. */
    pel_counts counts;
    pel_vec lights; /* From 0 to 1: how surely each value of the frame is white or more. */
    pel_shape custom_scene;
    const pel_linop *custom; /* In place of the stages, with a gain near 1. It and y may be on a device. */
    pel_vec variance;        /* Of each value of that y, if they differ. Photons add gain (value - y). */
} pel_plan;

/* White noise on a picture that was blurred, with an unknown boundary, if `kernel` has data. */
static inline pel_plan pel_plan_of(pel_vec y, pel_vec kernel, double sigma)
{
    return (pel_plan){.y = y,
                      .unit = 1,
                      .kernel = kernel,
                      .boundary = PEL_BOUNDARY_UNKNOWN,
                      .scale = 1,
                      .light = PEL_LIGHT_STORED,
                      .sigma = sigma};
}

/* The part of the scene that the caller gets, and the whole scene, which a blur makes reach past it. */
pel_shape pel_plan_frame(const pel_plan *plan);
pel_shape pel_plan_scene(const pel_plan *plan);

/* The same measurement within a window of y, with copies of its pictures. */
pel_plan pel_plan_part(const pel_plan *plan, pel_rect window);

/* Whether A is the identity. */
bool pel_plan_is_denoising(const pel_plan *plan);

#endif
