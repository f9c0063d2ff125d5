/* How well a kernel explains a picture, judged by its phase alone.
 *
 * Undoing only the phase of a blur keeps the picture's power at every frequency, so no kernel can gain by
 * smoothing, by sharpening or by mimicking the scene's own spectrum. But the right phase gathers the ghosts
 * of each edge into one place, which leaves the rest of the picture quieter. */
#ifndef PEL_ESTIMATE_BLUR_CLARITY_H
#define PEL_ESTIMATE_BLUR_CLARITY_H

#include "estimate/blur/view.h"

typedef struct pel_judge {
    pel_vec spectrum; /* The view's, whitened as far as the noise allows. */
    pel_vec counted;  /* How much each pixel counts. */
    double as_given;  /* The entropy of the picture as it is. */
} pel_judge;

pel_judge pel_judge_of(const pel_blur_view *view);

/* In nats for each pixel. No blur has 0, and so has any blur without phase, such as a Gaussian. A wrong
 * kernel has less. */
double pel_clarity(const pel_judge *judge, pel_vec kernel);

#endif
