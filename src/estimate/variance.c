/* A pipeline's variance is mostly a line in the value, which is photon noise, times a map of exposure. The
 * line is found first, since the prior works best where the noise is even, and only the map becomes weights.
 */
#include "estimate/variance.h"

#include "base/quantile.h"
#include "samplers/methods.h"

enum { SAMPLES = 1 << 14 };

/* The line counts if it is this much higher for the brightest values than for the dark ones. */
static const double LEAST_RISE = 1.5;

/* This share of the values, those that were measured best, all get the full weight. */
static const double BEST_SHARE = 0.1;

/* Weights that are this near to 1, in the mean square, are not worth an iterative solve. */
static const double EVEN_ENOUGH = 0.03;

/* variance = level + slope (y - at), on [-1, 1]. */
typedef struct line {
    double at, level, slope;
} line;

static bool has_photons(const pel_problem *p)
{
    return !isnan(p->photons.gain) || !isnan(p->photons.offset) || !isnan(p->photons.read_noise);
}

static void check(pel_job *job)
{
    const pel_image *v = &job->problem->variance, *y = job->input;
    if (v->width != y->width || v->height != y->height || v->slices > 1 ||
        (v->channels != 1 && v->channels != y->channels - y->alpha))
        pel_run_blame(&job->run, "variance", PEL_ERR_SHAPE,
                      "the variance is %zux%zu with %zu channels, but the image is %zux%zu with %zu",
                      v->width, v->height, v->channels, y->width, y->height, y->channels - y->alpha);
    const pel_problem *p = job->problem;
    if (!p->variance_is_relative && (!isnan(p->noise) || has_photons(p)))
        pel_run_blame(&job->run, "variance", PEL_ERR_ARGUMENT,
                      "a variance takes the place of noise, gain, offset and read noise");
}

/* Like y. It is NaN where there is none to use, and there `known` becomes 0. */
static pel_vec read_variance(pel_job *job, pel_vec known)
{
    const pel_image *given = &job->problem->variance;
    const pel_rect part = pel_job_frame(job);
    const pel_vec variance = pel_vec_like(job->plan.y);
    const size_t area = part.width * part.height;
    for (size_t i = 0; i < pel_vec_size(variance) && pel_run_ok(&job->run); i++) {
        const size_t pixel = (part.y + i % area / part.width) * given->width + part.x + i % part.width;
        const float v = (float)(given->data[pixel * given->channels + i / area % given->channels] /
                                (job->plan.unit * job->plan.unit));
        known.data[i % area] *= isnormal(v) && v > 0;
        variance.data[i] = known.data[i % area] > 0 ? v : NAN;
    }
    return variance;
}

/* A quantile of `v` over the measured places where `y` lies from `low` to `high`. NaN if there are none. */
static double quantile_where(pel_vec v, double share, pel_vec y, double low, double high, pel_vec variance)
{
    const pel_mark mark = pel_run_mark(v.run);
    float *chosen = pel_run_alloc(v.run, pel_vec_size(v), sizeof(float));
    size_t count = 0;
    for (size_t i = 0; i < pel_vec_size(v) && chosen; i++)
        if (!isnan(variance.data[i]) && low <= y.data[i] && y.data[i] <= high)
            chosen[count++] = v.data[i];
    const size_t step = count / SAMPLES | 1, kept = pel_ceil_div(count, step);
    for (size_t i = 0; i < kept; i++)
        chosen[i] = chosen[i * step];
    const double value = count ? pel_quantile(chosen, kept, share) : NAN;
    pel_run_release(v.run, mark);
    return value;
}

/* Through the medians of the darker half and of the brightest hundredth. */
static line fit_line(pel_vec y, pel_vec variance)
{
    const double middle = quantile_where(y, 0.5, y, -INFINITY, INFINITY, variance);
    const double top = quantile_where(y, 0.99, y, -INFINITY, INFINITY, variance);
    line fit = {quantile_where(y, 0.5, y, -INFINITY, middle, variance),
                quantile_where(variance, 0.5, y, -INFINITY, middle, variance)};
    const double bright = quantile_where(y, 0.5, y, top, INFINITY, variance);
    const double level = quantile_where(variance, 0.5, y, top, INFINITY, variance);

    /* Where the noise is uneven, the brightest values are simply the noisiest ones. */
    const bool signal = bright - fit.at > 6 * sqrt(level);
    fit.slope = signal && level > LEAST_RISE * fit.level ? (level - fit.level) / (bright - fit.at) : 0;
    return fit;
}

/* Replaces the variance by weights, and returns the multiple of the line at which they reach 1, as that
 * share of them does. */
static double weigh(pel_vec variance, pel_vec y, line fit, double share)
{
    for (size_t i = 0; i < pel_vec_size(y) && pel_run_ok(y.run); i++)
        variance.data[i] /= (float)fmax(fit.level + fit.slope * (y.data[i] - fit.at), fit.level / 4);
    const double best = quantile_where(variance, share, y, -INFINITY, INFINITY, variance);
    for (size_t i = 0; i < pel_vec_size(y) && pel_run_ok(y.run); i++)
        variance.data[i] = fminf(sqrtf((float)best / variance.data[i]), 1); /* Of NaN and 1, that is 1. */
    return best;
}

static void state_noise(pel_job *job, line fit)
{
    pel_problem *p = job->problem;
    const double unit = job->plan.unit;
    if (fit.slope == 0) {
        p->noise = sqrt(fit.level) / 2;
        pel_note(job, "noise: from the variance, %.3g where it is low", sqrt(fit.level) * unit);
        return;
    }
    /* The offset is where the line meets 0. */
    p->photons = (pel_photons){fit.slope * unit, p->black + (fit.at - fit.level / fit.slope + 1) * unit, 0};
    job->plan.kind = PEL_LIKELIHOOD_PHOTON;
    pel_note(job, "noise: from the variance, of photons with gain %.3g", p->photons.gain);
}

static void hide_unmeasured(pel_job *job, pel_vec known)
{
    const double before = job->plan.known.data ? pel_vec_mean(job->plan.known) : 1,
                 after = pel_vec_mean(known);
    if (after == 0)
        pel_run_blame(&job->run, "variance", PEL_ERR_ARGUMENT, "the variance has no finite value above 0");
    if (after == before || !pel_run_ok(&job->run))
        return;
    pel_note(job, "variance: %.3g%% of the pixels have none, and count as missing", 100 * (before - after));
    job->plan.known = known;
    pel_vec_multiply(job->plan.y, job->plan.y, known);
}

/* In the measurement's own units, as the noise of an operator is. The stated level is then their root mean
 * square. */
static void take_for_operator(pel_job *job)
{
    pel_problem *p = job->problem;
    const pel_image *y = job->input, *given = &p->variance;
    const size_t count = y->height * y->width * y->channels;
    if (given->data ? p->variance_is_relative || has_photons(p) ||
                          given->height * given->width * given->channels != count
                    : isnan(p->photons.gain))
        pel_run_blame(&job->run, given->data ? "variance" : "gain", PEL_ERR_ARGUMENT,
                      "an operator of your own takes either a gain, or a variance for each of its %zu values",
                      count);
    if (!isnan(p->noise))
        pel_run_blame(&job->run, "noise", PEL_ERR_ARGUMENT, "a gain or a variance takes the place of noise");
    const pel_photons photons = job->plan.photons = pel_known_photons(p);
    job->plan.variance = pel_vec_host(&job->run, (pel_shape){1, 1, 1, count});
    double sum = 0, usable = 0;
    for (size_t i = 0; i < count && pel_run_ok(&job->run); i++) {
        const double counted = photons.gain * (y->data[i] - photons.offset) + pow(photons.read_noise, 2);
        const double v = !given->data ? counted : given->data[i] > 0 ? given->data[i] : INFINITY;
        job->plan.variance.data[i] = (float)v;
        sum += isfinite(v) ? fmax(v, photons.gain * photons.gain) : 0;
        usable += isfinite(v) != 0;
    }
    if (usable == 0)
        pel_run_blame(&job->run, "variance", PEL_ERR_ARGUMENT, "the variance has no finite value above 0");
    p->noise = sqrt(sum / usable);
}

static void take_for_picture(pel_job *job)
{
    pel_plan *plan = &job->plan;
    const bool relative = job->problem->variance_is_relative;
    check(job);
    const pel_vec known = pel_vec_like(pel_vec_plane(plan->y, 0));
    if (plan->known.data)
        pel_vec_copy(known, plan->known);
    else
        pel_vec_fill(known, 1);
    const pel_vec variance = read_variance(job, known);
    hide_unmeasured(job, known);
    if (!pel_run_ok(&job->run))
        return;

    line fit = fit_line(plan->y, variance);
    if (relative || !pel_is_fast(&job->options->sampling) || job->problem->light == PEL_LIGHT_LINEAR)
        fit.slope = 0;
    const double best =
        weigh(variance, plan->y, fit, relative ? 0.5 : BEST_SHARE); /* An estimate is of the median. */
    if (!relative)
        state_noise(job, (line){fit.at, best * fit.level, best * fit.slope});
    if (pel_vec_dot(variance, variance) < (1 - EVEN_ENOUGH) * (double)pel_vec_size(variance))
        plan->weights = variance;
}

void pel_take_variance(pel_job *job)
{
    const bool own = job->plan.kind == PEL_LIKELIHOOD_CUSTOM;
    if (own && (job->problem->variance.data || has_photons(job->problem)))
        take_for_operator(job);
    else if (job->problem->variance.data)
        take_for_picture(job);
}
