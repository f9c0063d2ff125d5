/* The memory that a job takes. tests/restore/test_memory.c holds these counts to the measured peaks. */
#include "restore/memory_need.h"

#include "base/memory.h"
#include "job/kernel.h"
#include "pellucid/memory.h"
#include "restore/field_need.h"
#include "restore/parts.h"
#include "restore/volume/volume.h"
#include "samplers/methods.h"
#include "uncertainty/samples.h"

/* For the analysis of the noise and the kernel, and for what the allocator wastes. */
static const double FIXED_BYTES = 40e6;

/* The shapes of the plan for this image, within the crop, and at their largest. */
static pel_plan outline(const pel_image *image, const pel_problem *p)
{
    pel_plan plan = pel_stated_plan(p);
    const size_t h = p->crop.width ? pel_min(p->crop.height, image->height) : image->height;
    const size_t w = p->crop.width ? pel_min(p->crop.width, image->width) : image->width;
    const pel_rect kernel = pel_kernel_extent(&p->blur);
    plan.y.shape = (pel_shape){1, image->channels, h, w, image->slices};
    plan.kernel.shape = (pel_shape){p->blur.kind != PEL_BLUR_NONE, 1, kernel.height, kernel.width};
    plan.known.shape = (pel_shape){p->mask.data != NULL, 1, h, w};
    plan.boundary = PEL_BOUNDARY_UNKNOWN;
    pel_outline_field(&plan, image, p);
    return plan;
}

static double bytes_of(double planes, pel_shape scene)
{
    return sizeof(float) * planes * (double)pel_shape_slices(scene) * (double)scene.h * (double)scene.w;
}

/* A kernel is cleaned before its empty borders are cut off, and a crop is cut from whole rows. */
static double input_bytes(const pel_image *image, const pel_problem *p, pel_shape part)
{
    const pel_image *k = &p->blur.kernel;
    return FIXED_BYTES +
           bytes_of(4 * (double)k->channels,
                    (pel_shape){.h = k->height, .w = k->width, .slices = k->slices}) +
           (part.w < image->width ? bytes_of((double)part.c, (pel_shape){.h = part.h, .w = image->width})
                                  : 0);
}

static bool needs_gradient(const pel_sampling *s)
{
    return s->method == PEL_METHOD_DPS || s->method == PEL_METHOD_MGPS;
}

/* How many planes of the scene's size are held at the peak. */
static double restoring_planes(const pel_plan *plan, const pel_options *options, double channels)
{
    const double own = pel_model_of(plan->kind)->planes;
    const bool extras = options->extras.bounds || options->extras.samples;
    if (pel_plan_is_denoising(plan) && own == 0 && pel_is_fast(&options->sampling) && !extras)
        return 4.5 + 5 * channels; /* One call of the prior. */

    double planes = 9 + (pel_vec_size(plan->kernel) ? 10.5 + own : 9.5) * channels;
    planes += pel_field_planes(plan, channels);
    if (pel_vec_size(plan->known))
        planes += 8;
    if (needs_gradient(&options->sampling))
        planes += 6 * channels;
    return options->extras.bounds ? planes + 14 + channels : planes;
}

static double restoring_bytes(const pel_plan *plan, const pel_prior *prior, const pel_options *options)
{
    const pel_shape scene = pel_plan_scene(plan);
    const double channels = (double)scene.c;
    const size_t samples = options->extras.samples, batch = pel_min(samples, pel_sample_batch(scene));
    const double planes =
        restoring_planes(plan, options, channels) + channels * (double)(samples + 8 * batch);
    return bytes_of(planes, scene) +
           (prior->memory ? prior->memory(prior, scene, needs_gradient(&options->sampling), options->threads)
                          : 0);
}

/* The picture is assessed as a whole. Its plan and its results are then held beside one part's work. */
static double bytes_in_parts(const pel_image *y, const pel_plan *plan, pel_shape part, const pel_prior *prior,
                             const pel_options *options)
{
    const double channels = (double)part.c, field = pel_field_varies(&plan->field) ? 3 : 0;
    const bool blurred = pel_vec_size(plan->kernel) > 0;
    const bool may_have_points =
        options->problem.file.measurement || (part.c != 3 && y->depth != PEL_DEPTH_8);
    const double assessing = blurred ? 13 + 2.5 * channels + field + 5 * may_have_points : 5 + 3 * channels;
    const double held = 3 + field + channels * ((blurred ? 3 : 1) + options->extras.residual);
    pel_plan one = *plan;
    one.y.shape = part;
    return fmax(bytes_of(assessing, plan->y.shape),
                bytes_of(held, plan->y.shape) +
                    bytes_of(channels * (1 + 2 * options->extras.bounds), pel_plan_frame(plan)) +
                    restoring_bytes(&one, prior, options));
}

double pel_planned_memory(const pel_image *y, const pel_prior *prior, const pel_options *options,
                          pel_likelihood_kind kind)
{
    pel_plan plan = outline(y, &options->problem);
    if (y->slices > 1)
        return FIXED_BYTES + pel_volume_memory(plan.y.shape, y, prior, options);
    plan.kind = kind;
    const pel_shape part = pel_largest_part(&plan, options, prior);
    return input_bytes(y, &options->problem, plan.y.shape) +
           (pel_shape_size(part) < pel_vec_size(plan.y) ? bytes_in_parts(y, &plan, part, prior, options)
                                                        : restoring_bytes(&plan, prior, options));
}

double pel_restore_memory(const pel_image *y, const pel_prior *prior, const pel_options *options)
{
    return pel_planned_memory(y, prior, options, pel_stated_plan(&options->problem).kind);
}

double pel_degrade_memory(const pel_image *x, const pel_options *options)
{
    pel_plan plan = outline(x, &options->problem);
    const bool plain = !pel_vec_size(plan.kernel) && plan.scale == 1 && plan.kind != PEL_LIKELIHOOD_CLIPPED;
    if (x->slices > 1) /* It is blurred as a whole, with full margins. */
        return FIXED_BYTES + pel_volume_degrade_memory(x, options);
    plan.scale = 1; /* The outline is that of the frame already. */
    return input_bytes(x, &options->problem, plan.y.shape) +
           bytes_of((plain ? 2 : 5) + pel_field_planes(&plan, 0) + 3 * (double)x->channels,
                    pel_plan_scene(&plan));
}

typedef struct trial {
    const pel_job *job;
    const pel_prior *prior;
} trial;

static double bytes_for_part(const void *context, size_t height, size_t width)
{
    const trial *t = context;
    pel_options options = *t->job->options;
    pel_operator *own = &options.problem.custom;
    if (t->job->plan.kind == PEL_LIKELIHOOD_CUSTOM) {
        own->height = height;
        own->width = width;
    } else {
        options.problem.crop = (pel_rect){.width = width, .height = height};
    }
    pel_state_found_field(&options.problem, t->job);
    if (!t->prior)
        return pel_degrade_memory(t->job->input, &options);
    return pel_planned_memory(t->job->input, t->prior, &options, t->job->plan.kind);
}

void pel_job_reserve(pel_job *job, const pel_prior *prior)
{
    const bool custom = job->plan.kind == PEL_LIKELIHOOD_CUSTOM;
    const pel_shape scene = job->plan.custom_scene;
    const pel_rect part = custom ? (pel_rect){0, 0, scene.w, scene.h} : pel_job_frame(job);
    const double pixels =
        (double)part.width * (double)part.height * (prior ? pow((double)job->problem->scale, 2) : 1);
    if (pixels > PEL_MAX_PIXELS)
        pel_run_blame(&job->run, custom ? "operator" : "image", PEL_ERR_LIMIT,
                      "%.0f megapixels are past the limit of %d; try a crop", pixels / 1e6,
                      PEL_MAX_PIXELS / 1000000);
    const pel_demand demand = {part.height, part.width, bytes_for_part, &(trial){job, prior},
                               custom ? "a scene" : "a crop"};
    if (pel_run_ok(&job->run))
        pel_memory_check(&demand, &job->run.error);
}
