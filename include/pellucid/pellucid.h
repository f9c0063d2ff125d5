/* Pellucid: restore an image x from y = A x + noise with a diffusion prior.
 *
 *     pel_options options = pel_default_options();
 *     options.problem.blur = (pel_blur){.kind = PEL_BLUR_GAUSSIAN, .size = 2};
 *
 *     pel_error error;
 *     pel_prior *prior;
 *     pel_result result = {0};
 *     if (pel_prior_load(&prior, NULL, NULL, &error) || pel_restore(&result, &y, prior, &options, &error))
 *         fprintf(stderr, "%s\n", error.message);
 *     ... result.image ...
 *     pel_result_free(&result);
 *     pel_prior_free(prior);
 *
 * The library never prints or exits. Inputs are only borrowed, and every function may be called from
 * several threads at once. */
#ifndef PELLUCID_H
#define PELLUCID_H

#include "pellucid/axes.h"
#include "pellucid/calibration.h"
#include "pellucid/experiment.h"
#include "pellucid/memory.h"
#include "pellucid/metrics.h"
#include "pellucid/options.h"
#include "pellucid/prior.h"
#include "pellucid/psf.h"
#include "pellucid/restore.h"
#include "pellucid/settings.h"
#include "pellucid/types.h"

#endif
