/* In photons, y ~ Poisson(A x + b) with x >= 0. The even background b includes the read noise's variance,
 * which is added to y too (Snyder et al. 1993). The penalty R acts on u = 2 sqrt(x + b), where the noise
 * is 1. A step is
 *
 *     x <- x (1 + (A^T (y / (A x + b) - 1) - R'(u) / sqrt(x + b)) / (A^T (A x / (A x + b)) + bound x / (x +
 * b)))
 *
 * whose denominator is x times a diagonal bound on the Hessian (De Pierro 1995). Without b and R it is
 * Richardson-Lucy. With them it does not slow down over a high background, as that does. */
#include "samplers/smooth_lucy.h"

#include "operators/operators.h"

const pel_smoothing pel_fitted_smoothing = {{0.0036, 0.009, 0.03, 2, 0.03, 0.25}, 0.5, 0.3, 0.4, 0.004, 52};

/* The penalty starts once there is some structure for it to follow, and follows it every few iterations. */
enum { RENEWAL = 5 };
/* More photons show finer detail, which comes later. The iterations grow as this power of their number. */
static const double MORE_WITH_LIGHT = 0.12;
/* Steps are this much longer than the bound allows for. With momentum they diverge from 4/3 on. */
static const double STRIDE = 1.2;
/* The momentum is (i - 1) / (i + delay), and a voxel that moves against its gradient keeps only a share of
 * it, or bright spots would ring for long. A very bright volume, with this many times the usual iterations,
 * has time for Nesterov's own rule, which finds more detail in the end. */
typedef struct pace {
    double delay, kept;
} pace;
static const pace BRISK = {1.3, 0.88}, NESTEROV = {2, 1};
static const double PATIENT_FROM = 1.3;
/* Over a high background, u is in proportion to x, and the penalty would flatten peaks far more than it does
 * their roots. So it bends into a root from so many times the background's noise on. */
static const double ROOT_FROM = 20;
/* The most by which a value shrinks and grows in one step. */
static const double LEAST_KEPT = 0.1, MOST_GROWTH = 30;
/* A part of the margin that sends less of its light than this into the frame changes more slowly. */
static const double LEAST_COVERAGE = 1e-3;
/* In photons. A value that reached 0 could never grow again. */
static const double LEAST_LIGHT = 1e-6, LEAST_BACKGROUND = 1e-3;

typedef struct descent {
    const pel_linop *a;
    pel_vec y, known, predicted, misfit; /* In the frame. `predicted` is A x. */
    pel_vec coverage;                    /* A^T (A x / (A x + b)) */
    double background, least_background, most_background;
    double mean_light;
} descent;

static double sum_known(const descent *d, pel_vec v)
{
    return pel_vec_dot(v, d->known);
}

static descent begin(const pel_likelihood *l)
{
    const pel_counts *c = &l->plan.counts;
    const double top = c->span / l->plan.photons.gain,
                 shift = pow(l->plan.photons.read_noise / l->plan.photons.gain, 2);
    descent d = {l->optics,          pel_vec_like(l->y), l->weights,
                 pel_vec_like(l->y), pel_vec_like(l->y), pel_vec_shaped(l->y, l->optics->domain)};
    if (!d.known.data) {
        d.known = pel_vec_like(l->y);
        pel_vec_fill(d.known, 1);
    }
    d.least_background = fmax(shift, LEAST_BACKGROUND);
    d.background = d.most_background = d.least_background + top * fmax(c->background - c->dark, 0);
    PEL_MAP(d.y, ROOT_TO_COUNT, .a = l->y, .p = -INFINITY);
    PEL_MAP(d.y, AFFINE, .a = d.y, .p = top, .q = d.least_background - top * c->dark);
    d.mean_light =
        fmax(sum_known(&d, d.y) / sum_known(&d, d.known) - d.background, 1e-3 * sqrt(d.background));
    return d;
}

/* It changes slowly, and a little more light than there is keeps it a bound until it is next renewed. */
static void renew_coverage(const descent *d)
{
    const double b = d->background;
    PEL_MAP(d->misfit, LIGHT_SHARE, .b = d->predicted, .c = d->known, .p = b, .q = 0.1 * sqrt(b));
    pel_linop_adjoint(d->a, d->coverage, d->misfit);
    PEL_MAP(d->coverage, CLAMP, .a = d->coverage, .p = LEAST_COVERAGE * d->mean_light / (d->mean_light + b),
            .q = INFINITY);
}

/* The darkest part may hold haze from elsewhere, so b falls from there as far as the likelihood asks: by half
 * of Newton's step, since x moves too. It uses up the misfit. */
static void move_background(descent *d)
{
    if (d->most_background - d->least_background < LEAST_BACKGROUND)
        return;
    const double slope = sum_known(d, d->misfit), b = d->background;
    PEL_MAP(d->misfit, QUOTIENT, .a = d->known, .b = d->predicted, .p = 1, .q = b);
    const double step = 0.5 * slope / fmax(sum_known(d, d->misfit), 1e-30);
    d->background = fmin(fmax(b + fmax(step, -b / 2), d->least_background), d->most_background);
}

/* Where the light is spread over fewer voxels, each is measured better, and the likelihood is steeper. */
static pel_roughness_weights weights_for(const pel_smoothing *s, pel_vec kernel)
{
    const double sharpness = 1000 * pel_vec_dot(kernel, kernel);
    pel_roughness_weights w = s->weights;
    w.edges *= pow(sharpness, s->edges_power);
    w.curvature *= pow(sharpness, s->curvature_power);
    return w;
}

/* The penalty takes a little of the light, which is given back. */
static void finish(pel_vec x, const descent *d, const pel_likelihood *l)
{
    const pel_counts *c = &l->plan.counts;
    const double top = c->span / l->plan.photons.gain;
    pel_linop_forward(d->a, d->predicted, x);
    const double measured = sum_known(d, d->y) - d->background * sum_known(d, d->known);
    const double flux = fmin(fmax(measured / sum_known(d, d->predicted), 0.5), 2);
    PEL_MAP(x, AFFINE, .a = x, .p = flux / top, .q = c->dark + (d->background - d->least_background) / top);
    PEL_MAP(x, COUNT_TO_ROOT, .a = x, .p = 1);
}

/* A widefield cannot tell how deep a broad structure lies, and the iteration leaves such light spread through
 * all slices and past them. Where the specimen ends within the stack, the least light that explains it is
 * more likely. So there a slice fades in each step, the more so the less of its light the stack
 * receives . */
static double *find_fading(const pel_plan *plan, size_t slices, double rate)
{
    const size_t depth = pel_shape_slices(plan->kernel.shape), front = pel_blur_margin(depth),
                 frame = plan->y.shape.slices;
    double *fading = pel_run_alloc(plan->y.run, slices, sizeof *fading), best = 0;
    if (!fading || plan->boundary != PEL_BOUNDARY_UNKNOWN)
        return fading;
    for (size_t k = 0; k < depth; k++) {
        const double share = pel_vec_mean(pel_vec_plane(plan->kernel, k));
        for (size_t z = front; z < front + frame; z++)
            fading[(z + depth / 2 + slices - k) % slices] += share;
    }
    for (size_t z = 0; z < slices; z++)
        best = fmax(best, fading[z]);
    for (size_t z = 0; z < slices; z++) {
        const size_t past_middle = (z + slices - front - frame / 2) % slices;
        fading[z] = rate * plan->empty_faces[past_middle < slices / 2] * sqrt(1 - fading[z] / best);
    }
    return fading;
}

static void fade(pel_vec x, const double *fading)
{
    for (size_t z = 0; z < x.shape.slices && pel_run_ok(x.run); z++)
        if (fading[z] > 0)
            pel_vec_scale(pel_vec_plane(x, z), 1 - fading[z], pel_vec_plane(x, z));
}

size_t pel_smoothing_iterations(const pel_smoothing *s, double photons)
{
    const double light = fmin(fmax(photons, 10), 1e5) / 1000;
    return (size_t)lround((double)s->iterations * pow(light, MORE_WITH_LIGHT));
}

static pace pace_for(double times_the_usual)
{
    const double t = fmin(fmax((times_the_usual - 1) / (PATIENT_FROM - 1), 0), 1);
    return (pace){BRISK.delay + t * (NESTEROV.delay - BRISK.delay),
                  BRISK.kept + t * (NESTEROV.kept - BRISK.kept)};
}

static bool is_due(size_t iteration)
{
    return iteration % (iteration < 2 * RENEWAL ? RENEWAL : 2 * RENEWAL) == 0;
}

/* Adds the penalty's part to the gradient. */
static void penalise(pel_vec gradient, pel_vec x, double base, double noise, const pel_roughness *roughness,
                     const pel_roughness_weights *renewed)
{
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec u = pel_vec_like(x), pull = pel_vec_like(x);
    PEL_MAP(u, EVEN_ROOT, .a = x, .p = base);
    if (renewed)
        pel_roughness_renew(roughness, u, noise, *renewed);
    pel_roughness_pull(roughness, pull, u);
    PEL_MAP(gradient, OVER_ROOT, .a = gradient, .b = pull, .c = u, .p = sqrt(base));
    pel_run_release(x.run, mark);
}

void pel_smooth_lucy(pel_vec result, pel_posterior *p, const pel_smoothing *s, size_t iterations)
{
    const pel_plan *plan = &p->likelihood->plan;
    const pel_mark mark = pel_run_mark(p->run);
    descent d = begin(p->likelihood);
    pel_vec x = result, ahead = pel_vec_like(x);
    const pel_vec gradient = pel_vec_like(x);
    const pel_roughness roughness = pel_roughness_for(x);
    const pel_roughness_weights weights = weights_for(s, plan->kernel);
    const double *fading = find_fading(plan, x.shape.slices, s->fading);
    const pace rule = pace_for((double)iterations / (double)s->iterations);
    pel_vec_fill(x, d.mean_light);
    pel_vec_fill(ahead, d.mean_light);
    pel_vec_fill(gradient, 0);
    pel_vec_fill(roughness.bound, 0);
    for (size_t i = 0; i < iterations && pel_run_poll(p->run); i++) {
        /* Nesterov's momentum. `ahead` comes with the estimate before x. */
        const double momentum = fmax((double)i - 1, 0) / ((double)i + rule.delay);
        PEL_MAP(ahead, LOOK_AHEAD, .a = x, .b = ahead, .c = gradient, .s = rule.kept, .p = momentum,
                .q = LEAST_KEPT, .r = LEAST_LIGHT);
        pel_linop_forward(d.a, d.predicted, ahead);
        if (i <= 2 || is_due(i))
            renew_coverage(&d);
        PEL_MAP(d.misfit, LIGHT_MISFIT, .a = d.y, .b = d.predicted, .c = d.known, .p = d.background);
        pel_linop_adjoint(d.a, gradient, d.misfit);
        move_background(&d);
        const double dark = d.background + s->pedestal, base = fmin(dark, ROOT_FROM * sqrt(dark));
        if (i >= RENEWAL)
            penalise(gradient, ahead, base, sqrt(dark / base), &roughness, is_due(i) ? &weights : NULL);
        PEL_MAP(ahead, DAMPED_GROWTH, .a = ahead, .b = gradient, .c = d.coverage, .d = roughness.bound,
                .p = base, .q = LEAST_KEPT, .r = MOST_GROWTH, .s = STRIDE);
        fade(ahead, fading);
        const pel_vec last = x;
        x = ahead;
        ahead = last;
        if (p->observe && pel_run_ok(p->run))
            p->observe(p, (pel_vec){0});
    }
    finish(x, &d, p->likelihood);
    pel_vec_copy(result, x);
    pel_run_release(p->run, mark);
}
