/* RED-Diff (Mardani et al. 2024): Adam on the data term, with a denoising step as the prior's gradient. */
#include "samplers/baseline.h"

void pel_red_diff(pel_vec mu, pel_posterior *p, const pel_sampling *settings)
{
    const size_t count = (size_t)settings->calls;
    /* Both terms are means: one over the measured values, and one over the image's. */
    const double data = 1 / (double)pel_shape_size(p->solver.a->range);
    const double lambda = 0.25 / (double)pel_shape_size(p->solver.a->domain);
    const pel_times times = pel_ddpm_times(p->prior);
    const pel_vec z = pel_vec_like(mu), x = pel_vec_like(mu), gradient = pel_vec_like(mu);
    pel_adam adam = pel_adam_begin(mu, pel_or(settings->eta, 0.1), 0.99);
    p->planned_calls += count;

    if (p->tuning->holes)
        pel_linop_adjoint(p->solver.a, mu, p->solver.y); /* Grey in the holes. */
    else
        pel_guess(p, mu);
    for (size_t k = 0; k < count && pel_run_ok(p->run); k++) {
        const double tau = times.tau[pel_strided_time(k, count)];
        pel_vec_copy(z, mu);
        pel_vec_add_noise(z, tau);
        pel_denoise(p, x, z, tau);
        if (k + 1 == count)
            break; /* As released, the result is mu before its last step. */
        pel_misfit_gradient(p, gradient, mu, false);
        pel_vec_combine3(gradient, data, gradient, lambda, mu, -lambda, x); /* tau (eps - xi) = mu - D */
        pel_adam_step(&adam, gradient);
    }
}
