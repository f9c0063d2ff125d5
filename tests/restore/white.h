/* Pictures of independent Gaussian pixels, whose posteriors have closed forms, through the public API. */
#ifndef PEL_TESTS_WHITE_H
#define PEL_TESTS_WHITE_H

#include "pellucid/prior.h"

#define WHITE_SD 0.15 /* About 1/2, as a fraction of full scale. */

pel_prior *white_prior(void);

/* A draw from that prior, to be freed with pel_image_free. */
pel_image white_picture(size_t height, size_t width, size_t channels, uint64_t seed);

#endif
