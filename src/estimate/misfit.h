/* How much more than the noise a kernel leaves unexplained. A measured or estimated kernel is never exact, a
 * real blur varies across the frame, and a camera's curve is not quite sRGB's. */
#ifndef PEL_ESTIMATE_MISFIT_H
#define PEL_ESTIMATE_MISFIT_H

#include "likelihood/plan.h"

/* Logarithms of the factor by which the noise would have to rise to cover it. */
typedef struct pel_misfit {
    bool measured; /* A picture may be too small or too riddled. */
    double overall;
    double worst;       /* In one region, */
    double row, column; /* whose centre lies at these shares of the picture's height and width. */
    double detail;      /* The root mean square of the scene at the middle frequencies. */
} pel_misfit;

/* For a plan with a kernel, no scale, and y in the file's own terms, whose noise alone has this level. */
pel_misfit pel_measure_misfit(const pel_plan *plan, double noise);

/* How much less is unexplained if the blur acted on light than if it acted on the stored values. */
double pel_misfit_saved_in_light(const pel_plan *plan, double noise);

#endif
