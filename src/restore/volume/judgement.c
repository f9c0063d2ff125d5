#include "restore/volume/judgement.h"

#include <stdio.h>

/* A stated noise is wrong if the volume shows this many times more, or less. */
static const double UNDERSTATED = 1.3, OVERSTATED = 2;
/* A PSF is wrong, and not just inexact, if it leaves this many times the noise unexplained, and this share of
 * the volume's contrast. */
static const double MISFIT_FACTOR = 1.6, MISFIT_SHARE = 0.1;

void pel_add_volume_evidence(pel_volume_evidence *e, pel_vec residual, pel_vec light, double known_voxels,
                             double read_variance)
{
    const pel_mark mark = pel_run_mark(residual.run);
    const pel_vec smooth = pel_vec_like(residual);
    pel_vec_stencil(smooth, PEL_STENCIL_LAPLACIAN, residual, residual, 1, 1.0 / 7); /* The mean of 7. */
    const double total = pel_vec_mean(light) * (double)pel_vec_size(light);
    e->unexplained += pel_vec_dot(smooth, smooth);
    e->noise += (total + read_variance * known_voxels) / 7;
    e->contrast += pel_vec_dot(light, light) - total * total / known_voxels;
    e->light += total;
    e->voxels += known_voxels;
    pel_run_release(residual.run, mark);
}

/* The noise that the volume shows over the one that was assumed, at its mean light. */
static double noise_ratio(const pel_job *job, const pel_volume_evidence *e, const pel_volume_noise *seen)
{
    const pel_photons *p = &job->problem->photons;
    const double above = p->gain * e->light / e->voxels;
    const double shown = seen->variance + seen->slope * (p->offset + above - seen->darkest);
    return sqrt(shown / (p->gain * above + p->read_noise * p->read_noise));
}

void pel_judge_volume(pel_job *job, const pel_volume_evidence *e, const pel_volume_noise *seen,
                      bool converged)
{
    const pel_problem *given = &job->options->problem;
    const bool stated = !isnan(given->noise) || !isnan(given->photons.gain);
    const double ratio = stated ? noise_ratio(job, e, seen) : 1, excess = e->unexplained - e->noise;
    const bool rough = e->unexplained > MISFIT_FACTOR * MISFIT_FACTOR * e->noise;
    const bool misfit = rough && excess > MISFIT_SHARE * MISFIT_SHARE * e->contrast;
    pel_result *r = job->result;
    if (!seen->measured) {
        r->verdict = PEL_VERDICT_UNCHECKED;
        snprintf(r->advice, sizeof r->advice,
                 "The volume is too small or too flat for the result to be checked.");
    } else if (ratio > UNDERSTATED || ratio < 1 / OVERSTATED) {
        r->verdict = ratio > 1 ? PEL_VERDICT_NOISIER : PEL_VERDICT_CLEANER;
        snprintf(r->advice, sizeof r->advice,
                 "The volume has about %.2g times the noise that was stated, so %s. Leave the noise to be "
                 "measured.",
                 ratio, ratio > 1 ? "some may have been sharpened" : "the result is softer than it need be");
    } else if (misfit && !converged) {
        r->verdict = PEL_VERDICT_DOUBTFUL;
        snprintf(r->advice, sizeof r->advice,
                 "The result leaves %.0f%% of the volume's contrast unexplained. The default method fits it "
                 "more closely.",
                 100 * sqrt(excess / e->contrast));
    } else if (misfit) {
        r->verdict = PEL_VERDICT_KERNEL;
        snprintf(
            r->advice, sizeof r->advice,
            "This PSF leaves %.0f%% of the volume's contrast unexplained, so the result may be too sharp or "
            "have ripples. Check the size of the voxels, and the optics or the PSF's own voxels.",
            100 * sqrt(excess / e->contrast));
    } else {
        r->verdict = PEL_VERDICT_OK;
        snprintf(r->advice, sizeof r->advice, "The result explains the volume. %s",
                 rough ? "The PSF matches it roughly."
                       : "A PSF that is too narrow would too, and would leave it soft.");
    }
}
