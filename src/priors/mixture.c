#include "priors/mixture.h"

typedef struct mixture {
    pel_prior base;
    pel_vec means;
    double variance;
} mixture;

/* The mean of the components' means, each weighted by exp(-|z - mean|^2 / 2v). */
static void expected_mean(const mixture *m, pel_vec out, pel_vec z, double v)
{
    const pel_mark mark = pel_run_mark(out.run);
    const pel_vec difference = pel_vec_like(out);
    double log_total = -INFINITY;
    pel_vec_fill(out, 0);
    for (size_t j = 0; j < m->means.shape.n; j++) {
        pel_vec_combine(difference, 1, z, -1, pel_vec_item(m->means, j));
        const double log_weight = -pel_vec_dot(difference, difference) / (2 * v);
        log_total = fmax(log_total, log_weight) + log1p(exp(-fabs(log_total - log_weight)));
        const double share = exp(log_weight - log_total);
        pel_vec_combine(out, 1 - share, out, share, pel_vec_item(m->means, j));
    }
    pel_run_release(out.run, mark);
}

/* With v = variance + tau^2, D = mean + variance (z - mean) / v at the expected mean. */
static void mixture_denoise(const pel_prior *prior, pel_vec x, pel_vec z, double tau,
                            __attribute__((unused)) unsigned keep)
{
    const mixture *m = (const mixture *)prior;
    const double v = m->variance + tau * tau;
    for (size_t i = 0; i < x.shape.n; i++)
        expected_mean(m, pel_vec_item(x, i), pel_vec_item(z, i), v);
    pel_vec_combine(x, tau * tau / v, x, m->variance / v, z);
}

static const pel_prior_ops mixture_ops = {.denoise = mixture_denoise};

const pel_prior *pel_mixture_prior(pel_vec means, double variance)
{
    mixture *m = pel_run_alloc(means.run, 1, sizeof *m);
    if (!m)
        return NULL;
    *m = (mixture){{.ops = &mixture_ops, .backend = means.backend, .tau_max = INFINITY}, means, variance};
    return &m->base;
}
