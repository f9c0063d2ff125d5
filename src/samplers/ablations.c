/* The rows of the paper's Table 2 that lead up to the full sampler. */
#include "samplers/baseline.h"
#include "samplers/imex.h"

/* SC0 and SC: the posterior SDE in DDPM's time, on the variance-preserving state v = alpha z, with the prior
 * explicit and the likelihood implicit. With B = ln(alpha'^2 / alpha^2) and g = (1 + zeta) B / 2,
 *     u = (1 + B / 2) v - g eps / sqrt(1 - alpha^2) + sqrt(zeta B) xi.
 * SC0 then pulls u itself towards the data, although the data are not scaled by alpha. SC pulls u
 * / alpha'. */
void pel_time_stepped(pel_vec x, pel_posterior *p, const pel_sampling *settings)
{
    const size_t count = (size_t)settings->calls;
    const double zeta = pel_or(settings->zeta, 0.1);
    const pel_times times = pel_ddpm_times(p->prior);
    const pel_vec z = pel_vec_like(x);
    p->planned_calls += count;

    pel_vec_noise(z, 1 / pel_alpha(times.tau[PEL_TIMES - 1]));
    for (size_t k = 0; k + 1 < count && pel_run_ok(p->run); k++) {
        const double tau = times.tau[pel_even_time(k, count)], alpha = pel_alpha(tau);
        const double next = pel_alpha(times.tau[pel_even_time(k + 1, count)]);
        const double b = 2 * log(next / alpha), g = (1 + zeta) * b / 2, drift = g / (alpha * tau * tau);
        const double scale = settings->method == PEL_METHOD_SC ? next : 1;
        pel_denoise(p, x, z, tau);
        pel_vec_combine(z, ((1 + b / 2) * alpha - drift) / scale, z, drift / scale, x);
        pel_vec_add_noise(z, sqrt(zeta * b) / scale);
        if (g > 0) /* With more calls than times, some steps have no length. */
            pel_pull(&p->solver, z, z, g / (scale * scale), 0);
        pel_vec_scale(z, scale / next, z);
    }
    pel_denoise(p, x, z, times.tau[0]);
}

/* NC is Algorithm 1 without correctors. VM also lacks the continuation, and VM0 puts its noise inside the
 * solve. */
void pel_predictor_only(pel_vec x, pel_posterior *p, const pel_sampling *settings)
{
    pel_sampling s = *settings;
    s.correctors = 0;
    if (s.method != PEL_METHOD_NC) {
        s.tau_c = INFINITY;
        s.direct = s.method == PEL_METHOD_VM0;
    }
    pel_imex_sample(x, p, &s);
}
