/* With V = variance + tau^2 and k = variance / V, component j says z ~ N(mean_j, V I) and, given z,
 * x ~ N(k z + (1 - k) mean_j, k tau^2 I). The denoiser weights these by how well each explains z. */
#include "priors/mixture.h"

#include "base/memory.h"

typedef struct mixture {
    pel_prior base;
    pel_vec means;
    double variance;
    pel_solver *solver; /* NULL for the prior itself. */
} mixture;

/* What a run keeps of its last call. */
typedef struct last_call {
    double tau;
    size_t capacity;
    double shares[]; /* Components x images. */
} last_call;

static last_call *kept(const mixture *m, pel_vec batch)
{
    const size_t count = m->means.shape.n * batch.shape.n;
    void **slot = pel_run_slot(batch.run, m, pel_free);
    last_call *last = slot ? *slot : NULL;
    if (!slot || (last && last->capacity >= count))
        return last;
    pel_free(last);
    *slot = last = pel_alloc_zeroed(1, sizeof *last + count * sizeof(double));
    if (last)
        last->capacity = count;
    else
        pel_run_fail(batch.run, PEL_ERR_MEMORY, "out of memory for a mixture's weights");
    return last;
}

/* sums[i] += scale <a_i, b_i> for each image i. */
static void add_products(double *sums, double scale, pel_vec a, pel_vec b)
{
    const pel_vec product = pel_vec_like(a);
    pel_vec_multiply(product, a, b);
    const pel_vec host = pel_vec_on_host(product);
    const size_t size = pel_vec_size(a) / a.shape.n;
    for (size_t i = 0; i < pel_vec_size(a) && pel_run_ok(a.run); i++)
        sums[i / size] += scale * host.data[i];
}

/* out_i += scale sum_j weights[j][i] mean_j for each image i. */
static void add_means(pel_vec out, double scale, const mixture *m, const double *weights)
{
    const size_t size = pel_vec_size(out) / out.shape.n;
    const pel_vec spread = pel_vec_host(out.run, out.shape), term = pel_vec_like(out);
    for (size_t j = 0; j < m->means.shape.n && pel_run_ok(out.run); j++) {
        for (size_t i = 0; i < pel_vec_size(out); i++)
            spread.data[i] = (float)weights[j * out.shape.n + i / size];
        pel_vec_copy(term, spread);
        pel_vec_multiply(term, term, pel_vec_item(m->means, j));
        pel_vec_combine(out, 1, out, scale, term);
    }
}

/* Adds ln p(y | x ~ N(centre, c I)), up to a constant: minus half the solve's least objective. */
static void add_log_evidence(double *logs, pel_solver *solver, pel_vec centre, double c)
{
    const pel_vec best = pel_vec_like(centre), residual = pel_vec_like(solver->y);
    pel_solve(solver, best, centre, c);
    pel_linop_forward(solver->a, residual, best);
    pel_vec_combine(residual, 1, residual, -1, solver->y);
    add_products(logs, -0.5 / (solver->sigma * solver->sigma), residual, residual);
    pel_vec_combine(best, 1, best, -1, centre);
    add_products(logs, -0.5 / c, best, best);
}

static void softmax(double *values, size_t count, size_t step)
{
    double top = -INFINITY, total = 0;
    for (size_t j = 0; j < count; j++)
        top = fmax(top, values[j * step]);
    for (size_t j = 0; j < count; j++)
        total += values[j * step] = exp(values[j * step] - top);
    for (size_t j = 0; j < count; j++)
        values[j * step] /= total;
}

static void find_shares(double *shares, const mixture *m, pel_vec scratch, pel_vec z, double tau)
{
    const size_t images = z.shape.n, components = m->means.shape.n;
    const double v = m->variance + tau * tau, k = m->variance / v;
    memset(shares, 0, components * images * sizeof *shares);
    for (size_t j = 0; j < components && components > 1; j++) {
        const pel_mark mark = pel_run_mark(scratch.run);
        const pel_vec mean = pel_vec_item(m->means, j);
        /* |z|^2 - |z - mean|^2 = (2 z - mean) . mean, which does not cancel at large z. */
        pel_vec_combine(scratch, 2, z, -1, mean);
        add_products(shares + j * images, 0.5 / v, scratch, mean);
        if (m->solver) {
            pel_vec_combine(scratch, k, z, 1 - k, mean);
            add_log_evidence(shares + j * images, m->solver, scratch, k * tau * tau);
        }
        pel_run_release(scratch.run, mark);
    }
    for (size_t i = 0; i < images; i++)
        softmax(shares + i, components, images);
}

/* The solve is affine and the same for every component, so it can come after the weighting. */
static void mixture_denoise(const pel_prior *prior, pel_vec x, pel_vec z, double tau,
                            __attribute__((unused)) pel_request request)
{
    const mixture *m = (const mixture *)prior;
    const double k = m->variance / (m->variance + tau * tau);
    last_call *last = kept(m, x);
    if (!last)
        return;
    const pel_mark mark = pel_run_mark(x.run);
    last->tau = tau;
    find_shares(last->shares, m, x, z, tau);
    pel_vec_scale(x, k, z);
    add_means(x, 1 - k, m, last->shares);
    if (m->solver)
        pel_solve(m->solver, x, x, k * tau * tau);
    pel_run_release(x.run, mark);
}

/* dD/dz = k I + (1 - k) / V times the covariance of the means under their shares. */
static void mixture_gradient(const pel_prior *prior, pel_vec out, pel_vec w)
{
    const mixture *m = (const mixture *)prior;
    const size_t images = w.shape.n, components = m->means.shape.n;
    const pel_mark mark = pel_run_mark(out.run);
    const last_call *last = kept(m, out);
    double *along = pel_run_alloc(out.run, components * images, sizeof *along);
    if (!last || !along)
        return;
    for (size_t j = 0; j < components; j++)
        add_products(along + j * images, 1, w, pel_vec_item(m->means, j));
    for (size_t i = 0; i < images; i++) {
        double mean = 0;
        for (size_t at = i; at < components * images; at += images)
            mean += last->shares[at] * along[at];
        for (size_t at = i; at < components * images; at += images)
            along[at] = last->shares[at] * (along[at] - mean);
    }
    const double v = m->variance + last->tau * last->tau, k = m->variance / v;
    pel_vec_scale(out, k, w);
    add_means(out, (1 - k) / v, m, along);
    pel_run_release(out.run, mark);
}

const pel_prior *pel_mixture_posterior(pel_vec means, double variance, pel_solver *solver)
{
    static const pel_prior_ops prior_ops = {.denoise = mixture_denoise, .gradient = mixture_gradient};
    static const pel_prior_ops posterior_ops = {.denoise = mixture_denoise};
    mixture *m = pel_run_alloc(means.run, 1, sizeof *m);
    if (!m)
        return NULL;
    const pel_prior base = {
        .ops = solver ? &posterior_ops : &prior_ops, .backend = means.backend, .tau_max = INFINITY};
    *m = (mixture){base, means, variance, solver};
    return &m->base;
}

const pel_prior *pel_mixture_prior(pel_vec means, double variance)
{
    return pel_mixture_posterior(means, variance, NULL);
}
