#include "samplers/baseline.h"

#include "models/noise_table.h"

pel_times pel_ddpm_times(const pel_prior *prior)
{
    pel_times times;
    double kept = 1;
    for (size_t t = 0; t < PEL_TIMES; t++) {
        kept *= 1 - pel_beta(PEL_BETAS_LINEAR, (int)t, PEL_TIMES, 1e-4, 0.02);
        times.tau[t] = sqrt((1 - kept) / kept);
    }
    const double first = times.tau[0], last = times.tau[PEL_TIMES - 1];
    const double low = fmin(fmax(first, prior->tau_min), prior->tau_max), high = fmin(last, prior->tau_max);
    for (size_t t = 0; t < PEL_TIMES; t++)
        times.tau[t] = low * pow(times.tau[t] / first, log(high / low) / log(last / first));
    return times;
}

size_t pel_even_time(size_t k, size_t count)
{
    return (PEL_TIMES - 1) * (count - 1 - k) / (count - 1);
}

size_t pel_strided_time(size_t k, size_t count)
{
    return PEL_TIMES * (count - 1 - k) / count;
}

void pel_misfit_gradient(pel_posterior *p, pel_vec gradient, pel_vec x, bool unit)
{
    const pel_mark mark = pel_run_mark(p->run);
    const pel_vec residual = pel_vec_like(p->solver.y);
    pel_linop_forward(p->solver.a, residual, x);
    pel_vec_combine(residual, 1, residual, -1, p->solver.y);
    for (size_t i = 0; unit && i < residual.shape.n; i++) {
        const pel_vec r = pel_vec_item(residual, i);
        pel_vec_scale(r, 1 / fmax(pel_vec_norm(r), 1e-20), r);
    }
    pel_linop_adjoint(p->solver.a, gradient, residual);
    pel_run_release(p->run, mark);
}

pel_adam pel_adam_begin(pel_vec parameters, double rate, double b2)
{
    const pel_adam adam = {parameters, pel_vec_like(parameters), pel_vec_like(parameters), rate, b2, 0};
    pel_vec_fill(adam.mean, 0);
    pel_vec_fill(adam.squares, 0);
    return adam;
}

void pel_adam_step(pel_adam *adam, pel_vec gradient)
{
    const double b1 = 0.9, b2 = adam->b2, n = ++adam->steps;
    pel_vec_combine(adam->mean, b1, adam->mean, 1 - b1, gradient);
    PEL_MAP(adam->squares, ADAM_SQUARES, .b = gradient, .p = b2, .q = 1 - b2);
    PEL_MAP(adam->parameters, ADAM_STEP, .b = adam->mean, .c = adam->squares,
            .p = adam->rate / (1 - pow(b1, n)), .q = 1 / (1 - pow(b2, n)));
}
