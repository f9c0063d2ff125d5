/* DDRM (Kawar et al. 2022), with eta_b = 1: each singular mode follows the data once they are less noisy than
 * the state. */
#include "samplers/baseline.h"

/* Draws z at level tau from the estimate x. On entry z holds the step's drift in the modes that A does not
 * see. All modes first take that step, and those that A sees are then put right, so V need not
 * be complete. */
static void draw_state(pel_vec z, pel_vec x, pel_posterior *p, double tau, double eta)
{
    const pel_linop *a = p->solver.a;
    const pel_mark mark = pel_run_mark(p->run);
    const pel_vec xi = pel_vec_like(z), unseen = pel_linop_vec(a, a->modes, z);
    const pel_vec seen = pel_vec_like(unseen), xi_modes = pel_vec_like(unseen);
    pel_vec_noise(xi, 1);
    pel_vec_combine(z, 1, z, eta * tau, xi);

    pel_linop_analyse(a, unseen, z);
    pel_linop_analyse(a, seen, x);
    pel_linop_analyse(a, xi_modes, xi);
    PEL_MAP(seen, DDRM_MODE, .a = pel_solver_data(&p->solver), .b = seen, .c = a->gain, .d = xi_modes,
            .p = tau, .q = p->solver.sigma, .r = eta);
    /* Only a noiseless step divides by a small gain, and so must leave out those that are rounding error. */
    PEL_MAP(seen, SELECT, .a = a->gain, .b = seen, .c = unseen, .p = p->solver.sigma > 0 ? 1e-24 : 1e-10);
    pel_vec_combine(seen, 1, seen, -1, unseen);
    pel_linop_synthesise(a, xi, seen);
    pel_vec_combine(z, 1, z, 1, xi);
    pel_run_release(p->run, mark);
}

void pel_ddrm(pel_vec x, pel_posterior *p, const pel_sampling *settings)
{
    const size_t count = (size_t)settings->calls;
    const double eta = pel_or(settings->eta, 0.85);
    if (!p->solver.a->diagonal)
        pel_run_blame(
            p->run, "method", PEL_ERR_UNSUPPORTED,
            "ddrm needs the operator's singular vectors, so it takes a blur with a periodic boundary, a "
            "scale or a mask, and only one of them");
    if (eta > 1)
        pel_run_blame(p->run, "eta", PEL_ERR_ARGUMENT, "ddrm's eta is a share, from 0 to 1, and cannot be %g",
                      eta);
    const pel_times times = pel_ddpm_times(p->prior);
    const pel_vec z = pel_vec_like(x);
    p->planned_calls += count;

    pel_vec_fill(x, 0);
    pel_vec_fill(z, 0);
    double last = INFINITY;
    for (size_t k = 0; k < count && pel_run_ok(p->run); k++) {
        const double tau = times.tau[pel_strided_time(k, count)], kept = sqrt(1 - eta * eta) * tau / last;
        pel_vec_combine(z, kept, z, 1 - kept, x);
        draw_state(z, x, p, tau, k ? eta : 1); /* The start is a step from x = 0 with all its noise fresh. */
        pel_denoise(p, x, z, tau);
        last = tau;
    }
}
