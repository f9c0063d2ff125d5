#include "samplers/ideal.h"

/* Each step is exact for a denoiser that stays as it was at the step's start. */
void pel_ideal_descend(pel_vec z, pel_posterior *p, const pel_imex *imex)
{
    const pel_mark mark = pel_run_mark(p->run);
    const pel_vec x = pel_vec_like(z);
    p->planned_calls += imex->count - 1;
    for (size_t k = 1; k < imex->count && pel_run_ok(p->run); k++) {
        const double tau = imex->levels[k - 1].tau, next = imex->levels[k].tau;
        const double kept = pow(next / tau, 1 + imex->zeta);
        pel_denoise(p, x, z, tau);
        pel_vec_combine(z, kept, z, 1 - kept, x);
        pel_vec_add_noise(z, next * sqrt(1 - pow(next / tau, 2 * imex->zeta)));
    }
    pel_run_release(p->run, mark);
}
