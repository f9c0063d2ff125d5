/* The error model: a small network that predicts, from a pixel's features, quantiles of ln |error| there. */
#ifndef PEL_UNCERTAINTY_BOUNDS_MODEL_H
#define PEL_UNCERTAINTY_BOUNDS_MODEL_H

#include "uncertainty/bounds_features.h"

enum {
    PEL_QUANTILES = 3,
    PEL_HIDDEN_1 = 32,
    PEL_HIDDEN_2 = 16,
    PEL_MODEL_WEIGHTS = (PEL_FEATURES + 1) * PEL_HIDDEN_1 + (PEL_HIDDEN_1 + 1) * PEL_HIDDEN_2 +
                        (PEL_HIDDEN_2 + 1) * PEL_QUANTILES,
};

/* 0.5, 0.9 and 0.99. Three quantiles, and not one scale, because the tails differ: errors are nearly Gaussian
 * where noise causes them, and far from that beside an edge. */
extern const double pel_quantile_levels[PEL_QUANTILES];

typedef struct pel_error_model {
    /* Each feature is held within the range that the fit has seen, which then becomes [-1, 1]. */
    float least[PEL_FEATURES], most[PEL_FEATURES];
    float weights[PEL_MODEL_WEIGHTS]; /* Layer by layer; each output's weights, then its bias. */
} pel_error_model;

typedef struct pel_example {
    float features[PEL_FEATURES];
    float log_error;
} pel_example;

/* The quantiles come in rising order. It uses up the features. */
void pel_model_predict(pel_strip quantiles[PEL_QUANTILES], const pel_error_model *model,
                       pel_strip features[PEL_FEATURES]);

/* Fits the model to count > 0 examples by quantile regression. The result depends on nothing else. */
void pel_model_fit(pel_error_model *model, const pel_example *const *examples, size_t count);

#endif
