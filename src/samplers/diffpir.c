/* DiffPIR (Zhu et al. 2023): denoise, take a proximal step on the data, and put noise back. */
#include "samplers/baseline.h"

/* 999, 899, 857, ..., 10, 5, 0 for 100 calls. */
static size_t quadratic_time(size_t k, size_t count)
{
    return (size_t)fmax(0, PEL_TIMES - 1 - floor(PEL_TIMES * sqrt((double)k / (double)(count - 1))));
}

void pel_diffpir(pel_vec z, pel_posterior *p, const pel_sampling *settings)
{
    const size_t count = (size_t)settings->calls;
    const double lambda = pel_or(settings->eta, p->tuning->diffpir_lambda);
    const double zeta = pel_or(settings->zeta, p->tuning->diffpir_zeta), sigma = p->solver.sigma;
    if (zeta > 1)
        pel_run_blame(p->run, "zeta", PEL_ERR_ARGUMENT,
                      "diffpir's zeta is a share, from 0 to 1, and cannot be %g", zeta);
    const pel_times times = pel_ddpm_times(p->prior);
    const pel_vec x = pel_vec_like(z);
    p->planned_calls += count;

    /* The weight of the estimate is rho = lambda max(0.001, sigma / 2)^2 / tau^2: the release takes sigma on
     * [0, 1] and tau on [-1, 1]. */
    p->solver.sigma = fmax(sigma, 0.002);
    pel_guess(p, z);
    pel_vec_add_noise(z, times.tau[PEL_TIMES - 1]);
    for (size_t k = 0; k + 1 < count && pel_run_ok(p->run); k++) {
        const double tau = times.tau[quadratic_time(k, count)],
                     next = times.tau[quadratic_time(k + 1, count)];
        pel_denoise(p, x, z, tau);
        PEL_MAP(x, CLAMP, .p = -1, .q = 1);
        pel_solve(&p->solver, x, x, 4 * tau * tau / lambda);
        const double kept = next / tau * sqrt(1 - zeta);
        pel_vec_combine(z, kept, z, 1 - kept, x);
        pel_vec_add_noise(z, next * sqrt(zeta));
    }
    p->solver.sigma = sigma;

    /* As released, the last call is made and counted, but the result is the state that went into it. */
    pel_denoise(p, x, z, times.tau[0]);
    pel_vec_scale(z, pel_alpha(times.tau[0]), z);
}
