/* The networks of LPIPS v0.1 (Zhang et al. 2018): the first layers of torchvision's AlexNet or VGG-16. */
#ifndef PEL_MODELS_LPIPS_H
#define PEL_MODELS_LPIPS_H

#include "models/weights.h"

enum { PEL_LPIPS_LAYERS = 5 };

typedef struct pel_backbone {
    const char *name; /* "alex" or "vgg". */
    size_t smallest_side;
    double features_per_pixel; /* In all five maps. */
} pel_backbone;

/* Builds whichever of the two the weights hold. The outputs are the five feature maps, before their ReLU. */
pel_backbone pel_build_backbone(pel_graph *g, pel_weights *w);

#endif
