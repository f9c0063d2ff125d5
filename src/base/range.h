/* Which values mean black and full scale. */
#ifndef PEL_BASE_RANGE_H
#define PEL_BASE_RANGE_H

#include "pellucid/types.h"

typedef struct pel_range {
    double black, white;
    bool nominal; /* That of a usual encoding, and not just where the values happen to lie. */
} pel_range;

/* As pel_image_range. Any other range starts at 0, where that is near, only if `from_zero`. */
pel_range pel_range_of(const pel_image *image, bool from_zero);

#endif
