/* y = 2 sqrt(optics U(x)) - 1 + noise, for counted photons (see pel_counts), by Gauss-Newton steps. */
#include "likelihood/likelihood.h"
#include "operators/operators.h"

/* Bolder steps than this leave a chequer on bright knots, where the derivative changes fastest. */
static const double LEAST_LAMBDA = 3e-3;

/* The derivative of the prediction is diag(after) optics diag(before), with before = sqrt(U) and
 * after = weights / sqrt(optics U). Where the scene is smooth the two cancel. */
typedef struct photon_state {
    pel_vec before, after;
    double flux; /* Light is multiplied by this on the way out. */
} photon_state;

static void encode(const pel_likelihood *l, pel_vec x)
{
    const pel_counts *c = &l->plan.counts;
    const double flux = ((const photon_state *)l->state)->flux;
    PEL_MAP(x, AFFINE, .a = x, .p = 1, .q = -c->zero - c->span * c->dark * (1 - flux));
    PEL_MAP(x, COUNT_TO_ROOT, .a = x, .p = 1 / (c->span * flux));
}

static void decode(const pel_likelihood *l, pel_vec x)
{
    const pel_counts *c = &l->plan.counts;
    const double flux = ((const photon_state *)l->state)->flux;
    PEL_MAP(x, ROOT_TO_COUNT, .a = x, .p = c->dark);
    PEL_MAP(x, AFFINE, .a = x, .p = c->span * flux, .q = c->zero + c->span * c->dark * (1 - flux));
}

/* predicted = optics U(x) */
static void predict(const pel_likelihood *l, pel_vec predicted, pel_vec x)
{
    const double dark = l->plan.counts.dark;
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec scene = pel_vec_like(x);
    PEL_MAP(scene, ROOT_TO_COUNT, .a = x, .p = dark);
    pel_linop_forward(l->optics, predicted, scene);
    PEL_MAP(predicted, CLAMP, .a = predicted, .p = dark, .q = INFINITY); /* Bicubic taps can go below. */
    pel_run_release(x.run, mark);
}

/* The measured less the predicted count, over its standard deviation, times sigma. */
static void find_residual(const pel_likelihood *l, pel_vec out, pel_vec x)
{
    predict(l, out, x);
    PEL_MAP(out, COUNT_MISFIT, .a = l->y, .b = out);
}

/* The mean of U - dark over the known values. It uses up `counts`. */
static double mean_light(const pel_likelihood *l, pel_vec counts)
{
    PEL_MAP(counts, AFFINE, .a = counts, .p = 1, .q = -l->plan.counts.dark);
    if (l->weights.data)
        pel_vec_multiply(counts, counts, l->weights);
    return pel_vec_mean(counts);
}

/* Sets the flux so that x predicts as many photons as were measured. */
static void balance(pel_likelihood *l, pel_vec x)
{
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec values = pel_vec_like(l->y);
    PEL_MAP(values, ROOT_TO_COUNT, .a = l->y, .p = -INFINITY);
    const double measured = mean_light(l, values);
    predict(l, values, x);
    const double predicted = mean_light(l, values);
    ((photon_state *)l->state)->flux = measured > 0 && predicted > 0 ? measured / predicted : 1;
    pel_run_release(x.run, mark);
}

/* y' = (the derivative) x + residual */
static void linearise(pel_likelihood *l, pel_solver *solver, pel_vec x)
{
    const photon_state *s = l->state;
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec at = pel_vec_like(x), residual = pel_vec_like(solver->y);
    PEL_MAP(at, CLAMP, .a = x, .p = 2 * sqrt(l->plan.counts.dark) - 1, .q = INFINITY);

    PEL_MAP(s->before, AFFINE, .a = pel_vec_item(at, 0), .p = 0.5, .q = 0.5);
    predict(l, s->after, pel_vec_item(at, 0));
    PEL_MAP(residual, COUNT_MISFIT, .a = l->y, .b = s->after);
    PEL_MAP(s->after, INVERSE_ROOT, .a = s->after);
    if (l->weights.data) {
        pel_vec_multiply(s->after, s->after, l->weights);
        pel_vec_multiply(residual, residual, l->weights);
    }
    pel_linop_forward(l->a, solver->y, at);
    pel_vec_combine(solver->y, 1, solver->y, 1, residual);
    pel_run_release(x.run, mark);
}

static size_t iterations(const pel_likelihood *l, __attribute__((unused)) double stiffness)
{
    return l->plan.counts.pointed ? 10 : 3;
}

/* The derivative starts out as the optics themselves, which is right for a flat scene. */
static void pose(pel_likelihood *l, pel_run *run)
{
    pel_pose_optics(l, run);
    photon_state *s = l->state = pel_run_alloc(run, 1, sizeof *s);
    if (!s)
        return;
    *s = (photon_state){pel_vec_new(run, l->optics->domain), pel_vec_like(l->y), .flux = 1};
    pel_vec_fill(s->before, 1);
    pel_vec_fill(s->after, 1);
    if (l->weights.data)
        pel_vec_multiply(s->after, s->after, l->weights);
    l->a = pel_rescaled(run, s->after, l->optics, s->before);
    l->one_estimate = true;
    l->least_lambda = LEAST_LAMBDA;
    l->residual = find_residual;
    l->linearise = linearise;
    l->iterations = iterations;
    l->finish = balance;
    l->decode = decode;
    l->encode = encode;
}

/* The Poisson quantile that matches a standard Gaussian w. From a mean of 10 up, the asymptotic series of
 * Giles (2016) misses it, by one count, in at most 1 draw of 2,000. Below that, the probabilities are summed.
 */
static double poisson(double mean, double w)
{
    if (mean > 10) {
        const double root = sqrt(mean), w2 = w * w;
        return fmax(floor(mean + root * w + (2 + w2) / 6 - w * (2 + w2) / (72 * root) +
                          (-16 + w2 * (7 + 3 * w2)) / (810 * mean)),
                    0);
    }
    double left = erfc(-w / M_SQRT2) / 2, chance = exp(-mean);
    int count = 0;
    while ((left -= chance) > 0 && chance > 0)
        chance *= mean / ++count;
    return count;
}

typedef struct counting {
    pel_vec image, gaussians;
    double dark, photon; /* The value without light, and one photon's step, on [-1, 1]. */
} counting;

static void count_row(void *context, size_t row, __attribute__((unused)) size_t worker)
{
    const counting *c = context;
    for (size_t i = row * c->image.shape.w; i < (row + 1) * c->image.shape.w; i++) {
        const double mean = (c->image.data[i] - c->dark) / c->photon;
        c->image.data[i] =
            (float)(c->dark + (mean > 0 ? c->photon * poisson(mean, c->gaussians.data[i]) : 0));
    }
}

void pel_draw_photons(pel_vec y, const pel_photons *p)
{
    const pel_mark mark = pel_run_mark(y.run);
    counting c = {y, pel_vec_like(y), p->offset, p->gain};
    pel_vec_noise(c.gaussians, 1);
    pel_run_parallel(y.run, pel_vec_planes(y) * y.shape.h, 256, count_row, &c);
    pel_vec_add_noise(y, p->read_noise);
    pel_run_release(y.run, mark);
}

static pel_vec simulate(const pel_plan *plan, pel_vec x)
{
    const pel_vec y = pel_model_of(pel_kind_for_light(plan))->simulate(plan, x);
    if (!isnan(plan->photons.gain))
        pel_draw_photons(y, &plan->photons);
    return y;
}

const pel_likelihood_model pel_photon_likelihood = {pose, simulate, .planes = 7};
