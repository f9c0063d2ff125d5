/* pel_degrade: simulate a measurement. */
#include "base/filter.h"
#include "job/kernel.h"
#include "job/mask.h"
#include "job/memory_need.h"
#include "likelihood/camera.h"
#include "operators/operators.h"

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
    if (p->blur.kind >= PEL_BLUR_GAUSSIAN && p->blur.kind <= PEL_BLUR_LINE && isnan(p->blur.size))
        pel_run_blame(run, "blur", PEL_ERR_ARGUMENT, "a simulation needs the size of the blur, not auto");
    if (p->custom.height)
        pel_run_blame(run, "operator", PEL_ERR_UNSUPPORTED, "to simulate an operator of your own, call it");
    if (p->camera && (p->light == PEL_LIGHT_STORED || !isnan(p->photons.gain)))
        pel_run_blame(run, "camera", PEL_ERR_ARGUMENT,
                      "the simulated camera has its own light and photon noise");
    p->boundary = p->boundary == PEL_BOUNDARY_AUTO ? PEL_BOUNDARY_MIRROR : p->boundary;
    p->light = p->camera || p->light == PEL_LIGHT_LINEAR ? PEL_LIGHT_LINEAR : PEL_LIGHT_STORED;
    p->noise = isnan(p->noise) ? 0 : p->noise;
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

static pel_vec measure(pel_job *job, pel_shape measured)
{
    const pel_problem *p = job->problem;
    const pel_vec x = whole_pixels(job->image, p->scale);
    const pel_vec y = p->scale > 1 ? pel_vec_host(&job->run, measured) : x;
    if (x.data != job->image.data)
        pel_note(job, "scale: used the first %zux%zu pixels, which %zu divides", x.shape.w, x.shape.h,
                 p->scale);
    if (p->light == PEL_LIGHT_LINEAR)
        PEL_MAP(x, DECODE, .a = x);
    if (job->kernel.data)
        pel_convolve(x, x, job->kernel, p->boundary);
    if (p->scale > 1)
        pel_vec_filter(y, x, pel_bicubic_taps(&job->run, p->scale), p->scale);
    if (p->camera)
        pel_simulate_sensor(y);
    if (p->light == PEL_LIGHT_LINEAR)
        PEL_MAP(y, ENCODE, .a = y);
    if (!isnan(p->photons.gain))
        pel_simulate_photons(y, p);
    pel_vec_add_noise(y, 2 * p->noise);
    if (job->known.data) { /* Missing pixels are black. */
        const pel_vec black = pel_vec_like(job->known);
        pel_vec_fill(black, -1);
        PEL_MAP(y, SELECT, .a = job->known, .p = 0, .b = y, .c = black);
    }
    return y;
}

static void degrade(pel_job *job)
{
    const size_t scale = job->problem->scale;
    const pel_shape measured = {1, job->image.shape.c, job->image.shape.h / scale,
                                job->image.shape.w / scale};
    if (!measured.h || !measured.w)
        pel_run_blame(&job->run, "image", PEL_ERR_SHAPE, "a %zux%zu image is too small to reduce %zu times",
                      job->image.shape.w, job->image.shape.h, scale);
    pel_job_take_mask(job, measured.w, measured.h, (pel_rect){0, 0, measured.w, measured.h});
    pel_job_take_kernel(job);
    if (!pel_run_ok(&job->run))
        return;
    pel_vec alpha = job->alpha;
    if (alpha.data && scale > 1) {
        alpha = pel_vec_resized(job->alpha, measured.h, measured.w);
        pel_vec_filter(alpha, job->alpha, pel_bicubic_taps(&job->run, scale), scale);
    }
    pel_job_export(job, &job->result->image, measure(job, measured), (pel_rect){0, 0, measured.w, measured.h},
                   alpha);
}

pel_status pel_degrade(pel_result *result, const pel_image *x, const pel_options *options, pel_error *err)
{
    pel_job job;
    pel_job_begin(&job, result, x, options);
    job.run.draws = FIRST_DRAW;
    check_problem(&job);
    pel_job_reserve(&job, NULL, false);
    pel_job_import(&job);
    if (pel_run_ok(&job.run))
        degrade(&job);
    return pel_job_end(&job, err);
}
