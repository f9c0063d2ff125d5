/* The default for volumes: Richardson-Lucy with momentum and a penalty on roughness. It converges on a good
 * result, so there is no best moment to stop it. */
#ifndef PEL_SAMPLERS_SMOOTH_LUCY_H
#define PEL_SAMPLERS_SMOOTH_LUCY_H

#include "priors/roughness.h"
#include "samplers/posterior.h"

typedef struct pel_smoothing {
    pel_roughness_weights weights;       /* For a PSF whose light is spread over 1000 voxels. */
    double edges_power, curvature_power; /* The weights fall as these powers of that number. */
    double pedestal;                     /* Photons that are added before roots are taken. */
    double fading;     /* The share of light beyond an empty face that goes in each iteration. */
    size_t iterations; /* At a peak of 1000 photons. */
} pel_smoothing;

/* `bench/volumes.py fit` finds these. */
extern const pel_smoothing pel_fitted_smoothing;

/* For a volume with so many photons at its peak. */
size_t pel_smoothing_iterations(const pel_smoothing *smoothing, double photons);

/* For one volume under the photon likelihood. The observer hears of each iteration, without an estimate. */
void pel_smooth_lucy(pel_vec x, pel_posterior *p, const pel_smoothing *smoothing, size_t iterations);

#endif
