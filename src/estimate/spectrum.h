/* A model of a blurred picture's power spectrum,
 *     P(f) = |H(f)|^2 S(f) + N,
 * with S a power law that may lean in one direction. It is fitted over the middle frequencies, where a
 * restoration is decided and where JPEG and demosaicing leave noise about level. Where H has its dips, N
 * shows all that the kernel does not explain: noise, compression, and the kernel's own error. */
#ifndef PEL_ESTIMATE_SPECTRUM_H
#define PEL_ESTIMATE_SPECTRUM_H

#include "base/vec.h"

enum { PEL_SCENE_TERMS = 5 };

/* A picture's periodogram, ready to be fitted. It is constant, so that other runs may fit it too. */
typedef struct pel_observed_spectrum {
    size_t side, count; /* Of the tiles, and of the frequencies. */
    double highest;
    size_t *place; /* Of each frequency in a spectrum of that side. */
    float *power;
    float *terms[PEL_SCENE_TERMS]; /* ln S is a sum of multiples of these. */
    pel_vec lag_window;            /* What the tiles' window does to an autocorrelation. */
} pel_observed_spectrum;

typedef struct pel_spectrum {
    double scene[PEL_SCENE_TERMS];
    double noise;  /* sqrt(N) */
    double misfit; /* Minus the log-likelihood, for each frequency. */
} pel_spectrum;

/* The side of the largest tiles, up to `most`, that the picture holds, or 0 if it is too small to tell
 * anything. */
size_t pel_tile_side(pel_shape image, size_t most);

/* Of the picture's brightness, up to the frequency `highest` in cycles a pixel. */
pel_observed_spectrum pel_observe_spectrum(pel_vec image, size_t side, double highest);

/* Whether the kernel all but erases some of the observed spectrum. Otherwise the fit cannot tell N from the
 * scene. */
bool pel_erases_part_of(const pel_observed_spectrum *observed, pel_vec kernel);

/* Scratch memory comes from the kernel's run. */
pel_spectrum pel_fit_spectrum(const pel_observed_spectrum *observed, pel_vec kernel);

/* N / P, the share of each frequency that is not the blurred scene, as a multiplier of spectra of the
 * observed spectrum's side. */
pel_vec pel_unexplained_share(const pel_observed_spectrum *observed, const pel_spectrum *fit, pel_vec kernel);

#endif
