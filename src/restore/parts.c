#include "restore/parts.h"

#include "base/image.h"
#include "samplers/methods.h"

enum {
    PART_PIXELS = 2100000, /* Of the result. */
    PRIOR_HALO = 32,       /* How far a cut disturbs the prior, in the result's pixels, */
    REDUCTION_HALO = 6,    /* and a reduction, in the measurement's. */
};

/* Nothing may tie distant pixels together, as a hole, a boundary that wraps, a sample or a network with
 * attention does. A GPU is fastest on the whole. */
static bool can_be_cut(const pel_plan *plan, const pel_options *options, const pel_prior *prior)
{
    const pel_boundary boundary = options->problem.boundary;
    return pel_is_fast(&options->sampling) && prior->schedule && prior->backend == &pel_cpu_backend &&
           plan->kind != PEL_LIKELIHOOD_CUSTOM && !options->problem.mask.data && !options->extras.samples &&
           (boundary == PEL_BOUNDARY_AUTO || boundary == PEL_BOUNDARY_UNKNOWN);
}

/* Both are in the measurement's pixels. */
static size_t halo_of(const pel_plan *plan)
{
    const pel_shape kernel = pel_field_varies(&plan->field) ? plan->field.kernels.shape : plan->kernel.shape;
    return pel_ceil_div(PRIOR_HALO + pel_max(kernel.h, kernel.w), plan->scale) +
           (plan->scale > 1 ? REDUCTION_HALO : 0);
}

static size_t pixels_of(const pel_plan *plan, const pel_options *options, const pel_prior *prior)
{
    const size_t pixels =
        (pel_field_varies(&plan->field) ? 2 : 1) * PART_PIXELS; /* Its windows overhang a cut. */
    return can_be_cut(plan, options, prior) ? pixels / (plan->scale * plan->scale) : SIZE_MAX;
}

pel_shape pel_largest_part(const pel_plan *plan, const pel_options *options, const pel_prior *prior)
{
    pel_shape shape = plan->y.shape;
    const pel_rect window = pel_largest_window(shape, halo_of(plan), pixels_of(plan, options, prior));
    shape.h = window.height;
    shape.w = window.width;
    return shape;
}

/* ---- Joining. ---- */

/* The first part brings the kind of image. */
static void join_image(pel_job *job, pel_image *whole, const pel_image *part, pel_region region, size_t scale)
{
    if (!part->data || !pel_run_ok(&job->run))
        return;
    if (!whole->data) {
        *whole = *part;
        whole->height = scale * job->plan.y.shape.h;
        whole->width = scale * job->plan.y.shape.w;
        if (pel_image_allocate(whole, &job->run.error))
            return;
    }
    const pel_rect core = pel_rect_scaled(region.core, scale), window = pel_rect_scaled(region.window, scale);
    for (size_t y = core.y; y < core.y + core.height; y++)
        memcpy(whole->data + (y * whole->width + core.x) * whole->channels,
               part->data + ((y - window.y) * part->width + core.x - window.x) * part->channels,
               core.width * part->channels * sizeof(float));
}

static void join_images(pel_job *job, const pel_result *part, pel_region region)
{
    pel_result *whole = job->result;
    join_image(job, &whole->image, &part->image, region, job->plan.scale);
    join_image(job, &whole->lower, &part->lower, region, job->plan.scale);
    join_image(job, &whole->upper, &part->upper, region, job->plan.scale);
    join_image(job, &whole->residual, &part->residual, region, 1);
}

/* What is measured over a whole picture becomes a mean, so that more parts give no more false alarms. */
static void join_inspection(pel_inspection *all, pel_inspection part, pel_rect window, pel_shape picture,
                            size_t count)
{
    all->checked |= part.checked;
    all->detail_returned |= part.detail_returned;
    all->unexplained += part.unexplained / (double)count;
    all->amplified += part.amplified / (double)count;
    all->ghosts = fmax(all->ghosts, part.ghosts);
    all->leftover += part.leftover / (double)count;
    if (part.erased > all->erased) {
        all->erased = part.erased;
        all->row = ((double)window.y + part.row * (double)window.height) / (double)picture.h;
        all->column = ((double)window.x + part.column * (double)window.width) / (double)picture.w;
    }
}

/* ---- One part. ---- */

static pel_inspection restore_region(pel_restoration *r, pel_part_fn *restore, pel_region region)
{
    pel_job *job = &r->job;
    const pel_job whole = *job;
    const pel_rect frame = pel_job_frame(job), window = region.window;
    pel_result part = {.problem = *job->problem};
    part.problem.crop = (pel_rect){frame.x + window.x, frame.y + window.y, window.width, window.height};
    job->result = &part;
    job->problem = &part.problem;
    job->plan = pel_plan_part(&whole.plan, window);
    job->alpha = pel_vec_part(whole.alpha, window);
    job->blank = pel_vec_part(whole.blank, window);

    const pel_inspection seen = restore(r);

    const pel_run run = job->run;
    *job = whole;
    job->run = run;
    join_images(job, &part, region);
    pel_result_free(&part);
    return seen;
}

pel_inspection pel_restore_in_parts(pel_restoration *r, pel_part_fn *restore)
{
    pel_job *job = &r->job;
    const pel_shape picture = job->plan.y.shape;
    const pel_regions parts = pel_regions_covering(&job->run, picture, halo_of(&job->plan),
                                                   pixels_of(&job->plan, job->options, r->prior));
    const pel_mark mark = pel_run_mark(&job->run);
    pel_inspection all = {0};
    size_t calls = 0;
    r->parts = parts.count;
    for (r->part = 0; r->part < parts.count && pel_run_ok(&job->run); r->part++) {
        const pel_region region = parts.at[r->part];
        join_inspection(&all, parts.count == 1 ? restore(r) : restore_region(r, restore, region),
                        region.window, picture, parts.count);
        calls = r->posterior.calls;
        r->posterior = (pel_posterior){0};
        pel_run_release(&job->run, mark);
    }
    r->calls += calls;
    return all;
}
