/* PSNR and both kinds of SSIM, in one pass over the two images. */
#ifndef PEL_METRICS_FIDELITY_H
#define PEL_METRICS_FIDELITY_H

#include "base/run.h"
#include "metrics/view.h"
#include "pellucid/metrics.h"

/* Leaves `lpips` at NaN. */
pel_scores pel_fidelity(pel_run *run, pel_view image, pel_view truth);

#endif
