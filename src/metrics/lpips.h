#ifndef PEL_METRICS_LPIPS_H
#define PEL_METRICS_LPIPS_H

#include "base/run.h"
#include "metrics/view.h"
#include "pellucid/metrics.h"

/* A grey image counts as three equal channels. NaN if the images are smaller than the network takes. */
double pel_lpips_distance(pel_run *run, const pel_lpips *lpips, pel_view image, pel_view truth);

/* The bytes that it takes. */
double pel_lpips_memory(const pel_lpips *lpips, size_t height, size_t width, size_t threads);

#endif
