/* MGPS (Moufad et al. 2025): each step fits a diagonal Gaussian to the posterior at half the next time, and
 * bridges back from a draw of it. Adam is not scale-free, so the states here are variance-preserving. Time j
 * is DDPM's j - 1, and time 0 is the clean image. */
#include "base/memory.h"
#include "samplers/baseline.h"

enum { LEVELS = 100, FFHQ_CALLS = 814, IMAGENET_CALLS = 674, MOST_LEVELS = 300, WARM_FROM = 700 };

typedef struct mgps {
    pel_posterior *p;
    pel_times times;
    double rate, noise_variance;
    pel_vec scratch;
} mgps;

/* N(mean, variance I) */
typedef struct gaussian {
    pel_vec mean;
    double variance;
} gaussian;

static double signal(const mgps *m, size_t j)
{
    return j ? pow(pel_alpha(m->times.tau[j - 1]), 2) : 1;
}

static void denoise(const mgps *m, pel_vec out, pel_vec x, size_t j, unsigned keep)
{
    pel_vec_scale(m->scratch, 1 / sqrt(signal(m, j)), x);
    pel_denoise_with(m->p, out, m->scratch, m->times.tau[j - 1], (pel_request){.keep = keep});
}

/* The law of the state at time j, between `high` at time h and `low` at time l. Its mean goes in `out`. */
static gaussian bridge(const mgps *m, pel_vec out, pel_vec high, pel_vec low, size_t h, size_t j, size_t l)
{
    const double p = signal(m, j) / signal(m, l), q = signal(m, h) / signal(m, j), whole = 1 - p * q;
    pel_vec_combine(out, sqrt(q) * (1 - p) / whole, high, sqrt(p) * (1 - q) / whole, low);
    return (gaussian){out, (1 - p) * (1 - q) / whole};
}

/* The gradient of -log(likelihood) at the state u of time j. At time 1 the state itself is measured, and the
 * prior's score is added. */
static void energy_gradient(const mgps *m, pel_vec gradient, pel_vec u, size_t j, bool clean)
{
    const double a = signal(m, j);
    denoise(m, gradient, u, j, clean ? PEL_KEEP_NOTHING : PEL_KEEP_GRADIENT);
    pel_misfit_gradient(m->p, m->scratch, clean ? u : gradient, false);
    if (clean) {
        pel_vec_combine3(gradient, 1 / m->noise_variance, m->scratch, 1 / (1 - a), u, -sqrt(a) / (1 - a),
                         gradient);
    } else if (pel_run_ok(m->p->run)) {
        m->p->prior->ops->gradient(m->p->prior, gradient, m->scratch);
        pel_vec_scale(gradient, 1 / (sqrt(a) * m->noise_variance), gradient);
    }
}

/* Fits N(mu, exp(2 l)) to exp(-energy) times `prior`, from `start`, and leaves a draw of it in start.mean. */
static void fit_and_draw(const mgps *m, gaussian start, gaussian prior, size_t j, bool clean, size_t steps)
{
    const pel_mark mark = pel_run_mark(m->p->run);
    const pel_vec u = start.mean, mu = pel_vec_clone(u), l = pel_vec_like(u);
    const pel_vec spread = pel_vec_like(u), gradient = pel_vec_like(u);
    pel_adam fit_mu = pel_adam_begin(mu, m->rate, 0.999), fit_l = pel_adam_begin(l, m->rate, 0.999);
    pel_vec_fill(l, log(start.variance) / 2);
    for (size_t i = 0;; i++) {
        pel_vec_noise(spread, 1);
        PEL_MAP(spread, TIMES_EXP, .b = l, .p = 1);
        pel_vec_combine(u, 1, mu, 1, spread);
        if (i == steps || !pel_run_ok(m->p->run))
            break;
        energy_gradient(m, gradient, u, j, clean);
        PEL_MAP(spread, LOG_SD_GRADIENT, .b = gradient, .c = l, .p = 1 / prior.variance);
        pel_vec_combine3(gradient, 1, gradient, 1 / prior.variance, mu, -1 / prior.variance, prior.mean);
        pel_adam_step(&fit_mu, gradient);
        pel_adam_step(&fit_l, spread);
    }
    pel_run_release(m->p->run, mark);
}

/* Moves x from time t to `next`, and renews the clean estimate c. */
static void step(const mgps *m, pel_vec x, pel_vec c, size_t t, size_t next, size_t steps)
{
    const pel_mark mark = pel_run_mark(m->p->run);
    const size_t k = next / 2;
    const bool warm = t >= WARM_FROM;
    const pel_vec u = pel_vec_like(x), estimate = pel_vec_like(x);
    denoise(m, estimate, x, t, PEL_KEEP_NOTHING);
    const gaussian prior = bridge(m, estimate, x, estimate, t, k, 0);
    fit_and_draw(m, bridge(m, u, x, c, t, k, warm), prior, k, false, steps);
    denoise(m, c, u, k, PEL_KEEP_NOTHING);
    if (warm) { /* A second fit, at time 1. As a function of that state, u's law is a Gaussian too. */
        const double r = signal(m, k) / signal(m, 1);
        pel_vec_scale(estimate, 1 / sqrt(r), u);
        fit_and_draw(m, bridge(m, c, u, c, k, 1, 0), (gaussian){estimate, (1 - r) / r}, 1, true, steps);
    }
    pel_vec_add_noise(x, sqrt(bridge(m, x, x, warm ? c : u, t, next, warm ? 1 : k).variance));
    pel_run_release(m->p->run, mark);
}

/* The published number of Adam steps in step k of a run of `levels`, at the same place in a run of 100. */
static size_t published_steps(size_t k, size_t levels, bool imagenet)
{
    const size_t i = (LEVELS - 1) * (levels - 1 - k) / (levels - 1);
    if (i >= LEVELS - 5)
        return 20;
    return imagenet ? (i > 10 && i % 20 == 0 ? 10 : 2) : (i > 20 && i % 10 == 0 ? 20 : 2);
}

static size_t calls_per_adam_step(size_t k, size_t levels)
{
    return pel_even_time(k, levels) >= WARM_FROM ? 2 : 1;
}

void pel_mgps(pel_vec x, pel_posterior *p, const pel_sampling *settings)
{
    const size_t calls = (size_t)settings->calls;
    const bool imagenet = calls == IMAGENET_CALLS;
    const size_t levels = imagenet ? LEVELS : pel_min(pel_max(calls * LEVELS / FFHQ_CALLS, 4), MOST_LEVELS);
    /* The method divides by sigma^2, so a noiseless problem needs a floor. */
    const mgps m = {p, pel_ddpm_times(p->prior), pel_or(settings->eta, 0.03),
                    pow(fmax(p->solver.sigma, 0.01), 2), pel_vec_like(x)};
    const pel_vec c = pel_vec_like(x);
    p->planned_calls += calls;

    /* The calls that are left for Adam are shared out in the published proportions. */
    const size_t budget = calls - 2 * (levels - 1);
    size_t total = 0, due = 0, spent = 0;
    for (size_t k = 0; k + 2 < levels; k++)
        total += calls_per_adam_step(k, levels) * published_steps(k, levels, imagenet);

    pel_vec_noise(x, 1);
    denoise(&m, c, x, PEL_TIMES - 1, PEL_KEEP_NOTHING);
    for (size_t k = 0; k + 2 < levels && pel_run_ok(p->run); k++) {
        const size_t cost = calls_per_adam_step(k, levels);
        due += cost * published_steps(k, levels, imagenet);
        const size_t steps = (budget * due / total - spent) / cost;
        spent += cost * steps;
        step(&m, x, c, pel_even_time(k, levels), pel_even_time(k + 1, levels), steps);
    }
    denoise(&m, x, x, pel_even_time(levels - 2, levels), PEL_KEEP_NOTHING);
}
