/* A map of the defocus in a picture that is partly sharp. */
#ifndef PEL_ESTIMATE_BLUR_DEFOCUS_H
#define PEL_ESTIMATE_BLUR_DEFOCUS_H

#include "estimate/blur/cover.h"

typedef struct pel_defocus {
    size_t layers;  /* 0: nothing is out of focus that could and should be recovered. */
    double first;   /* The class of the first layer (see focus.h). Each further one has the next. */
    size_t typical; /* The layer that serves most. */
    double most;    /* The last layer's radius. */
    double sharp;   /* The share of the picture that is plainly sharp. */
} pel_defocus;

/* Sets two planes of the picture's size: each pixel's place among the layers, and the cover. */
pel_defocus pel_map_defocus(pel_vec level, pel_vec cover, const pel_cover_question *question);

/* The radius of a layer. */
double pel_defocus_radius(const pel_defocus *found, double layer);

#endif
