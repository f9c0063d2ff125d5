#include "estimate/light.h"

#include "estimate/linearity.h"
#include "likelihood/clipped.h"
#include "likelihood/fill.h"

/* Demosaicing leaves colour with less than this share of the finest noise that brightness has. */
static const double DEMOSAICED = 0.6;

/* The linearity is about 0 for the stored values and from 1/2 up for light. */
static const double BETWEEN = 0.265;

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

/* Without clear evidence, a camera's blur, or one that met a lamp, acted on light, and any other on the
 * values. */
static bool acted_on_light(pel_job *job, const pel_noise *noise)
{
    const pel_plan *plan = &job->plan;
    if (plan->scale > 1 || (plan->known.data && pel_vec_mean(plan->known) < 0.9))
        return pel_is_from_a_camera(job, noise);
    pel_vec picture = pel_without_holes(plan->y, plan->known);
    const pel_vec kept = pel_fade_clipped(&picture);
    const pel_linearity seen = measure(picture, kept, plan->kernel);
    const bool possible = seen.value + 2 * seen.error > BETWEEN,
               evident = seen.value - 2.5 * seen.error > BETWEEN;
    return evident || (possible && (pel_is_from_a_camera(job, noise) ||
                                    (kept.data && pel_has_highlights(plan, PEL_LIGHT_STORED, noise->white))));
}

void pel_settle_light(pel_job *job, const pel_noise *noise)
{
    if (job->problem->light != PEL_LIGHT_AUTO || !pel_run_ok(&job->run))
        return;
    const pel_mark mark = pel_run_mark(&job->run);
    const bool linear = may_have_a_curve(job) && acted_on_light(job, noise);
    pel_run_release(&job->run, mark);
    job->problem->light = linear ? PEL_LIGHT_LINEAR : PEL_LIGHT_STORED;
    if (linear)
        pel_note(job, "light: sharpened in linear light, as for a blur that a camera made");
}
