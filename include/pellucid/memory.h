/* Whether a job fits in memory. pel_restore, pel_degrade and pel_compare check that themselves. These
 * functions are for a program that wants to know before it reads an image, or that needs more memory around a
 * job.
 *
 * Amounts are in bytes. docs/limits.md says how they are found. */
#ifndef PELLUCID_MEMORY_H
#define PELLUCID_MEMORY_H

#include "pellucid/calibration.h"
#include "pellucid/experiment.h"

/* What this process can still take, under the machine's memory and any limit of its own or of its container.
 */
PEL_API double pel_memory_available(void);

/* About the most that a job takes beyond its inputs. Only the sizes of the image are read, so a blurred
 * picture in which pel_restore finds clipped lamps or photon noise can take more; it checks again then. */
PEL_API double pel_restore_memory(const pel_image *y, const pel_prior *prior, const pel_options *options);
PEL_API double pel_degrade_memory(const pel_image *x, const pel_options *options);
PEL_API double pel_compare_memory(const pel_image *truth, const pel_compare_options *options);

/* The same for pel_measure and pel_trial_run together, and for the rest of a calibrator's work. */
PEL_API double pel_trial_memory(const pel_image *picture, const pel_prior *prior, const pel_options *options,
                                const pel_protocol *protocol, const pel_lpips *lpips);
PEL_API double pel_calibrator_memory(const pel_calibrator *calibrator, const pel_image *picture);

/* Work on height x width pixels, and the memory that it would take on any smaller number. */
typedef struct pel_demand {
    size_t height, width;
    double (*bytes)(const void *context, size_t height, size_t width);
    const void *context;
    const char *smaller; /* How to have fewer: "an image" or "a crop". */
} pel_demand;

/* Fails with PEL_ERR_MEMORY unless the work fits. The message gives a size of the same shape that would. */
PEL_API pel_status pel_memory_check(const pel_demand *demand, pel_error *err);

#endif
