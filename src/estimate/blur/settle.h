/* The blur of a job. */
#ifndef PEL_ESTIMATE_BLUR_SETTLE_H
#define PEL_ESTIMATE_BLUR_SETTLE_H

#include "estimate/blur/search.h"
#include "estimate/noise.h"

/* Whether the blur is still to be found. */
bool pel_blur_is_open(const pel_blur *blur);

typedef struct pel_settled_blur {
    pel_blur_outcome outcome;
    double unfit; /* The share of the picture that one kernel did not fit, and which is to stay as it is. */
    bool streak;  /* The kernel is the streak of a lamp, which may be clipped. */
} pel_settled_blur;

/* Sets the plan's kernel and field, and the result's kernel, after a search if the problem's blur is open.
 * That then becomes a shape, the result's kernel, or none. */
pel_settled_blur pel_settle_blur(pel_job *job, const pel_prior *prior, const pel_noise *noise);

#endif
