/* DPS (Chung et al. 2023): ancestral sampling, pushed down the gradient of |y - A clip(D)|. */
#include "samplers/baseline.h"

/* The noise of an ancestral step from tau to next. Its variance is beta~, or with ADM's code v it is
 * beta^f beta~^(1 - f), f = (v + 1) / 2. */
static void ancestral_noise(pel_vec noise, pel_vec scratch, const pel_prior *prior, double tau, double next)
{
    const double least = next * next * (1 - pow(next / tau, 2));
    const double most = (1 + next * next) * (1 - (1 + next * next) / (1 + tau * tau));
    pel_vec_noise(noise, sqrt(least));
    if (!prior->ops->variance || least <= 0)
        return;
    prior->ops->variance(prior, scratch);
    PEL_MAP(noise, TIMES_EXP, .b = scratch, .p = log(most / least) / 4, .q = log(most / least) / 4);
}

void pel_dps(pel_vec z, pel_posterior *p, const pel_sampling *settings)
{
    const size_t count = (size_t)settings->calls;
    const double zeta = pel_or(settings->zeta, p->tuning->dps_zeta);
    const unsigned keep = PEL_KEEP_GRADIENT | (p->prior->ops->variance ? PEL_KEEP_VARIANCE : 0);
    const pel_times times = pel_ddpm_times(p->prior);
    const pel_vec raw = pel_vec_like(z), x = pel_vec_like(z), w = pel_vec_like(z), gradient = pel_vec_like(z);
    p->planned_calls += count;

    pel_vec_noise(z, 1 / pel_alpha(times.tau[PEL_TIMES - 1]));
    for (size_t k = 0; k < count && pel_run_ok(p->run); k++) {
        const double tau = times.tau[pel_even_time(k, count)];
        const double next = k + 1 < count ? times.tau[pel_even_time(k + 1, count)] : 0;
        pel_denoise_with(p, raw, z, tau, (pel_request){.keep = keep});
        PEL_MAP(x, CLAMP, .a = raw, .p = -1, .q = 1);
        pel_misfit_gradient(p, w, x, true);
        PEL_MAP(w, CLAMP_GRADIENT, .b = raw, .p = 1);
        if (!pel_run_ok(p->run))
            return;
        p->prior->ops->gradient(p->prior, gradient, w);
        ancestral_noise(w, raw, p->prior, tau, next);

        /* The published step is -zeta times the gradient in alpha z, and moves alpha' z'. */
        const double kept = pow(next / tau, 2), push = zeta / (pel_alpha(tau) * pel_alpha(next));
        PEL_MAP(z, SUM4, .a = z, .b = x, .c = w, .d = gradient, .p = kept, .q = 1 - kept, .r = 1, .s = -push);
    }
}
