#include "samplers/imex.h"

/* The noise range of the paper's priors. */
static const double TAU_FIRST = 157.407281, TAU_LAST = 0.0100005;

pel_imex_level *pel_imex_levels(pel_run *run, size_t count, double tau_first, double tau_last)
{
    pel_imex_level *levels = pel_run_alloc(run, count, sizeof *levels);
    for (size_t k = 0; levels && k < count; k++)
        levels[k].tau =
            tau_first * pow(tau_last / tau_first, count > 1 ? (double)k / (double)(count - 1) : 0);
    return levels;
}

double pel_imex_softening(double tau, double tau_c)
{
    return pow(tau, 4) / (tau * tau + tau_c * tau_c);
}

/* How much the target changes on arriving at level k: the rise in the likelihood's precision 1 / (sigma^2 +
 * s). Without continuation that never changes, and all levels count alike. A step of the explicit prior term
 * is only stable where eta <= tau^2. */
static double target_change(const pel_imex *imex, size_t k, double eta, double sigma)
{
    const double tau = imex->levels[k].tau, before = imex->levels[k - 1].tau;
    if (eta > tau * tau)
        return 0;
    if (isinf(imex->tau_c))
        return 1;
    return 1 / (sigma * sigma + pel_imex_softening(tau, imex->tau_c)) -
           1 / (sigma * sigma + pel_imex_softening(before, imex->tau_c));
}

/* Step j goes to the level at the quantile (j + 1/2) / total of the accumulated change. */
bool pel_imex_allocate(pel_imex *imex, size_t total, double eta, double sigma)
{
    double whole = 0, so_far = 0;
    for (size_t k = 1; k < imex->count; k++)
        whole += target_change(imex, k, eta, sigma);
    if (!(whole > 0))
        return total == 0;
    size_t placed = 0;
    for (size_t k = 1; k < imex->count; k++) {
        so_far += target_change(imex, k, eta, sigma);
        imex->levels[k].correctors = (size_t)lround((double)total * so_far / whole) - placed;
        imex->levels[k].eta = eta;
        placed += imex->levels[k].correctors;
    }
    return true;
}

void pel_imex_predict(pel_vec z, pel_posterior *p, const pel_imex *imex, double tau, double next)
{
    const double rho = next / tau, zeta = imex->zeta, kept = pow(rho, 1 + zeta);
    const double omega = (1 + zeta) * (tau * tau - next * next) / 2;
    const double fresh = next * sqrt(1 - pow(rho, 2 * zeta));

    const pel_mark mark = pel_run_mark(p->run);
    const pel_vec x = pel_vec_like(z);
    pel_denoise(p, x, z, tau);
    pel_vec_combine(z, 1 - kept, x, kept, z); /* r = x + rho^(1 + zeta) (z - x) */
    pel_run_release(p->run, mark);

    /* Noise that goes through the solve is damped in every measured mode (the paper's Proposition 2). */
    if (imex->direct)
        pel_vec_add_noise(z, fresh);
    pel_pull(&p->solver, z, z, omega, pel_imex_softening(next, imex->tau_c));
    if (!imex->direct)
        pel_vec_add_noise(z, fresh);
}

/* Crank-Nicolson in the likelihood, which keeps its Gaussian law at any step size:
 *     r = z + (eta / 2) (D(z, tau) - z) / tau^2 + sqrt(eta / 2) xi,    z <- 2 pull(r, eta / 2, s) - z */
void pel_imex_correct(pel_vec z, pel_posterior *p, const pel_imex *imex, double tau, double eta)
{
    const double drift = eta / 2 / (tau * tau);
    const pel_mark mark = pel_run_mark(p->run);
    const pel_vec r = pel_vec_like(z);
    pel_denoise(p, r, z, tau);
    pel_vec_combine(r, drift, r, 1 - drift, z);
    pel_vec_add_noise(r, sqrt(eta / 2));
    pel_pull(&p->solver, r, r, eta / 2, pel_imex_softening(tau, imex->tau_c));
    pel_vec_combine(z, 2, r, -1, z);
    pel_run_release(p->run, mark);
}

void pel_imex_descend(pel_vec x, pel_vec z, pel_posterior *p, const pel_imex *imex)
{
    if (!pel_run_ok(p->run))
        return;
    p->planned_calls += imex->count;
    for (size_t k = 1; k < imex->count; k++)
        p->planned_calls += imex->levels[k].correctors;

    for (size_t k = 1; k < imex->count; k++) {
        const pel_imex_level *level = &imex->levels[k];
        pel_imex_predict(z, p, imex, level[-1].tau, level->tau);
        for (size_t j = 0; j < level->correctors; j++)
            pel_imex_correct(z, p, imex, level->tau, level->eta);
    }
    pel_denoise(p, x, z, imex->levels[imex->count - 1].tau);
}

pel_imex pel_imex_plan(pel_posterior *p, const pel_sampling *settings)
{
    const bool box = p->tuning->holes && p->solver.sigma == 0;
    const long calls = settings->calls ? settings->calls : 100;
    const long correctors = settings->correctors >= 0 ? settings->correctors : box ? 0 : calls / 5;
    const double eta = pel_or(settings->eta, 3e-4);
    pel_imex imex = {.zeta = pel_or(settings->zeta, box ? 256 : 0.1),
                     .tau_c = pel_or(settings->tau_c, box ? 24 : 6),
                     .direct = settings->direct};
    if (calls - correctors < 2) {
        pel_run_blame(p->run, "calls", PEL_ERR_ARGUMENT,
                      "the paper's sampler needs at least 2 calls more than correctors, not %ld and %ld",
                      calls, correctors);
        return imex;
    }
    imex.count = (size_t)(calls - correctors);
    imex.levels = pel_imex_levels(p->run, imex.count, fmin(TAU_FIRST, p->prior->tau_max),
                                  fmax(TAU_LAST, p->prior->tau_min));
    if (imex.levels && !pel_imex_allocate(&imex, (size_t)correctors, eta, p->solver.sigma))
        pel_run_blame(p->run, "eta", PEL_ERR_ARGUMENT,
                      "eta = %g is too large: no level is stable under such steps", eta);
    return imex;
}

void pel_imex_sample(pel_vec x, pel_posterior *p, const pel_sampling *settings)
{
    const pel_mark mark = pel_run_mark(p->run);
    const pel_imex imex = pel_imex_plan(p, settings);
    const pel_vec z = pel_vec_like(x);
    if (imex.levels) {
        pel_vec_noise(z, hypot(1, imex.levels[0].tau));
        pel_imex_descend(x, z, p, &imex);
    }
    pel_run_release(p->run, mark);
}
