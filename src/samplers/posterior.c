#include "samplers/posterior.h"

void pel_denoise_keeping(pel_posterior *p, pel_vec x, pel_vec z, double tau, unsigned keep)
{
    if (!pel_run_poll(p->run))
        return;
    p->prior->ops->denoise(p->prior, x, z, tau, keep);
    p->calls++;
    if (p->observe && pel_run_ok(p->run))
        p->observe(p, x);
}

void pel_denoise(pel_posterior *p, pel_vec x, pel_vec z, double tau)
{
    pel_denoise_keeping(p, x, z, tau, PEL_KEEP_NOTHING);
}
