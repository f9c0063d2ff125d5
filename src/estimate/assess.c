/* Settles what the caller left open. Noise is on [-1, 1] here, which is twice a fraction of full scale. */

#include "estimate/blur_fit.h"
#include "estimate/linearity.h"
#include "estimate/noise.h"
#include "job/kernel.h"
#include "job/mask.h"
#include "job/setting_text.h"
#include "restore/restoration.h"

bool pel_is_fast(const pel_sampling *s)
{
    const bool tuned =
        s->correctors >= 0 || !isnan(s->zeta) || !isnan(s->tau_c) || !isnan(s->eta) || s->direct;
    return s->preset == PEL_PRESET_FAST && s->method == PEL_METHOD_IMEX && !tuned;
}

/* A grey picture stored as RGB has the same noise in every channel, so it is one measurement. */
static void merge_equal_channels(pel_job *job)
{
    const size_t area = job->image.shape.h * job->image.shape.w;
    if (pel_run_ok(&job->run) && job->image.shape.c == 3 && job->problem->blur.kernel.channels < 3 &&
        !memcmp(job->image.data, job->image.data + area, 2 * area * sizeof(float)))
        job->image.shape.c = 1;
}

/* What the picture shows of how it was taken. */
typedef struct evidence {
    pel_noise noise;
    bool camera;  /* Its noise was demosaiced or compressed. */
    bool no_blur; /* The best fit is too small to be one. */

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
    const double own_tint = 0.012 * (job->kernel.data ? pel_vec_norm(pel_vec_plane(job->kernel, 0)) : 1);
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
    if (!job->known.data)
        return job->image;
    const pel_vec filled = pel_vec_clone(job->image);
    pel_fill_holes(filled, job->known);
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
        seen = pel_measure_linearity(e->picture, e->kept, &e->observed, &e->spectrum, job->kernel);
    /* Without clear evidence, a camera's blur, or one that met a lamp, acted on light, and any other on the
     * values. */
    const bool possible = seen.value + 2 * seen.error > 0.28, evident = seen.value - 2.5 * seen.error > 0.25;
    const bool camera =
        possible != evident && /* The search for lamps takes time. */
        (e->camera || (e->kept.data && pel_has_highlights(job, PEL_LIGHT_STORED, e->noise.white)));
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
        fit_spectrum(e, job->kernel);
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
    e->no_blur = p->blur.size < pel_least_blur(p->blur.kind);
    pel_note(job, "blur: fitted as %s", pel_blur_format(&p->blur).text);
}

static void settle_blur(pel_job *job, evidence *e)
{
    const pel_problem *p = job->problem;
    const bool open = p->blur.kind != PEL_BLUR_KERNEL && isnan(p->blur.size);
    const bool visible = p->scale == 1 && (!job->known.data || pel_vec_mean(job->known) > 0.9);
    if (open || (visible && (isnan(p->noise) || p->light == PEL_LIGHT_AUTO))) {
        e->picture = without_holes(job);
        e->kept = pel_fade_clipped(&e->picture);
    }
    if (open)
        fit_blur(job, e);
    take_kernel(job, e);
    settle_light(job, e);
    if (e->observed.side && p->light == PEL_LIGHT_LINEAR && isnan(p->noise))
        discount_harmonics(e, job->kernel);
}

/* A camera's noise is strongest just where the blur is undone, and its kernel is never exact. The factor and
 * the floor were chosen on simulated camera files and on really shaken photographs. */
static double allowance(double unexplained)
{
    return hypot(1.4 * unexplained, 2 * 0.012);
}

static double estimated_sigma(pel_restoration *r, const evidence *e)
{
    pel_job *job = &r->job;
    const double white = e->noise.white, unexplained = e->unexplained;
    if (e->observed.side &&
        (e->noise.blocky || (e->camera && unexplained > 2 * fmax(white, pel_job_rounding(job))))) {
        pel_note(job,
                 "noise: correlated, as from a camera or a JPEG; allowed for that and for an inexact kernel");
        r->inexact = true;
        r->misfit = unexplained > fmax(3 * e->noise.coarse, 2 * 0.035);
        return allowance(unexplained);
    }
    if (e->observed.side && unexplained > 4 * fmax(white, pel_job_rounding(job)) + 2 * 0.003 &&
        pel_floor_stands_out(&e->observed, &e->spectrum, job->kernel)) {
        pel_note(job, "noise: raised, because the picture has detail that this kernel would have erased");
        r->inexact = r->misfit = true;
        return allowance(unexplained);
    }
    if (e->camera && !e->observed.side) {
        pel_note(job,
                 "noise: correlated, as from a camera or a JPEG; took its strength at middle frequencies");
        r->inexact = true;
        return job->kernel.data ? allowance(e->noise.coarse) : fmax(white, 1.3 * e->noise.coarse);
    }
    return white;
}

/* The correction for linear light fails with less noise than an 8-bit file's rounding. */
static const double LEAST_IN_LIGHT = 2 * 0.001;

static void settle_noise(pel_restoration *r, const evidence *e)
{
    pel_job *job = &r->job;
    pel_problem *p = job->problem;
    const bool inverted = job->kernel.data || p->scale > 1;
    if (isnan(p->noise)) {
        p->noise = estimated_sigma(r, e) / 2;
        if (job->known.data && !inverted && e->noise.white < 2 * 0.01)
            p->noise = 0; /* Someone who removes a scratch does not want the grain touched. */
        pel_note(job, "noise: estimated at %.2g of full scale", p->noise);
    }
    const double rounding = inverted ? pel_job_rounding(job) : 0;
    r->sigma = fmax(2 * p->noise, fmax(rounding, p->light == PEL_LIGHT_LINEAR ? LEAST_IN_LIGHT : 0));
    if (r->sigma > 2 * p->noise)
        pel_note(job, "noise: raised to %.2g, %s", r->sigma / 2,
                 r->sigma == rounding ? "the level of the input's own rounding"
                                      : "the least for a blur in linear light");
    p->noise = r->sigma / 2;
}

/* The evidence may hold whole copies of the picture, above which the kernel lies on the run's stack. */
static void keep_only_the_kernel(pel_job *job, pel_mark mark)
{
    pel_run_release(&job->run, mark);
    if (!job->kernel.data)
        return;
    job->kernel = pel_vec_host(&job->run, job->kernel.shape);
    pel_vec_from_pixels(job->kernel, job->result->kernel.data, job->kernel.shape.c);
}

static void check_problem(pel_job *job)
{
    const pel_problem *p = job->problem;
    if (p->blur.kind == PEL_BLUR_SHAKE || p->camera)
        pel_run_blame(&job->run, p->camera ? "camera" : "blur", PEL_ERR_ARGUMENT,
                      "%s is only for simulating a measurement", p->camera ? "camera" : "random-shake");
    if (pel_photons_stated(p) && (p->noise > 0 || p->custom.height || p->light == PEL_LIGHT_LINEAR))
        pel_run_blame(&job->run, "gain", PEL_ERR_ARGUMENT,
                      "gain, offset and read noise describe counts of photons, and do not go with a noise "
                      "level, linear light or an operator of your own");
    if (p->custom.height && isnan(p->noise))
        pel_run_blame(&job->run, "noise", PEL_ERR_ARGUMENT,
                      "the noise must be stated for an operator of your own");
}

void pel_restoration_assess(pel_restoration *r)
{
    pel_job *job = &r->job;
    pel_problem *p = job->problem;
    const bool fast = pel_is_fast(&job->options->sampling), blurred = p->blur.kind != PEL_BLUR_NONE;
    check_problem(job);
    if (!pel_run_ok(&job->run))
        return;
    if (p->boundary == PEL_BOUNDARY_AUTO || p->crop.width)
        p->boundary = PEL_BOUNDARY_UNKNOWN;
    if (!fast || p->custom.height || (!blurred && (p->light == PEL_LIGHT_AUTO || p->scale == 1)))
        p->light = PEL_LIGHT_STORED;
    if (p->custom.height)
        return;
    merge_equal_channels(job);
    if (!blurred && p->scale == 1 && !job->known.data && isnan(p->noise))
        pel_note(job, "no blur, scale or mask was given, so the job is denoising");

    evidence e = {0};
    if (isnan(p->noise) || p->light == PEL_LIGHT_AUTO || pel_photons_stated(p))
        e.noise = pel_estimate_noise(job->image, job->known);
    const bool photons = pel_photons_stated(p) || (fast && looks_like_photons(job, &e.noise));
    if (photons)
        p->light = PEL_LIGHT_STORED;

    const pel_mark mark = pel_run_mark(&job->run);
    if (blurred)
        settle_blur(job, &e);
    else
        e.camera = looks_like_camera(job, &e.noise);
    r->no_blur = e.no_blur;
    if (!photons)
        settle_noise(r, &e);
    keep_only_the_kernel(job, mark);

    if (photons) {
        r->counts = pel_count_photons(job, &e.noise);
        r->sigma = r->counts.sigma;
        p->noise = 0; /* The read noise stands for it. */
    } else if (fast && job->kernel.data && p->scale == 1 && !job->known.data &&
               pel_has_highlights(job, p->light, r->sigma)) {
        r->highlights = pel_remove_highlights(job, r->sigma);
    }
}
