/* The mark that a blur leaves on a picture's power spectrum.
 *
 * Scenes, noise and compression all have spectra that are smooth along each ray from the origin, whatever
 * their slopes. A shake or a defocus has zeros. So what is left of the logarithm without its trend, the
 * ripples, tells a kernel with no model of the rest. */
#ifndef PEL_ESTIMATE_BLUR_RIPPLES_H
#define PEL_ESTIMATE_BLUR_RIPPLES_H

#include "estimate/blur/view.h"
#include "pellucid/options.h"

/* A ripple is a plane of rings, whose radii grow by a fixed ratio, by rays, which span half a turn. */
enum { PEL_RINGS = 128, PEL_RAYS = 64 };

typedef struct pel_ripples {
    pel_vec seen;   /* The picture's. */
    pel_vec weight; /* The inverse of each value's variance. */
    pel_vec modes;  /* How many frequencies each value stands for. */
    pel_shape canvas;
    pel_vec power, roughness; /* Spectra: |X|^2 of the gradients, and their gain. */
    double noise;             /* The power of the noise, over that gain. */
    int *cell;                /* Where each frequency of the canvas belongs, or -1. */
} pel_ripples;

typedef struct pel_match {
    double gain;  /* In log-likelihood, over a spectrum without ripples. */
    double depth; /* Of the picture's ripples, as a share of the blur's. */
} pel_match;

pel_ripples pel_ripples_of(const pel_blur_view *view);

/* Sums along each ray by a two-sided exponential, of which the share `kept` carries over to the next ring. */
void pel_smooth_rays(pel_vec cells, float kept);

/* The ripples that a blur would leave. A shape is a disk or a line. */
pel_vec pel_ripple_of_kernel(const pel_ripples *ripples, pel_vec kernel);
pel_vec pel_ripple_of_shape(const pel_ripples *ripples, const pel_blur *shape);

/* With the blur turned anticlockwise by so many rays. */
pel_match pel_match_ripples(const pel_ripples *ripples, pel_vec expected, size_t turn);

#endif
