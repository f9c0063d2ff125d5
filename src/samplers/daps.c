/* DAPS (Zhang et al. 2025): at each level, solve the probability-flow ODE to a clean image, run Langevin
 * dynamics around it, and add noise afresh. */
#include "base/memory.h"
#include "samplers/baseline.h"

enum { FLOW_STEPS = 5 };

/* The data term is 2 |A x - y|^2 / (2 b^2) with b = 0.01, whatever the noise. */
static const double data_weight = 2e4;

/* From a at r = 0 to b at r = 1, evenly in the seventh root (Karras et al. 2022). */
static double ramp(double a, double b, double r)
{
    return pow((1 - r) * pow(a, 1. / 7) + r * pow(b, 1. / 7), 7);
}

/* Euler steps of the ODE, from level tau to level `end`. */
static void flow(pel_vec z, pel_vec x, pel_posterior *p, double tau, double end, size_t steps)
{
    for (size_t j = 0; j < steps; j++) {
        const double from = ramp(tau, end, (double)j / (double)steps);
        const double kept = ramp(tau, end, (double)(j + 1) / (double)steps) / from;
        pel_denoise(p, x, z, from);
        pel_vec_combine(z, kept, z, 1 - kept, x);
    }
}

/* x <- x - eta (weight A^T (A x - y) + (x - centre) / tau^2) + sqrt(2 eta) xi, from x = centre. */
static void langevin(pel_vec x, pel_vec gradient, pel_posterior *p, double tau, double eta)
{
    const pel_vec centre = pel_vec_clone(x);
    const double pull = eta / (tau * tau);
    for (size_t i = 0; i < PEL_DAPS_STEPS && pel_run_ok(p->run); i++) {
        pel_misfit_gradient(p, gradient, x, false);
        pel_vec_combine3(x, 1 - pull, x, pull, centre, -eta * data_weight, gradient);
        pel_vec_add_noise(x, sqrt(2 * eta));
    }
}

/* The same law in one step, where A is diagonal: in each mode the chain is a geometric series. All modes
 * first get the noise of one that A does not see, so V need not be complete. */
static void langevin_at_once(pel_vec x, pel_vec xi, pel_posterior *p, double tau, double eta)
{
    const pel_linop *a = p->solver.a;
    const pel_vec modes = pel_linop_vec(a, a->modes, x), xi_modes = pel_vec_like(modes);
    const double pull = eta / (tau * tau),
                 unseen = sqrt(2 * eta * pel_daps_series((float)(pull * (2 - pull))));
    pel_vec_noise(xi, 1);
    pel_linop_analyse(a, modes, x);
    pel_linop_analyse(a, xi_modes, xi);
    pel_vec_combine(x, 1, x, unseen, xi);
    PEL_MAP(modes, DAPS_MODE, .a = pel_solver_data(&p->solver), .b = modes, .c = a->gain, .d = xi_modes,
            .p = eta * data_weight, .q = pull, .r = 2 * eta, .s = unseen);
    pel_linop_synthesise(a, xi, modes);
    pel_vec_combine(x, 1, x, 1, xi);
}

/* The chain diverges once eta weight |A|^2 passes 2, and the published steps start right there for |A| = 1.
 * So they shrink for a stronger operator, whose norm comes from power iteration. */
static double first_step_size(pel_vec v, pel_posterior *p)
{
    const pel_vec image = pel_vec_item(v, 0), y = pel_vec_like(pel_vec_item(p->solver.y, 0));
    double gain = 1;
    pel_vec_noise(image, 1);
    for (int i = 0; i < 30 && gain > 0; i++) {
        pel_vec_scale(image, 1 / pel_vec_norm(image), image);
        pel_linop_forward(p->solver.a, y, image);
        pel_linop_adjoint(p->solver.a, image, y);
        gain = pel_vec_norm(image);
    }
    const double published = p->tuning->daps_eta;
    return gain * published * data_weight > 2.02 ? 1.8 / (gain * data_weight) : published;
}

void pel_daps(pel_vec z, pel_posterior *p, const pel_sampling *settings)
{
    const size_t calls = (size_t)settings->calls, levels = pel_ceil_div(calls, FLOW_STEPS);
    const double top = fmin(100, p->prior->tau_max), end = fmax(0.01, p->prior->tau_min),
                 low = fmax(0.1, end);
    const pel_vec scratch = pel_vec_like(z);
    const double first_eta = pel_or(settings->eta, first_step_size(scratch, p));
    p->planned_calls += calls;

    pel_vec_fill(z, 0);
    for (size_t k = 0; k < levels && pel_run_ok(p->run); k++) {
        const double tau = ramp(top, low, (double)k / (double)levels);
        const double eta = first_eta * (1 - 0.99 * (double)k / (double)(levels + 1));
        const pel_mark mark = pel_run_mark(p->run);
        pel_vec_add_noise(z, tau);
        flow(z, scratch, p, tau, end, calls * (k + 1) / levels - calls * k / levels);
        (p->solver.a->diagonal ? langevin_at_once : langevin)(z, scratch, p, tau, eta);
        pel_run_release(p->run, mark);
    }
}
