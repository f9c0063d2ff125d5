/* How close an image is to the truth. */
#ifndef PELLUCID_METRICS_H
#define PELLUCID_METRICS_H

#include "pellucid/options.h"
#include "pellucid/prior.h"

/* LPIPS v0.1 (Zhang et al. 2018). Constant once loaded, so threads may share it. */
typedef struct pel_lpips pel_lpips;

enum { PEL_MAX_LPIPS_PIXELS = 2048 * 2048 };

/* `backbone` is a weight file of torchvision's AlexNet or VGG-16, and `heads` the matching alex.pth or
 * vgg.pth of the `lpips` package. The caller owns *out, which is NULL on failure. */
PEL_API pel_status pel_lpips_load(pel_lpips **out, const char *backbone, const char *heads, pel_error *err);
PEL_API void pel_lpips_free(pel_lpips *lpips);

/* Where the usual backbone, VGG-16, is published. */
PEL_API const pel_hub_file *pel_lpips_hub_file(void);

/* "alex" or "vgg". Their scores are not comparable. */
PEL_API const char *pel_lpips_name(const pel_lpips *lpips);

/* Tells sets of weights apart. */
PEL_API uint64_t pel_lpips_fingerprint(const pel_lpips *lpips);

/* A score that was not asked for, or whose window does not fit the image, is NaN. */
typedef struct pel_scores {
    double psnr;          /* In dB, over all channels. Infinite for equal images. */
    double ssim;          /* Uniform 7x7 window and sample covariance: scikit-image's default. */
    double ssim_gaussian; /* Gaussian 11x11 window of standard deviation 1.5 (Wang et al. 2004). */
    double lpips;
} pel_scores;

typedef struct pel_comparison {
    pel_scores whole, hole;
    /* Boundary gradient error: the mean error, as a fraction of full scale, of the step between each pair of
     * pixels that straddles the hole's edge. */
    double bge;
} pel_comparison;

/* All zeros are the defaults. */
typedef struct pel_compare_options {
    /* The values that mean black and full scale in both images. Unless white > black, an integer image has
     * those of its depth, floats near 0..1 have 0 and 1, and other floats have the truth's pel_image_range.
     */
    double black, white;
    pel_rect hole; /* Also score this part on its own. No width: there is none. */
    const pel_lpips *lpips;
    size_t threads;
} pel_compare_options;

/* Values are not clipped, and opacity is left out. `options` may be NULL. */
PEL_API pel_status pel_compare(pel_comparison *out, const pel_image *image, const pel_image *truth,
                               const pel_compare_options *options, pel_error *err);

#endif
