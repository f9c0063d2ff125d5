/* Working on a picture one rectangle at a time: to save memory, or because most of it needs nothing. */
#ifndef PEL_BASE_REGIONS_H
#define PEL_BASE_REGIONS_H

#include "base/vec.h"
#include "pellucid/options.h"

/* What is worked on is the window, and what is kept of that is the core. Cores do not overlap. */
typedef struct pel_region {
    pel_rect core, window;
} pel_region;

typedef struct pel_regions {
    size_t count;
    pel_region *at; /* Scratch memory. */
} pel_regions;

/* Cores that cover a picture of that shape, with windows that reach `halo` past them. A core has about
 * `pixels` at most, unless halos would then be much of the work. */
pel_regions pel_regions_covering(pel_run *run, pel_shape picture, size_t halo, size_t pixels);

/* The largest window of those, without making them. */
pel_rect pel_largest_window(pel_shape picture, size_t halo, size_t pixels);

/* Cores that need only cover what is within `reach` of a positive value of this host plane. */
pel_regions pel_regions_around(pel_vec marks, size_t reach, size_t halo);

/* The same, but marks that are near each other share a core, however large that gets. */
pel_regions pel_whole_regions_around(pel_vec marks, size_t halo);

/* A copy of a part of each plane. No data if v has none. */
pel_vec pel_vec_part(pel_vec v, pel_rect part);

/* On the host: writes the core of `window`, which is the region's, to its place in `whole`. */
void pel_region_put(pel_vec whole, pel_vec window, pel_region region);

pel_rect pel_rect_scaled(pel_rect r, size_t scale);

#endif
