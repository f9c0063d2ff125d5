/* tests/restore/test_memory.c holds these counts to the measured peaks. */
#include "base/image.h"
#include "job/measured_psf.h"
#include "job/optics.h"
#include "operators/convolution.h"
#include "restore/volume/blocks.h"
#include "restore/volume/volume.h"

/* What a block holds at its peak, in vectors the size of its scene and of its frame. */
static const double SCENES = 22, FRAMES = 12;
/* Copies of a measured PSF, while it is cleaned. */
static const double KERNELS = 8;

static double voxels_in(pel_shape s)
{
    return (double)pel_shape_slices(s) * (double)s.h * (double)s.w;
}

/* At its largest. */
static pel_shape kernel_for(const pel_problem *p, pel_shape frame)
{
    const pel_voxel own = p->blur.voxel, wanted = p->voxel;
    const double across = own.xy > 0 && wanted.xy > 0 ? own.xy / wanted.xy : 1;
    const double deep = own.z > 0 && wanted.z > 0 ? own.z / wanted.z : 1, most = PEL_MAX_KERNEL_SIDE;
    const pel_image *k = &p->blur.kernel;
    pel_corner reach = {(ptrdiff_t)fmin(deep * (double)k->slices, most) / 2,
                        (ptrdiff_t)fmin(across * (double)k->height, most) / 2,
                        (ptrdiff_t)fmin(across * (double)k->width, most) / 2};
    if (pel_blur_is_optical(&p->blur))
        reach = (pel_corner){PEL_OPTICS_REACH, PEL_OPTICS_REACH, PEL_OPTICS_REACH};
    reach = pel_reach_within(reach, frame);
    return (pel_shape){1, 1, 2 * (size_t)reach.top + 1, 2 * (size_t)reach.left + 1,
                       2 * (size_t)reach.front + 1};
}

static double kernel_values(const pel_problem *p, pel_shape kernel)
{
    return KERNELS * fmax(voxels_in(kernel),
                          (double)p->blur.kernel.channels * voxels_in(pel_image_shape(&p->blur.kernel)));
}

double pel_volume_memory(pel_shape frame, const pel_image *y, const pel_prior *prior,
                         const pel_options *options)
{
    if (!frame.h || !frame.w)
        return 0;
    const pel_shape kernel = kernel_for(&options->problem, frame);
    const double most = pel_usual_volume_tuning().block_voxels;
    const pel_blocks blocks = pel_blocks_for(frame, kernel, most);
    const pel_shape block = pel_largest_block(&blocks), scene = pel_blur_scene(block, kernel);
    const double results = 1 + 2 * options->extras.bounds + options->extras.residual;
    double values = results * voxels_in(frame) + SCENES * voxels_in(scene) + FRAMES * voxels_in(block);
    if (y->channels > 1) /* One is copied out, and the results are gathered. */
        values += voxels_in(pel_image_shape(y)) + results * (double)y->channels * voxels_in(frame);
    const double network =
        prior->memory ? prior->memory(prior, (pel_shape){1, 1, scene.h, scene.w}, false, options->threads)
                      : 0;
    return sizeof(float) * (values + kernel_values(&options->problem, kernel)) +
           (options->sampling.calls ? network : 0);
}

double pel_volume_degrade_memory(const pel_image *x, const pel_options *options)
{
    const pel_shape frame = pel_image_shape(x), kernel = kernel_for(&options->problem, frame);
    const pel_shape scene = {1, 1, pel_blur_scene_side(frame.h, kernel.h),
                             pel_blur_scene_side(frame.w, kernel.w),
                             pel_blur_scene_side(frame.slices, kernel.slices)};
    const double channels = (double)x->channels;
    return sizeof(float) * (4 * channels * voxels_in(frame) + (2 + 2 * channels) * voxels_in(scene) +
                            kernel_values(&options->problem, kernel));
}
