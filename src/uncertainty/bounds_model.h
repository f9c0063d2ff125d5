/* The error model: a small network that predicts, from a pixel's features, how far the truth may lie
 * below the result there, and how far above. */
#ifndef PEL_UNCERTAINTY_BOUNDS_MODEL_H
#define PEL_UNCERTAINTY_BOUNDS_MODEL_H

#include "uncertainty/bounds_features.h"

enum {
    PEL_SIDES = 2, /* Below, then above. */
    PEL_QUANTILES = 3,
    PEL_OUTPUTS = PEL_SIDES * PEL_QUANTILES,
    PEL_HIDDEN_1 = 32,
    PEL_HIDDEN_2 = 16,
    PEL_MODEL_WEIGHTS = (PEL_FEATURES + 1) * PEL_HIDDEN_1 + (PEL_HIDDEN_1 + 1) * PEL_HIDDEN_2 +
                        (PEL_HIDDEN_2 + 1) * PEL_OUTPUTS,
};

/* Of one side, such that both together hold 0.5, 0.9 and 0.99. Three quantiles, and not one scale, because
 * the tails differ: errors are nearly Gaussian where noise causes them, and far from that beside an edge. */
extern const double pel_quantile_levels[PEL_QUANTILES];

typedef struct pel_error_model {
    /* Each feature is held within the range that the fit has seen, which then becomes [-1, 1]. */
    float least[PEL_FEATURES], most[PEL_FEATURES];
    float weights[PEL_MODEL_WEIGHTS]; /* Layer by layer; each output's weights, then its bias. */
} pel_error_model;

typedef struct pel_example {
    float features[PEL_FEATURES];
    float error;   /* The truth less the result. */
    uint8_t tenth; /* Of brightness in its truth, from 1 to 10, if that is a measurement. Otherwise 0. */
} pel_example;

/* The logarithm of how far the truth lies to one side. On the other side, that is very low. */
float pel_log_reach(const pel_example *example, size_t side);

/* Each side's quantiles of that, in rising order. It uses up the features. */
void pel_model_predict(pel_strip quantiles[PEL_OUTPUTS], const pel_error_model *model,
                       pel_strip features[PEL_FEATURES]);

/* Fits the model to count > 0 examples by quantile regression. The result depends on nothing else. */
void pel_model_fit(pel_error_model *model, const pel_example *const *examples, size_t count);

#endif
