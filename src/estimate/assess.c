/* Noise is on [-1, 1] here, which is twice a fraction of full scale. */
#include "estimate/assess.h"

#include "estimate/blur_fit.h"
#include "estimate/linearity.h"
#include "estimate/own_operator.h"
#include "estimate/photons.h"
#include "job/kernel.h"
#include "job/setting_text.h"
#include "likelihood/clipped.h"
#include "likelihood/fill.h"
#include "samplers/methods.h"

/* A grey picture stored as RGB has the same noise in every channel, so it is one measurement. */
static void merge_equal_channels(pel_job *job)
{
    const size_t area = job->plan.y.shape.h * job->plan.y.shape.w;
    if (pel_run_ok(&job->run) && job->plan.y.shape.c == 3 && job->problem->blur.kernel.channels < 3 &&
        !job->plan.weights.data &&
        !memcmp(job->plan.y.data, job->plan.y.data + area, 2 * area * sizeof(float)))
        job->plan.y.shape.c = 1;
}

/* What the picture shows of how it was taken. */
typedef struct evidence {
    pel_noise noise;
    bool camera; /* Its noise was demosaiced or compressed. */
    pel_findings found;

    /* For a blur whose spectrum can be seen. Otherwise the side of its tiles is 0. */
    pel_vec picture; /* Without holes or clipped patches, */
    pel_vec kept;    /* and how much of each pixel is left, if not all. */
    pel_observed_spectrum observed;
    pel_spectrum spectrum;
    double unexplained; /* Its floor, in the values as stored. */
} evidence;

/* Pictures have fine colour of their own, of which a blur lets through about sum(kernel^2) in power. A
 * reduced picture is too rich in it to tell. */
static bool looks_like_camera(const pel_job *job, const pel_noise *noise)
{
    const double own_tint =
        0.012 * (job->plan.kernel.data ? pel_vec_norm(pel_vec_plane(job->plan.kernel, 0)) : 1);
    const bool tinted = noise->tint > 1.5 * noise->white && noise->tint > fmax(2 * own_tint, 2 * 0.004);
    return noise->blocky || (tinted && job->problem->scale == 1);
}

static bool looks_like_photons(const pel_job *job, const pel_noise *noise)
{
    const pel_problem *p = job->problem;
    return isnan(p->noise) && p->light != PEL_LIGHT_LINEAR && noise->slope > 0 &&
           !looks_like_camera(job, noise);
}

static pel_vec without_holes(pel_job *job)
{
    if (!job->plan.known.data)
        return job->plan.y;
    const pel_vec filled = pel_vec_clone(job->plan.y);
    pel_fill_holes(filled, job->plan.known);
    return filled;
}

static pel_vec in_light(pel_vec picture, bool linear)
{
    if (!linear)
        return picture;
    const pel_vec light = pel_vec_like(picture);
    PEL_MAP(light, DECODE, .a = picture);
    return light;
}

static void settle_light(pel_job *job, const evidence *e)
{
    pel_problem *p = job->problem;
    if (p->light != PEL_LIGHT_AUTO)
        return;
    pel_linearity seen = {0, INFINITY};
    if (e->observed.side)
        seen = pel_measure_linearity(e->picture, e->kept, &e->observed, &e->spectrum, job->plan.kernel);
    /* Without clear evidence, a camera's blur, or one that met a lamp, acted on light, and any other on the
     * values. */
    const bool possible = seen.value + 2 * seen.error > 0.28, evident = seen.value - 2.5 * seen.error > 0.25;
    const bool camera =
        possible != evident && /* The search for lamps takes time. */
        (e->camera || (e->kept.data && pel_has_highlights(&job->plan, PEL_LIGHT_STORED, e->noise.white)));
    const bool linear = camera ? possible : evident;
    p->light = linear ? PEL_LIGHT_LINEAR : PEL_LIGHT_STORED;
    pel_note(job, "light: the blur seems to have acted on %s", linear ? "linear light" : "the stored values");
}

static double root_mean_square(pel_vec v)
{
    return pel_vec_norm(v) / sqrt((double)pel_vec_size(v));
}

/* A slight blur only shows at high frequencies, where JPEG has taken much of the noise away: those come
 * second. */
static void fit_spectrum(evidence *e, pel_vec kernel)
{
    static const double tops[] = {0.25, 0.45};
    const size_t side = pel_tile_side(e->picture.shape, 256);
    for (size_t i = 0; i < PEL_COUNT(tops) && side && pel_run_ok(kernel.run); i++) {
        e->observed = pel_observe_spectrum(e->picture, side, tops[i]);
        if (pel_erases_part_of(&e->observed, kernel)) {
            e->spectrum = pel_fit_spectrum(&e->observed, kernel);
            e->unexplained = e->spectrum.noise / (e->kept.data ? root_mean_square(e->kept) : 1);
            if (i > 0 && e->camera)
                e->unexplained = fmin(fmax(e->unexplained, e->noise.coarse), 2 * e->unexplained);
            return;
        }
    }
    e->observed.side = 0;
}

static void take_kernel(pel_job *job, evidence *e)
{
    pel_job_take_kernel(job);
    if (!pel_run_ok(&job->run))
        return;
    e->camera = looks_like_camera(job, &e->noise);
    if (e->picture.data)
        fit_spectrum(e, job->plan.kernel);
}

/* The harmonics of a blur in linear light are no noise. They are absent from the decoded picture, where the
 * noise is multiplied by the slope of the curve. */
static void discount_harmonics(evidence *e, pel_vec kernel)
{
    const pel_vec light = in_light(e->picture, true);
    const pel_observed_spectrum observed = pel_observe_spectrum(light, e->observed.side, e->observed.highest);
    PEL_MAP(light, DECODE_SLOPE, .a = e->picture);
    const double share =
        pel_fit_spectrum(&observed, kernel).noise / root_mean_square(light) / e->spectrum.noise;
    /* That measure favours the bright parts, which are the least noisy. */
    e->unexplained *= fmin(1.25 * share, 1);
}

/* The search needs the light and the light needs a kernel, so a rough fit comes first. */
static void fit_blur(pel_job *job, evidence *e)
{
    pel_problem *p = job->problem;
    if (p->scale > 1)
        pel_run_blame(&job->run, "blur", PEL_ERR_UNSUPPORTED,
                      "a blur cannot be fitted together with a scale; give its size");
    const bool likely_linear = p->light == PEL_LIGHT_AUTO ? e->noise.blocky : p->light == PEL_LIGHT_LINEAR;
    p->blur = pel_find_blur(in_light(e->picture, likely_linear), p->blur.kind);
    take_kernel(job, e);
    settle_light(job, e);
    p->blur = pel_refine_blur(in_light(e->picture, p->light == PEL_LIGHT_LINEAR), p->blur);
    e->found.no_blur = p->blur.size < pel_least_blur(p->blur.kind);
    pel_note(job, "blur: fitted as %s", pel_blur_format(&p->blur).text);
}

static void settle_blur(pel_job *job, evidence *e)
{
    const pel_problem *p = job->problem;
    const bool open = p->blur.kind != PEL_BLUR_KERNEL && isnan(p->blur.size);
    const bool visible = p->scale == 1 && (!job->plan.known.data || pel_vec_mean(job->plan.known) > 0.9);
    if (open || (visible && (isnan(p->noise) || p->light == PEL_LIGHT_AUTO))) {
        e->picture = without_holes(job);
        e->kept = pel_fade_clipped(&e->picture);
    }
    if (open)
        fit_blur(job, e);
    take_kernel(job, e);
    settle_light(job, e);
    if (e->observed.side && p->light == PEL_LIGHT_LINEAR && isnan(p->noise))
        discount_harmonics(e, job->plan.kernel);
}

/* A camera's noise is strongest just where the blur is undone, and its kernel is never exact. The factor and
 * the floor were chosen on simulated camera files and on really shaken photographs. */
static double allowance(double unexplained)
{
    return hypot(1.4 * unexplained, 2 * 0.012);
}

static double estimated_sigma(pel_job *job, evidence *e)
{
    const double white = e->noise.white, unexplained = e->unexplained;
    if (e->observed.side &&
        (e->noise.blocky || (e->camera && unexplained > 2 * fmax(white, pel_job_rounding(job))))) {
        pel_note(job,
                 "noise: correlated, as from a camera or a JPEG; allowed for that and for an inexact kernel");
        job->plan.inexact = true;
        e->found.misfit = unexplained > fmax(3 * e->noise.coarse, 2 * 0.035);
        return allowance(unexplained);
    }
    if (e->observed.side && unexplained > 4 * fmax(white, pel_job_rounding(job)) + 2 * 0.003 &&
        pel_floor_stands_out(&e->observed, &e->spectrum, job->plan.kernel)) {
        pel_note(job, "noise: raised, because the picture has detail that this kernel would have erased");
        job->plan.inexact = e->found.misfit = true;
        return allowance(unexplained);
    }
    if (e->camera && !e->observed.side) {
        pel_note(job,
                 "noise: correlated, as from a camera or a JPEG; took its strength at middle frequencies");
        job->plan.inexact = true;
        return job->plan.kernel.data ? allowance(e->noise.coarse) : fmax(white, 1.3 * e->noise.coarse);
    }
    return white;
}

/* The correction for linear light fails with less noise than an 8-bit file's rounding. */
static const double LEAST_IN_LIGHT = 2 * 0.001;

static void settle_noise(pel_job *job, evidence *e)
{
    pel_problem *p = job->problem;
    const bool inverted = job->plan.kernel.data || p->scale > 1;
    if (isnan(p->noise)) {
        p->noise = estimated_sigma(job, e) / 2;
        if (job->plan.known.data && !inverted && e->noise.white < 2 * 0.01)
            p->noise = 0; /* Someone who removes a scratch does not want the grain touched. */
        pel_note(job, "noise: estimated at %.2g of full scale", p->noise);
    }
    const double rounding = inverted ? pel_job_rounding(job) : 0;
    job->plan.sigma = fmax(2 * p->noise, fmax(rounding, p->light == PEL_LIGHT_LINEAR ? LEAST_IN_LIGHT : 0));
    if (job->plan.sigma > 2 * p->noise)
        pel_note(job, "noise: raised to %.2g, %s", job->plan.sigma / 2,
                 job->plan.sigma == rounding ? "the level of the input's own rounding"
                                             : "the least for a blur in linear light");
    p->noise = job->plan.sigma / 2;
}

/* The evidence may hold whole copies of the picture, above which the kernel lies on the run's stack. */
static void keep_only_the_kernel(pel_job *job, pel_mark mark)
{
    pel_run_release(&job->run, mark);
    if (!job->plan.kernel.data)
        return;
    job->plan.kernel = pel_vec_host(&job->run, job->plan.kernel.shape);
    pel_vec_from_pixels(job->plan.kernel, job->result->kernel.data, job->plan.kernel.shape.c);
}

static void check_problem(pel_job *job)
{
    const pel_problem *p = job->problem;
    if (p->blur.kind == PEL_BLUR_SHAKE || p->camera)
        pel_run_blame(&job->run, p->camera ? "camera" : "blur", PEL_ERR_ARGUMENT,
                      "%s is only for simulating a measurement", p->camera ? "camera" : "random-shake");
    if (job->plan.kind == PEL_LIKELIHOOD_PHOTON && (p->noise > 0 || p->light == PEL_LIGHT_LINEAR))
        pel_run_blame(&job->run, "gain", PEL_ERR_ARGUMENT,
                      "gain, offset and read noise describe counts of photons, and do not go with a noise "
                      "level or linear light");
    if (job->plan.kind == PEL_LIKELIHOOD_CUSTOM && isnan(p->noise))
        pel_run_blame(&job->run, "noise", PEL_ERR_ARGUMENT,
                      "the noise must be stated for an operator of your own");
}

static pel_findings assess_picture(pel_job *job, bool fast)
{
    pel_problem *p = job->problem;
    pel_plan *plan = &job->plan;
    const bool blurred = p->blur.kind != PEL_BLUR_NONE, counted = plan->kind == PEL_LIKELIHOOD_PHOTON;
    if (!fast || (!blurred && (p->light == PEL_LIGHT_AUTO || p->scale == 1)))
        p->light = PEL_LIGHT_STORED;
    merge_equal_channels(job);
    if (!blurred && p->scale == 1 && !plan->known.data && isnan(p->noise))
        pel_note(job, "no blur, scale or mask was given, so the job is denoising");

    evidence e = {0};
    if (isnan(p->noise) || p->light == PEL_LIGHT_AUTO || counted)
        e.noise = pel_estimate_noise(plan->y, plan->known);
    const bool photons = counted || (fast && looks_like_photons(job, &e.noise));
    if (photons)
        p->light = PEL_LIGHT_STORED;

    const pel_mark mark = pel_run_mark(&job->run);
    if (blurred)
        settle_blur(job, &e);
    else
        e.camera = looks_like_camera(job, &e.noise);
    if (!photons)
        settle_noise(job, &e);
    keep_only_the_kernel(job, mark);
    plan->light = p->light;
    plan->kind = pel_kind_for_light(plan);

    if (photons) {
        pel_count_photons(job, &e.noise);
        p->noise = 0; /* The read noise stands for it. */
    } else if (fast && plan->kernel.data && p->scale == 1 && !plan->known.data && !plan->weights.data &&
               pel_has_highlights(plan, p->light, plan->sigma)) {
        pel_separate_highlights(plan);
        pel_note(
            job,
            "highlights: some lights are far brighter than white; they were restored apart from the rest");
    }
    return e.found;
}

pel_findings pel_assess(pel_job *job, const pel_prior *prior)
{
    pel_problem *p = job->problem;
    check_problem(job);
    if (!pel_run_ok(&job->run))
        return (pel_findings){0};
    if (p->boundary == PEL_BOUNDARY_AUTO || p->crop.width)
        job->plan.boundary = p->boundary = PEL_BOUNDARY_UNKNOWN;
    if (job->plan.kind != PEL_LIKELIHOOD_CUSTOM)
        return assess_picture(job, pel_is_fast(&job->options->sampling));
    job->plan.light = p->light = PEL_LIGHT_STORED;
    job->run.backend = prior->backend; /* The operator is built only once, so where it will be used. */
    pel_assess_own_operator(job);
    return (pel_findings){0};
}
