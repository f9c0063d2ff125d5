/* The memory that a job takes. tests/restore/test_memory.c holds these counts to the measured peaks. */
#include "job/memory_need.h"

#include "base/memory.h"
#include "job/kernel.h"
#include "operators/operators.h"
#include "pellucid/memory.h"
#include "priors/prior.h"
#include "restore/restoration.h"
#include "uncertainty/samples.h"

/* For the analysis of the noise and the kernel, and for what the allocator wastes. */
static const double FIXED_BYTES = 40e6;

/* For each channel of a blurred picture with clipped lamps or photon noise, whose solve is weighted. */
enum { WEIGHTED_PLANES = 7 };

/* The measured image's size, within the crop. */
static pel_rect frame_of(const pel_image *image, const pel_problem *p)
{
    const pel_rect whole = {0, 0, image->width, image->height};
    return p->crop.width ? (pel_rect){.width = pel_min(p->crop.width, whole.width),
                                      .height = pel_min(p->crop.height, whole.height)}
                         : whole;
}

/* A blurred scene reaches past its frame. */
static pel_shape scene_of(size_t channels, size_t height, size_t width, const pel_blur *blur)
{
    if (blur->kind == PEL_BLUR_NONE)
        return (pel_shape){1, channels, height, width};
    const pel_rect kernel = pel_kernel_extent(blur);
    return (pel_shape){1, channels, pel_blur_scene_side(height, kernel.height),
                       pel_blur_scene_side(width, kernel.width)};
}

static double bytes_of(double planes, pel_shape scene)
{
    return sizeof(float) * planes * (double)scene.h * (double)scene.w;
}

/* A kernel is cleaned before its empty borders are cut off. */
static double fixed_bytes(const pel_blur *blur)
{
    const pel_image *k = &blur->kernel;
    return FIXED_BYTES + bytes_of(4 * (double)k->channels, (pel_shape){.h = k->height, .w = k->width});
}

static bool needs_gradient(const pel_sampling *s)
{
    return s->method == PEL_METHOD_DPS || s->method == PEL_METHOD_MGPS;
}

/* How many planes of the scene's size are held at the peak. */
static double restoring_planes(const pel_options *options, double channels)
{
    const pel_problem *p = &options->problem;
    const bool blurred = p->blur.kind != PEL_BLUR_NONE, fast = pel_is_fast(&options->sampling);
    const bool counted = pel_photons_stated(p), extras = options->extras.bounds || options->extras.samples;
    if (!blurred && p->scale == 1 && !p->mask.data && !p->custom.height && fast && !counted && !extras)
        return 4.5 + 5 * channels; /* One call of the prior. */

    double planes = 9 + (blurred ? 10.5 : 9.5) * channels;
    if (blurred && counted)
        planes += WEIGHTED_PLANES * channels;
    if (p->mask.data)
        planes += 8;
    if (needs_gradient(&options->sampling))
        planes += 6 * channels;
    return options->extras.bounds ? planes + 14 + channels : planes;
}

double pel_restore_memory(const pel_image *y, const pel_prior *prior, const pel_options *options)
{
    const pel_problem *p = &options->problem;
    const pel_operator *own = &p->custom;
    const pel_rect frame = frame_of(y, p);
    const pel_shape scene =
        own->height ? (pel_shape){1, own->channels, own->height, own->width}
                    : scene_of(y->channels, frame.height * p->scale, frame.width * p->scale, &p->blur);
    const double channels = (double)scene.c;
    const size_t samples = options->extras.samples, batch = pel_min(samples, pel_sample_batch(scene));
    double bytes =
        bytes_of(restoring_planes(options, channels) + channels * (double)(samples + 8 * batch), scene);
    if (frame.width < y->width) /* A crop is cut from whole rows. */
        bytes += bytes_of((double)y->channels, (pel_shape){.h = frame.height, .w = y->width});
    if (prior->memory)
        bytes += prior->memory(prior, scene, needs_gradient(&options->sampling), options->threads);
    return fixed_bytes(&p->blur) + bytes;
}

double pel_weighted_memory(const pel_image *y, const pel_options *options)
{
    const pel_problem *p = &options->problem;
    const pel_rect frame = frame_of(y, p);
    return bytes_of(WEIGHTED_PLANES * (double)y->channels,
                    scene_of(1, frame.height * p->scale, frame.width * p->scale, &p->blur));
}

double pel_degrade_memory(const pel_image *x, const pel_options *options)
{
    const pel_problem *p = &options->problem;
    const pel_rect frame = frame_of(x, p);
    const bool plain = p->blur.kind == PEL_BLUR_NONE && p->scale == 1 && !p->camera;
    const double channels = (double)x->channels, planes = (plain ? 2 : 5) + 3 * channels;
    return fixed_bytes(&p->blur) +
           bytes_of(planes, scene_of(x->channels, frame.height, frame.width, &p->blur)) +
           (frame.width < x->width ? bytes_of(channels, (pel_shape){.h = frame.height, .w = x->width}) : 0);
}

typedef struct trial {
    const pel_job *job;
    const pel_prior *prior;
    bool weighted;
} trial;

static double bytes_for_part(const void *context, size_t height, size_t width)
{
    const trial *t = context;
    pel_options options = *t->job->options;
    pel_operator *own = &options.problem.custom;
    if (own->height) {
        own->height = height;
        own->width = width;
    } else {
        options.problem.crop = (pel_rect){.width = width, .height = height};
    }
    if (!t->prior)
        return pel_degrade_memory(t->job->input, &options);
    return pel_restore_memory(t->job->input, t->prior, &options) +
           (t->weighted ? pel_weighted_memory(t->job->input, &options) : 0);
}

void pel_job_reserve(pel_job *job, const pel_prior *prior, bool weighted)
{
    const pel_operator *own = &job->problem->custom;
    const pel_rect part = own->height ? (pel_rect){0, 0, own->width, own->height} : pel_job_frame(job);
    const double pixels =
        (double)part.width * (double)part.height * (prior ? pow((double)job->problem->scale, 2) : 1);
    if (pixels > PEL_MAX_PIXELS)
        pel_run_blame(&job->run, own->height ? "operator" : "image", PEL_ERR_LIMIT,
                      "%.0f megapixels are past the limit of %d; try a crop", pixels / 1e6,
                      PEL_MAX_PIXELS / 1000000);
    const pel_demand demand = {part.height, part.width, bytes_for_part, &(trial){job, prior, weighted},
                               own->height ? "a scene" : "a crop"};
    if (pel_run_ok(&job->run))
        pel_memory_check(&demand, &job->run.error);
}
