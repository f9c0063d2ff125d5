/* pel_degrade: simulate a measurement. */
#include "base/filter.h"
#include "estimate/blur/settle.h"
#include "job/field.h"
#include "job/mask.h"
#include "operators/operators.h"
#include "restore/memory_need.h"

/* Far from any draw of a sampler with the same seed, which would otherwise add the very noise that it is to
 * remove. */
static const uint64_t FIRST_DRAW = 1ULL << 40;

static void check_problem(pel_job *job)
{
    pel_problem *p = job->problem;
    pel_run *run = &job->run;
    if (p->boundary == PEL_BOUNDARY_UNKNOWN)
        pel_run_blame(run, "boundary", PEL_ERR_ARGUMENT,
                      "a simulation needs to know what lies outside the frame: periodic or mirror");
    if (pel_blur_is_open(&p->blur))
        pel_run_blame(run, "blur", PEL_ERR_ARGUMENT, "a simulation needs the size of the blur, not auto");
    const pel_shape own = job->plan.custom_scene;
    const pel_image *x = job->input;
    if (job->plan.kind == PEL_LIKELIHOOD_CUSTOM &&
        (!p->custom.count || own.h != x->height || own.w != x->width || own.c != x->channels))
        pel_run_blame(run, "operator", PEL_ERR_SHAPE,
                      "to be simulated, an operator needs its count of values, and a scene of its size");
    if (job->plan.kind == PEL_LIKELIHOOD_CUSTOM && (p->camera || p->light == PEL_LIGHT_LINEAR))
        pel_run_blame(run, "operator", PEL_ERR_ARGUMENT,
                      "an operator of your own does not go with a camera or linear light");
    if (p->camera && (p->light == PEL_LIGHT_STORED || !isnan(p->photons.gain)))
        pel_run_blame(run, "camera", PEL_ERR_ARGUMENT,
                      "the simulated camera has its own light and photon noise");
    p->boundary = p->boundary == PEL_BOUNDARY_AUTO ? PEL_BOUNDARY_MIRROR : p->boundary;
    p->light = p->camera || p->light == PEL_LIGHT_LINEAR ? PEL_LIGHT_LINEAR : PEL_LIGHT_STORED;
    p->noise = isnan(p->noise) ? 0 : p->noise;
    job->plan = pel_stated_plan(p);
}

/* Drops the last rows and columns that do not fill a small pixel. */
static pel_vec whole_pixels(pel_vec image, size_t scale)
{
    if (!image.data || (image.shape.h % scale == 0 && image.shape.w % scale == 0))
        return image;
    const pel_vec cut = pel_vec_resized(image, image.shape.h / scale * scale, image.shape.w / scale * scale);
    pel_vec_window(cut, image, 0, 0, PEL_EDGE_ZERO);
    return cut;
}

static void degrade(pel_job *job)
{
    const size_t scale = job->plan.scale;
    const pel_vec image = pel_job_import(job);
    const pel_shape measured = {1, image.shape.c, image.shape.h / scale, image.shape.w / scale,
                                image.shape.slices};
    if (!measured.h || !measured.w)
        pel_run_blame(&job->run, "image", PEL_ERR_SHAPE, "a %zux%zu image is too small to reduce %zu times",
                      image.shape.w, image.shape.h, scale);
    pel_job_take_mask(job, measured.w, measured.h, (pel_rect){0, 0, measured.w, measured.h});
    pel_job_take_kernels(job, 1);
    pel_job_confine_blur(job, pel_job_read_only(job, 1));
    if (!pel_run_ok(&job->run))
        return;
    const pel_vec x = whole_pixels(image, scale);
    if (x.data != image.data)
        pel_note(job, "scale: used the first %zux%zu pixels, which %zu divides", x.shape.w, x.shape.h, scale);
    job->plan.y.shape = measured;
    pel_job_export_blur_map(job);
    job->plan.sigma = 2 * job->problem->noise;
    job->plan.photons = pel_scaled_photons(job->problem);
    pel_vec alpha = job->alpha;
    if (alpha.data && scale > 1) {
        alpha = pel_vec_resized(job->alpha, measured.h, measured.w);
        pel_vec_filter(alpha, job->alpha, pel_bicubic_taps(&job->run, scale), scale);
    }
    pel_job_export(job, &job->result->image, pel_simulate(&job->plan, x),
                   (pel_rect){0, 0, measured.w, measured.h}, alpha);
}

/* In the scene's own units, and the measurement's. */
static void degrade_by_operator(pel_job *job)
{
    const pel_vec x = pel_vec_host(&job->run, job->plan.custom_scene);
    pel_vec_from_pixels(x, job->input->data, x.shape.c);
    job->plan.custom = pel_custom_operator(&job->run, &job->problem->custom, job->problem->custom.count);
    job->plan.sigma = job->problem->noise;
    job->plan.photons = pel_known_photons(job->problem);
    job->run.draws = FIRST_DRAW; /* The check of the adjoint has drawn some. */
    if (job->plan.custom)
        pel_job_export_floats(job, &job->result->image, pel_simulate(&job->plan, x));
}

pel_status pel_degrade(pel_result *result, const pel_image *x, const pel_options *options, pel_error *err)
{
    pel_job job;
    pel_job_begin(&job, result, x, options);
    job.run.draws = FIRST_DRAW;
    check_problem(&job);
    pel_job_reserve(&job, NULL);
    if (pel_run_ok(&job.run))
        (job.plan.kind == PEL_LIKELIHOOD_CUSTOM ? degrade_by_operator : degrade)(&job);
    return pel_job_end(&job, err);
}
