#include "samplers/posterior.h"

#include "priors/adapters/mirror.h"

static bool adapts(const pel_prior *prior, const pel_plan *plan, bool fast)
{
    return fast && prior->knows_photographs && plan->kind != PEL_LIKELIHOOD_CUSTOM;
}

pel_exposure pel_posterior_exposure(const pel_prior *prior, const pel_plan *plan, bool fast)
{
    return adapts(prior, plan, fast) ? pel_exposure_for(plan->y, plan->known, plan->sigma, prior->tau_min)
                                     : (pel_exposure){0, 1};
}

pel_posterior pel_exposed_posterior(pel_run *run, const pel_prior *prior, const pel_plan *plan, bool fast,
                                    pel_exposure e)
{
    const bool mirrored = fast && plan->kernel.data && plan->boundary == PEL_BOUNDARY_MIRROR;
    pel_plan posed = *plan;
    posed.boundary = mirrored ? PEL_BOUNDARY_UNKNOWN : plan->boundary;
    run->backend = prior->backend;
    pel_likelihood *l = pel_likelihood_of(run, &posed);
    if (l && mirrored)
        prior = pel_mirrored_prior(run, prior, l->frame, plan->kernel.shape);
    if (!l || !prior)
        return (pel_posterior){.run = run};

    pel_posterior p = {run, prior, pel_likelihood_solver(l, fast), pel_tuning_for(plan), l};
    if (adapts(prior, plan, fast)) {
        p.prior = pel_exposed_prior(run, prior, e);
        p.log_contrast = log(e.contrast);
        p.hint = pel_noise_hint(&plan->noise, e.centre, e.contrast);
        p.solver.max_iterations = pel_likelihood_iterations(l, &p.solver, e.contrast);
    }
    return p;
}

pel_posterior pel_posterior_of(pel_run *run, const pel_prior *prior, const pel_plan *plan, bool fast)
{
    return pel_exposed_posterior(run, prior, plan, fast, pel_posterior_exposure(prior, plan, fast));
}

void pel_guess(pel_posterior *p, pel_vec x)
{
    p->likelihood->guess(p->likelihood, &p->solver, x);
}

void pel_denoise_with(pel_posterior *p, pel_vec x, pel_vec z, double tau, pel_request request)
{
    if (!pel_run_poll(p->run))
        return;
    p->prior->ops->denoise(p->prior, x, z, tau, request);
    p->calls++;
    if (p->likelihood && p->likelihood->linearise && p->calls < p->planned_calls && pel_run_ok(p->run))
        p->likelihood->linearise(p->likelihood, &p->solver, x);
    if (p->observe && pel_run_ok(p->run))
        p->observe(p, x);
}

void pel_denoise(pel_posterior *p, pel_vec x, pel_vec z, double tau)
{
    pel_denoise_with(p, x, z, tau, (pel_request){0});
}
