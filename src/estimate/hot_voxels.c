#include "estimate/hot_voxels.h"

#include "job/measured_psf.h"

/* The real PSF may be sharper than the stated one, so a peak's neighbours may have this share of what that
 * gives. */
static const double LEEWAY = 0.6;
/* Standard deviations, and photons. Few photons have a long tail. */
static const double SIGNIFICANT = 6, FEWEST_PHOTONS = 10;

static double mean_around(const float *value, size_t w)
{
    return ((double)value[-1] + value[1] + *(value - w) + value[w]) / 4;
}

static bool is_inner(size_t i, pel_shape s)
{
    const size_t y = i / s.w % s.h, x = i % s.w;
    return y > 0 && x > 0 && y + 1 < s.h && x + 1 < s.w;
}

size_t pel_remove_hot_voxels(pel_vec y, pel_vec known, pel_vec psf, const pel_photons *p)
{
    const pel_corner at = pel_brightest_voxel(psf);
    const size_t peak = ((size_t)at.front * psf.shape.h + (size_t)at.top) * psf.shape.w + (size_t)at.left,
                 w = y.shape.w;
    if (!pel_run_ok(y.run) || !is_inner(peak, psf.shape))
        return 0;
    const double flank = LEEWAY * mean_around(psf.data + peak, psf.shape.w) / psf.data[peak];
    size_t count = 0;
    for (size_t i = w; i + w < pel_vec_size(y) && flank > 0; i++) {
        const double around = mean_around(y.data + i, w), most = fmax(around - p->offset, 0) / flank;
        const double excess = y.data[i] - p->offset - most;
        if (excess < FEWEST_PHOTONS * p->gain || !is_inner(i, y.shape) ||
            known.data[i] * mean_around(known.data + i, w) < 1)
            continue;
        if (excess > SIGNIFICANT * sqrt((p->gain * most + p->read_noise * p->read_noise) *
                                        (1 + 0.25 / (flank * flank)))) {
            y.data[i] = (float)around;
            known.data[i] = 0;
            count++;
        }
    }
    return count;
}
