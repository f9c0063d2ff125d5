/* Settles what the caller left open. */
#include "restore/kernel.h"
#include "restore/noise.h"
#include "restore/restoration.h"

bool pel_is_fast(const pel_sampling *s)
{
    const bool tuned =
        s->correctors >= 0 || !isnan(s->zeta) || !isnan(s->tau_c) || !isnan(s->eta) || s->direct;
    return s->preset == PEL_PRESET_FAST && s->method == PEL_METHOD_IMEX && !tuned;
}

/* A grey picture stored as RGB has the same noise in every channel, so it is one measurement and not three.
 */
static void merge_equal_channels(pel_job *job)
{
    const size_t area = job->image.shape.h * job->image.shape.w;
    if (pel_run_ok(&job->run) && job->image.shape.c == 3 && job->problem->blur.kernel.channels < 3 &&
        !memcmp(job->image.data, job->image.data + area, 2 * area * sizeof(float)))
        job->image.shape.c = 1;
}

static void settle_noise(pel_restoration *r)
{
    pel_job *job = &r->job;
    pel_problem *p = job->problem;
    const bool inverted = job->kernel.data || p->scale > 1 || p->custom.height;
    if (isnan(p->noise) && p->custom.height) {
        pel_run_fail(&job->run, PEL_ERR_ARGUMENT, "the noise must be stated for an operator of your own");
    } else if (isnan(p->noise)) {
        p->noise = pel_estimate_noise(job->image, job->known).white / 2;
        if (job->known.data && !inverted && p->noise < 0.01)
            p->noise = 0; /* Someone who removes a scratch does not want the grain touched. */
        pel_note(job, "noise: estimated at %.2g of full scale", p->noise);
    }
    r->sigma = inverted ? fmax(2 * p->noise, pel_job_rounding(job)) : 2 * p->noise;
    if (r->sigma > 2 * p->noise)
        pel_note(job, "noise: raised to %.2g, the level of the input's own rounding", r->sigma / 2);
    p->noise = r->sigma / 2;
}

void pel_restoration_assess(pel_restoration *r)
{
    pel_job *job = &r->job;
    pel_problem *p = job->problem;
    if (p->blur.kind == PEL_BLUR_SHAKE || p->camera)
        pel_run_fail(&job->run, PEL_ERR_ARGUMENT, "%s is only for simulating a measurement",
                     p->camera ? "camera" : "random-shake");
    if (p->boundary == PEL_BOUNDARY_AUTO || p->crop.width)
        p->boundary = PEL_BOUNDARY_UNKNOWN;
    if (p->light == PEL_LIGHT_AUTO || !pel_is_fast(&job->options->sampling))
        p->light = PEL_LIGHT_STORED;
    if (!p->custom.height)
        merge_equal_channels(job);
    pel_job_take_kernel(job);
    if (pel_run_ok(&job->run))
        settle_noise(r);
}
