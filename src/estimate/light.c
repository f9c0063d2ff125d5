#include "estimate/light.h"

#include "estimate/linearity.h"
#include "estimate/misfit.h"
#include "likelihood/clipped.h"
#include "likelihood/fill.h"

/* Demosaicing leaves colour with less than this share of the finest noise that brightness has. */
static const double DEMOSAICED = 0.6;

/* The mean and the spread of the linearity, over simulated blurs of the training pictures in each light. */
static const double OF_STORED[] = {0.05, 0.15}, OF_LINEAR[] = {0.72, 0.25};

/* In the logarithm of the odds for linear light: the most that the harmonics count, since clipped noise has
 * them too; what it counts that a camera took the picture; and what a difference of 1 in the misfit counts.
 */
static const double MOST_FROM_HARMONICS = 4, FROM_ORIGIN = 1.5, FROM_MISFIT = 15;

bool pel_is_from_a_camera(const pel_job *job, const pel_noise *noise)
{
    const pel_noise_model *m = &noise->model;
    const double colour = exp(m->spectrum[1][PEL_FREQUENCIES - 2] - m->spectrum[0][PEL_FREQUENCIES - 2]);
    return !job->problem->file.measurement && (m->jpeg[0] > 0 || colour < DEMOSAICED);
}

/* A curve needs a black and a white. A range that was only taken from the values has neither. */
static bool may_have_a_curve(const pel_job *job)
{
    return !job->problem->file.measurement && !job->range_from_values;
}

/* A slight blur only shows at high frequencies, where JPEG has taken much of the noise away: those come
 * second. */
static pel_linearity measure(pel_vec picture, pel_vec kept, pel_vec kernel)
{
    static const double tops[] = {0.25, 0.45};
    const size_t side = pel_tile_side(picture.shape, 256);
    for (size_t i = 0; i < PEL_COUNT(tops) && side && pel_run_ok(kernel.run); i++) {
        const pel_observed_spectrum observed = pel_observe_spectrum(picture, side, tops[i]);
        if (pel_erases_part_of(&observed, kernel)) {
            const pel_spectrum spectrum = pel_fit_spectrum(&observed, kernel);
            return pel_measure_linearity(picture, kept, &observed, &spectrum, kernel);
        }
    }
    return (pel_linearity){0, INFINITY};
}

static double log_likelihood(pel_linearity seen, const double usual[2])
{
    const double spread = hypot(usual[1], fmin(seen.error, 1e3));
    return -pow((seen.value - usual[0]) / spread, 2) / 2 - log(spread);
}

/* A photograph is seldom mostly pure white, and the misfit of such a page is mostly its clipping. */
static bool is_white_page(pel_vec y)
{
    const pel_vec white = pel_vec_like(pel_vec_plane(y, 0));
    PEL_MAP(white, ABOVE, .a = pel_vec_plane(y, y.shape.c / 2), .p = 0.98);
    return pel_vec_mean(white) > 0.5;
}

/* A camera's blur, or one that met a lamp, usually acted on light, and any other on the values. */
static double odds_for_light(pel_job *job, const pel_noise *noise)
{
    const pel_plan *plan = &job->plan;
    const bool camera = pel_is_from_a_camera(job, noise);
    if (plan->scale > 1 || (plan->known.data && pel_vec_mean(plan->known) < 0.9))
        return camera ? FROM_ORIGIN : -FROM_ORIGIN;
    pel_vec picture = pel_without_holes(plan->y, plan->known);
    const pel_vec kept = pel_fade_clipped(&picture);
    const pel_linearity seen = pel_field_varies(&plan->field) ? (pel_linearity){0, INFINITY}
                                                              /* No one spectrum. */
                                                              : measure(picture, kept, plan->kernel);
    const double harmonics =
        fmin(log_likelihood(seen, OF_LINEAR) - log_likelihood(seen, OF_STORED), MOST_FROM_HARMONICS);
    if (!camera && harmonics < -MOST_FROM_HARMONICS) /* That settles it, and the rest takes time. */
        return harmonics;
    if (is_white_page(plan->y))
        return harmonics - FROM_ORIGIN;
    const bool lamps = kept.data && pel_has_highlights(plan, PEL_LIGHT_STORED, noise->white);
    pel_plan unclipped = *plan;
    unclipped.weights = kept.data ? kept : plan->weights;
    return fmax(harmonics, -MOST_FROM_HARMONICS) +
           FROM_ORIGIN * (lamps    ? 2
                          : camera ? 1
                                   : -1) +
           FROM_MISFIT * pel_misfit_saved_in_light(&unclipped, noise->white);
}

void pel_settle_light(pel_job *job, const pel_noise *noise)
{
    if (job->problem->light != PEL_LIGHT_AUTO || !pel_run_ok(&job->run))
        return;
    const pel_mark mark = pel_run_mark(&job->run);
    const bool linear = may_have_a_curve(job) && odds_for_light(job, noise) > 0;
    pel_run_release(&job->run, mark);
    job->problem->light = linear ? PEL_LIGHT_LINEAR : PEL_LIGHT_STORED;
    if (linear)
        pel_note(job, "light: the blur looks like a camera's, so it was removed in linear light");
}
