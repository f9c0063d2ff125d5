/* What a denoiser is told beside the noise level. All zeros: white noise, at any step of any sampler.
 * train/hints.py defines the same numbers, and changing their meaning takes a new version of the prior file.
 */
#ifndef PEL_MODELS_HINT_H
#define PEL_MODELS_HINT_H

enum {
    PEL_KNOTS = 7,       /* Of a noise curve, evenly spaced in the square root of the brightness. */
    PEL_FREQUENCIES = 5, /* Of a noise spectrum: 1/32, 1/16, ... 1/2 of a cycle a pixel. */
};

typedef struct pel_traits {
    /* Of the measurement's noise. */
    float spectrum[2][PEL_FREQUENCIES]; /* Half the logarithm of its amplitude, in brightness and colour. */
    float jpeg[2], subsampled;
    float jpeg_share;

    /* Of the call. */
    float last;      /* Its answer is the result. */
    float restoring; /* It is a step of a fitted schedule, on the problem that the rest describe. */
    float masked, linear, noise, strength, scale, misfit;
} pel_traits;

enum { PEL_TRAIT_COUNT = sizeof(pel_traits) / sizeof(float) };

typedef struct pel_hint {
    pel_traits traits;
    float curve[3][PEL_KNOTS]; /* Each channel's noise over the typical one, less 1. */
} pel_hint;

#endif
