/* Small volumes, and a blur of them by plain sums. All live in a run's scratch memory. */
#ifndef PEL_TESTS_SPECIMEN_H
#define PEL_TESTS_SPECIMEN_H

#include "base/vec.h"
#include "pellucid/pellucid.h"

pel_image image_of_volume(pel_vec volume);
pel_vec volume_of_image(pel_run *run, pel_image image);

/* A Gaussian that widens away from the focus, as a widefield's light does. Its sum is 1. */
pel_vec hourglass(pel_run *run, size_t slices, size_t side);

/* Beads and threads, as bright as 1, drawn from the run's seed. */
pel_vec threads_and_beads(pel_run *run, pel_shape shape);

/* out[p] = the sum over k of kernel[k] scene[p + corner - (k - centre)], on a scene that goes on as `edge`
 * says. */
void blur_by_sums(pel_vec out, pel_vec scene, pel_corner corner, pel_vec kernel, pel_edge edge);

/* A frame of a larger scene, and its photons as a camera with a gain of 2 and an offset of 100 gives them. */
typedef struct exposure {
    pel_vec truth, y;
    pel_options options; /* With the PSF, and nothing else. */
} exposure;

exposure expose_volume(pel_run *run, pel_shape frame, double peak_photons);

#endif
