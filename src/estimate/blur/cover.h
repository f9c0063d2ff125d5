/* Where a kernel fits. A blur all but erases some frequencies, so a region that still has them is sharper
 * than the kernel says, or blurred otherwise. Inverting the kernel there would turn it to stripes. */
#ifndef PEL_ESTIMATE_BLUR_COVER_H
#define PEL_ESTIMATE_BLUR_COVER_H

#include "estimate/noise.h"

/* The vectors are on the host. */
typedef struct pel_cover_question {
    pel_vec image;   /* On [-1, 1], with its holes filled smoothly. */
    pel_vec trusted; /* One plane: 1 where the picture may speak against the kernel. No data: everywhere. */
    const pel_noise *noise;
    pel_light light; /* What the blur acted on, if that is known. */
} pel_cover_question;

/* Returns whether some region does not fit. Then the plane `cover` is 0 there, and rises smoothly to 1 in the
 * rest. Otherwise it is 1 everywhere. */
bool pel_find_cover(pel_vec cover, const pel_cover_question *question, pel_vec kernel);

#endif
