/* What a restoration shows of its own error, pixel by pixel. All of it comes from the solve, the operator and
 * one more call of the prior, so it exists for every problem. Changing any of it changes the meaning of
 * stored calibrations: raise PEL_CALIBRATED_METHOD.
 *
 * A faint picture is restored as if it were stretched, so all sizes here are in units of its contrast. */
#ifndef PEL_UNCERTAINTY_BOUNDS_FEATURES_H
#define PEL_UNCERTAINTY_BOUNDS_FEATURES_H

#include "samplers/posterior.h"

enum {
    PEL_OCTAVES = 4,
    PEL_CONDITIONS = 6,
    PEL_LEANINGS = 4,
    PEL_INDICATORS = 8,
    PEL_SUMMARIES = 3, /* Of the indicators, at 1/2, 1/8 and 1/32 of their size. */
    PEL_FEATURES = PEL_OCTAVES + PEL_CONDITIONS + 2 + PEL_LEANINGS + PEL_INDICATORS * (2 + PEL_SUMMARIES),
    PEL_STRIP = 64,
};

/* One value for each of a run of pixels: the unit of all the arithmetic, which then vectorises. */
typedef struct pel_strip {
    _Alignas(64) float at[PEL_STRIP];
} pel_strip;

/* How well the measurement sees detail of each size, from the finest: ln of a signal-to-noise ratio. These
 * are also the first features of every pixel. */
typedef struct pel_visibility {
    float octaves[PEL_OCTAVES];
} pel_visibility;

pel_visibility pel_measure_visibility(const pel_posterior *p);

/* The responses of the solve and the prior to a restoration x, in the operator's domain. For random signs u
 * and the solve S at a prior variance of tau^2: */
typedef struct pel_probes {
    pel_vec x;
    pel_vec misfit;     /* S(x) - x: what the data would still change. */
    pel_vec nudge;      /* tau u */
    pel_vec blind;      /* S(x + tau u) - S(x): the part of the nudge that the data cannot undo. */
    pel_vec unresolved; /* D(x + blind, tau) - x: the part of that which the prior does not undo either. */
} pel_probes;

pel_probes pel_probe(pel_posterior *p, pel_vec x);

/* About one picture of the result: its three colours together, or any other channel alone. On the host, and
 * of the size of the frame. */
typedef struct pel_evidence {
    pel_visibility visibility;
    /* Whether it is grey, how its light and noise were treated, whether it has points, and its contrast. */
    float conditions[PEL_CONDITIONS];
    size_t first_channel;
    pel_vec picture;
    pel_vec indicators; /* Magnitudes, a plane each. Then the leanings, which tell the side of the truth. */
    pel_vec summaries[PEL_SUMMARIES]; /* Logarithms of their local means. */
} pel_evidence;

pel_evidence pel_gather_evidence(const pel_posterior *p, const pel_probes *probes, pel_visibility visibility,
                                 size_t first_channel);

/* The features of the pixels of row y from column `left`, a multiple of PEL_STRIP. Those past the row's end
 * are finite, and mean nothing. */
void pel_evidence_features(pel_strip features[PEL_FEATURES], const pel_evidence *evidence, size_t y,
                           size_t left);

#endif
