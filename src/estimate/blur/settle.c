#include "estimate/blur/settle.h"

#include "base/memory.h"
#include "estimate/blur/defocus.h"
#include "estimate/blur/marks.h"
#include "estimate/blur/motion.h"
#include "estimate/blur/support.h"
#include "estimate/points/points.h"
#include "job/field.h"
#include "job/kernel.h"
#include "job/setting_text.h"
#include "likelihood/fill.h"
#include "operators/turn.h"
#include "samplers/methods.h"

/* A kernel that was found, and does not fit this share of the picture, may be a mix of several defocuses. */
static const double MIXED_FROM = 0.1;

/* One with less than this spread may be only the softness of the sharp part. A defocus must then be clearly
 * wider: the radius of a disk is twice its spread. */
static const double SLIGHT_SPREAD = 1.6;
static const double RADIUS_IN_SPREADS = 2.6;

/* Nor is it believed if this share of the picture is plainly sharp. */
static const double MOSTLY_SHARP = 0.4;

bool pel_blur_is_open(const pel_blur *blur)
{
    const bool shaped = PEL_BLUR_GAUSSIAN <= blur->kind && blur->kind <= PEL_BLUR_LINE;
    return blur->kind == PEL_BLUR_AUTO || (shaped && isnan(blur->size));
}

/* Takes back the scratch memory since the mark, but for a new copy of the host vector v. */
static pel_vec release_all_but(pel_run *run, pel_mark mark, pel_vec v)
{
    float *kept = v.data && pel_run_ok(run) ? pel_alloc(pel_vec_size(v), sizeof *kept) : NULL;
    if (kept)
        memcpy(kept, v.data, pel_vec_size(v) * sizeof *kept);
    else if (v.data)
        pel_run_fail(run, PEL_ERR_MEMORY, "out of memory for the blur");
    pel_run_release(run, mark);
    pel_run_trim(run);
    v = kept ? pel_vec_clone(pel_vec_wrap(run, kept, v.shape)) : (pel_vec){0};
    pel_free(kept);
    return v;
}

/* The textbook's problem has one kernel. So has an instrument, unless its user says otherwise. */
static bool may_vary(const pel_job *job)
{
    return pel_is_fast(&job->options->sampling) && !pel_is_measurement(job) &&
           pel_shape_slices(job->plan.y.shape) == 1;
}

/* One plane of y: 1 where a pixel is measured and has the whole blur. No data: all have. */
static pel_vec wholly_blurred(const pel_job *job, pel_vec only)
{
    if (!only.data)
        return job->plan.known;
    const pel_vec marks = pel_vec_like(pel_vec_plane(job->plan.y, 0));
    pel_take_means(marks, only, job->plan.scale);
    PEL_MAP(marks, ABOVE, .a = marks, .p = 0.9);
    if (job->plan.known.data)
        pel_vec_multiply(marks, marks, job->plan.known);
    return marks;
}

/* ---- One kernel, or a camera that turned. ---- */

static void use_found(pel_job *job, pel_vec kernel, bool turned)
{
    const pel_shape frame = pel_plan_frame(&job->plan);
    if (turned) {
        pel_job_use_grid(job, pel_turn_field(kernel, 0, 0, (double)frame.h, (double)frame.w));
        pel_note(job, "blur: the camera turned; found a grid of %zux%zu kernels of %zux%zu pixels",
                 job->problem->blur_grid.columns, job->problem->blur_grid.rows, job->plan.kernel.shape.w,
                 job->plan.kernel.shape.h);
    } else {
        job->plan.kernel = kernel;
        pel_job_export_floats(job, &job->result->kernel, kernel);
        pel_note(job, "blur: found a kernel of %zux%zu pixels", kernel.shape.w, kernel.shape.h);
    }
    job->problem->blur.kernel = job->result->kernel;
}

/* The search sees the measurement's pixels, and the blur acts on the scene's. */
static pel_settled_blur search(pel_job *job, const pel_prior *prior, double sigma, pel_vec only)
{
    pel_problem *p = job->problem;
    const pel_mark mark = pel_run_mark(&job->run);
    pel_vec known = wholly_blurred(job, only);
    known = known.data && pel_vec_norm(known) == 0 ? job->plan.known : known; /* The mask is all grey. */
    const pel_blur_question question = {pel_without_holes(job->plan.y, known),
                                        known,
                                        sigma,
                                        p->light,
                                        p->blur.kind,
                                        prior,
                                        .may_turn = may_vary(job) && !only.data,
                                        .may_have_lamps = !pel_is_measurement(job)};
    const pel_blur_answer answer = pel_search_blur(&question);
    const double scale = (double)p->scale;
    p->blur = answer.blur;
    p->blur.size *= scale;
    pel_vec found = answer.motion.data ? answer.motion : answer.kernel;
    if (found.data && p->scale > 1)
        found = answer.motion.data ? pel_resize_motion(found, scale, p->scale, 0, PEL_MAX_KERNEL_SIDE / 4)
                                   : pel_resize_kernel(found, scale, p->scale, PEL_MAX_KERNEL_SIDE / 2);
    found = release_all_but(&job->run, mark, found);
    if (found.data) {
        use_found(job, found, answer.motion.data != NULL);
    } else if (answer.outcome == PEL_BLUR_FOUND) {
        pel_job_take_kernel(job);
        pel_note(job, "blur: fitted as %s", pel_blur_format(&p->blur).text);
    }
    if (answer.streak && !job->range_from_values) {
        p->light = PEL_LIGHT_LINEAR;
        pel_note(job, "blur: taken from the streaks of lamps");
    }
    return (pel_settled_blur){answer.outcome, .streak = answer.streak};
}

/* ---- A blur in a part of the picture. ---- */

static pel_cover_question question_about(const pel_job *job, const pel_noise *noise, pel_vec only)
{
    return (pel_cover_question){pel_without_holes(job->plan.y, job->plan.known), wholly_blurred(job, only),
                                noise, job->problem->light};
}

/* No data if the plan's kernel fits everywhere. */
static pel_vec fitting_part(pel_job *job, const pel_noise *noise, pel_vec only)
{
    const pel_mark before = pel_run_mark(&job->run);
    const pel_vec cover = pel_vec_like(pel_vec_plane(job->plan.y, 0));
    const pel_mark mark = pel_run_mark(&job->run);
    const pel_cover_question question = question_about(job, noise, only);
    const bool partial = pel_find_cover(cover, &question, job->plan.kernel);
    pel_run_release(&job->run, partial ? mark : before);
    return partial ? cover : (pel_vec){0};
}

static pel_vec disk_of(pel_run *run, double radius)
{
    return pel_shaped_kernel(run, &(pel_blur){PEL_BLUR_DISK, .size = radius});
}

static void use_defocus(pel_job *job, const pel_defocus *found, pel_vec level, pel_vec cover)
{
    const size_t side = disk_of(&job->run, found->most).shape.w;
    const pel_vec kernels = pel_vec_host(&job->run, (pel_shape){found->layers, 1, side, side});
    for (size_t k = 0; k < found->layers; k++) {
        const pel_vec disk = disk_of(&job->run, pel_defocus_radius(found, (double)k));
        const ptrdiff_t border = ((ptrdiff_t)side - (ptrdiff_t)disk.shape.w) / 2;
        pel_vec_window(pel_vec_item(kernels, k), disk, -border, -border, PEL_EDGE_ZERO);
    }
    const double typical = pel_defocus_radius(found, (double)found->typical);
    job->problem->blur = (pel_blur){PEL_BLUR_DISK, .size = round(100 * typical) / 100};
    pel_job_take_kernel(job);
    job->plan.kernel = pel_vec_item(kernels, found->typical);
    job->plan.field = (pel_blur_field){kernels, .level = level, .cover = cover};
    if (found->layers > 1)
        pel_note(job,
                 "blur: found a defocus in a part of the picture, with radii from %.2g to %.2g pixels, "
                 "mostly %.2g",
                 pel_defocus_radius(found, 0), found->most, typical);
    else
        pel_note(job, "blur: found a defocus in a part of the picture, with a radius of %.2g pixels",
                 typical);
}

/* Without layers, unless it is above that radius. Then it takes the place of whatever blur was found, and of
 * the notes from `noted` on. */
static pel_defocus find_defocus(pel_job *job, const pel_noise *noise, double least_radius, size_t noted)
{
    const pel_mark before = pel_run_mark(&job->run);
    const pel_vec level = pel_vec_like(pel_vec_plane(job->plan.y, 0)), cover = pel_vec_like(level);
    const pel_mark mark = pel_run_mark(&job->run);
    const pel_cover_question question = question_about(job, noise, (pel_vec){0});
    pel_defocus found = pel_map_defocus(level, cover, &question);
    if (pel_defocus_radius(&found, (double)found.typical) <= least_radius)
        found.layers = 0;
    pel_run_release(&job->run, found.layers ? mark : before);
    pel_run_trim(&job->run);
    if (found.layers) {
        job->result->notes[noted] = '\0';
        use_defocus(job, &found, level, cover);
    }
    return found;
}

static void forget_kernel(pel_job *job, size_t noted)
{
    job->result->notes[noted] = '\0';
    job->problem->blur = (pel_blur){PEL_BLUR_NONE, .size = PEL_AUTO};
    job->plan.kernel = (pel_vec){0};
    pel_image_free(&job->result->kernel);
}

/* Lets the focus of each place speak, if the search found no kernel, a slight one, or one that fits only a
 * part. Returns whether that overruled the search. */
static bool overrule(pel_settled_blur *settled, pel_job *job, const pel_noise *noise, pel_vec fitting,
                     size_t noted)
{
    const bool whole = job->plan.kernel.data && !(fitting.data && 1 - pel_vec_mean(fitting) > MIXED_FROM);
    const double spread = whole ? pel_kernel_spread(job->plan.kernel) : 0;
    if (spread >= SLIGHT_SPREAD)
        return false;
    const pel_defocus found = find_defocus(job, noise, RADIUS_IN_SPREADS * spread, noted);
    const bool sharp = !found.layers && whole && found.sharp > MOSTLY_SHARP;
    if (found.layers)
        *settled = (pel_settled_blur){PEL_BLUR_FOUND, 1 - pel_vec_mean(job->plan.field.cover)};
    if (sharp) {
        forget_kernel(job, noted);
        settled->outcome = PEL_BLUR_ABSENT;
    }
    return found.layers || sharp;
}

pel_settled_blur pel_settle_blur(pel_job *job, const pel_prior *prior, const pel_noise *noise)
{
    pel_problem *p = job->problem;
    const bool open = pel_blur_is_open(&p->blur), any = p->blur.kind == PEL_BLUR_AUTO;
    const pel_vec only = pel_job_read_only(job, p->scale);
    const size_t noted = strlen(job->result->notes);
    pel_settled_blur settled = {PEL_BLUR_FOUND};
    if (open)
        settled = search(job, prior, noise->white, only);
    else
        pel_job_take_kernels(job, p->scale);

    /* A stated noise, like a stated grid, is taken at its word. Streaks would pass for the sharp part. */
    const bool tested = may_vary(job) && !settled.streak && p->scale == 1 && (open || isnan(p->noise)) &&
                        !pel_field_varies(&job->plan.field);
    const pel_vec fitting = tested && job->plan.kernel.data ? fitting_part(job, noise, only) : (pel_vec){0};
    if (tested && any && !only.data && overrule(&settled, job, noise, fitting, noted))
        return settled;
    pel_job_confine_blur(job, only);
    const double stated = only.data ? pel_vec_mean(only) : 1;
    pel_job_confine_blur(job, fitting);
    settled.unfit = fitting.data ? stated - pel_vec_mean(job->plan.field.cover) : 0;
    return settled;
}
