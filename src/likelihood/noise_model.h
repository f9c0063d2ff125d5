/* The noise of a measurement: a variance that depends on the signal, for each channel, times a spectrum, and
 * then JPEG's quantisation. White noise, photon noise and a camera's are all values of it. train/hints.py has
 * the same model. */
#ifndef PEL_LIKELIHOOD_NOISE_MODEL_H
#define PEL_LIKELIHOOD_NOISE_MODEL_H

#include "models/hint.h"

#include <stdbool.h>
#include <stdint.h>

/* Values and standard deviations are on [-1, 1]. */
typedef struct pel_noise_model {
    double typical; /* The root mean square of the curve over the picture. 0: there is no model. */

    /* Each channel's standard deviation. Knot k is at the value low + span (k / (PEL_KNOTS - 1))^2, so that
     * photon noise is a straight line. */
    double curve[3][PEL_KNOTS];
    double low, span;

    double spectrum[2][PEL_FREQUENCIES]; /* ln amplitude in brightness and in colour. White noise has 0. */
    double jpeg[2];                      /* The typical step of each. 0 for a lossless file. */
    bool subsampled;
} pel_noise_model;

/* A value's place among the knots, from 0 to PEL_KNOTS - 1, and a channel's standard deviation there. */
double pel_noise_position(const pel_noise_model *m, double value);
double pel_noise_at(const pel_noise_model *m, unsigned channel, double value);

/* The standard deviation of JPEG's error, and of that and the sensor's noise together. */
double pel_noise_of_jpeg(const pel_noise_model *m);
double pel_noise_total(const pel_noise_model *m);

/* White noise as strong at the middle frequencies, where a deblurring is decided. */
double pel_noise_equivalent(const pel_noise_model *m);

/* From 0 for white noise to 1 for noise without high frequencies. */
double pel_noise_correlation(const pel_noise_model *m);

/* Multiplies the sensor's noise by a factor. */
void pel_noise_scale(pel_noise_model *m, double factor);

/* For a prior that sees the picture as (value - centre) / contrast. */
pel_hint pel_noise_hint(const pel_noise_model *m, double centre, double contrast);

/* The typical step of a quantisation table, for 8-bit values on [-1, 1]. */
double pel_jpeg_step(const uint16_t table[64]);

/* A step as the networks know it, and back: 0 for a lossless file, 0.75 at quality 75, 1.8 at quality 10. */
double pel_jpeg_strength(double step);
double pel_jpeg_step_of(double strength);

#endif
