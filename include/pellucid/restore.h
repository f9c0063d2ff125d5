/* Restoring an image, and simulating a measurement. */
#ifndef PELLUCID_RESTORE_H
#define PELLUCID_RESTORE_H

#include "pellucid/options.h"
#include "pellucid/prior.h"

/* Whether the restoration worked. */
typedef enum pel_verdict {
    PEL_VERDICT_OK,
    PEL_VERDICT_KERNEL,    /* The blur does not match the picture, or a part of it. */
    PEL_VERDICT_NOISIER,   /* The picture has more noise than was stated. */
    PEL_VERDICT_CLEANER,   /* It has much less. */
    PEL_VERDICT_DOUBTFUL,  /* The result shows amplified noise, or lacks detail that the input had. */
    PEL_VERDICT_UNCHECKED, /* No fault was seen, but not everything could be checked. */
} pel_verdict;

/* "ok", "wrong-kernel", "noisier", "cleaner", "doubtful" or "unchecked". */
PEL_API const char *pel_verdict_name(pel_verdict verdict);

/* Owns its images. Those that were not asked for have no data. */
typedef struct pel_result {
    pel_image image; /* In the input's units and depth, rounded and clipped if that is an integer one. */
    pel_image lower, upper;
    pel_image *samples;
    size_t sample_count;
    pel_image residual; /* y - A x, as floats in the input's units. */
    pel_image kernel;   /* The blur as it was used: cleaned, fitted or drawn. */

    /* The problem as it was solved, with all that was left open filled in. It still points to the caller's
     * kernel and mask. */
    pel_problem problem;
    size_t calls;
    double seconds;
    pel_verdict verdict;
    char advice[512]; /* The verdict in plain words, with what to try. */
    char notes[2048]; /* What was estimated or changed on the way, one line each. */

    /* If the blur varied: the radius, in pixels, of a disk as wide as the blur at each pixel of the image,
     * and 0 where that was left as it was. Under a `problem.blur_grid`, `kernel` is a mosaic. */
    pel_image blur_map;
} pel_result;

/* On failure *result holds nothing, and freeing it is harmless. */
PEL_API pel_status pel_restore(pel_result *result, const pel_image *y, const pel_prior *prior,
                               const pel_options *options, pel_error *err);

/* Simulates options->problem on the scene x, with options->sampling.seed. Noise left at PEL_AUTO is none.
 * Fills the result's image, kernel, problem and notes. */
PEL_API pel_status pel_degrade(pel_result *result, const pel_image *x, const pel_options *options,
                               pel_error *err);

PEL_API void pel_result_free(pel_result *result);

/* Inside a progress callback whose `estimate` is not NULL: the image so far, to be freed by the caller. */
PEL_API pel_status pel_progress_preview(pel_image *out, const pel_progress *progress, pel_error *err);

#endif
