/* What cutting an image into tiles needs to know about a network, all read from its graph. */
#ifndef PEL_PRIORS_GEOMETRY_H
#define PEL_PRIORS_GEOMETRY_H

#include "net/graph.h"

typedef struct pel_geometry {
    size_t multiple; /* Sides must be multiples of this. */

    /* Without normalisation or attention, a cut at a multiple changes the output only within `halo` of it. */
    bool local;
    size_t halo;

    /* Estimated bytes of activations for each pixel of the input, without and with a gradient. */
    double bytes[2];
} pel_geometry;

/* For a checked graph whose output has the size of its input. */
pel_status pel_graph_geometry(pel_geometry *out, const pel_graph *g, pel_error *err);

#endif
