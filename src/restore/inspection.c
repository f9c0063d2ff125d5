#include "restore/inspection.h"

#include "base/filter.h"
#include "base/memory.h"
#include "restore/ghosts.h"
#include "restore/leftover.h"

enum { REGION = 48, LEAST_SIDE = 16, RETURN_RADIUS = 6 };

/* On [-1, 1]: what the prior's last call takes away, and so leaves in the residual, even without noise. */
static const double PRIOR_SMOOTHING = 0.005;

/* Noise below this is not seen in a picture, however much it was amplified. */
static const double VISIBLE_NOISE = 0.012;

/* A ghost this many times as strong as a noise counts as much. */
static const double GHOST_IN_NOISE = 2;

/* Correlated noise, JPEG, rounding and lamps leave spectra of their own, which rise this far above their
 * mean. */
static const double UNEVEN_SPECTRUM = 2.5;

/* The variance that the plan allows a residual of this value. */
static double allowed_at(const pel_posterior *p, size_t channel, double value)
{
    const pel_plan *plan = &p->likelihood->plan;
    const double local =
        plan->noise.typical > 0 ? pel_noise_at(&plan->noise, channel % 3, value) / plan->noise.typical : 1;
    const double sigma = fmax(plan->sigma, pel_noise_total(&plan->noise)) * fmax(local, 1);
    return sigma * sigma + pow(PRIOR_SMOOTHING * exp(p->log_contrast), 2);
}

typedef struct tally {
    double squares, allowed;
} tally;

typedef struct survey {
    const pel_posterior *posterior;
    pel_vec residual;
    size_t rows, columns;
    tally *regions;
} survey;

static void tally_region(void *context, size_t index, __attribute__((unused)) size_t worker)
{
    const survey *s = context;
    const pel_shape shape = s->residual.shape;
    const size_t top = index / s->columns * shape.h / s->rows,
                 bottom = (index / s->columns + 1) * shape.h / s->rows;
    const size_t left = index % s->columns * shape.w / s->columns,
                 right = (index % s->columns + 1) * shape.w / s->columns;
    for (size_t c = 0; c < shape.c; c++) {
        for (size_t y = top; y < bottom; y += 2) {
            const size_t first = (c * shape.h + y) * shape.w;
            float squares = 0, sum = 0;
            for (size_t i = first + left; i < first + right; i++) {
                squares += s->residual.data[i] * s->residual.data[i];
                sum += s->posterior->likelihood->plan.y.data[i];
            }
            const double count = (double)(right - left);
            s->regions[index].squares += squares;
            s->regions[index].allowed += count * allowed_at(s->posterior, c, sum / count);
        }
    }
}

static void look_for_erased(pel_inspection *seen, const pel_posterior *p, pel_vec residual)
{
    if (p->likelihood->damping.data) { /* What is left in the dark beside a highlight is no lost detail. */
        residual = pel_vec_clone(residual);
        pel_vec_multiply(residual, residual, p->likelihood->damping);
    }
    survey s = {p, pel_vec_on_host(residual), pel_max(residual.shape.h / REGION, 1),
                pel_max(residual.shape.w / REGION, 1)};
    const size_t count = s.rows * s.columns;
    s.regions = pel_run_alloc(p->run, count, sizeof *s.regions);
    pel_run_parallel(p->run, count, 256, tally_region, &s);
    tally all = {0};
    for (size_t i = 0; i < count && pel_run_ok(p->run); i++) {
        const double ratio = sqrt(s.regions[i].squares / s.regions[i].allowed);
        const size_t row = i / s.columns;
        if (ratio > seen->erased) {
            seen->erased = ratio;
            seen->row = ((double)row + 0.5) / (double)s.rows;
            seen->column = ((double)(i % s.columns) + 0.5) / (double)s.columns;
        }
        all = (tally){all.squares + s.regions[i].squares, all.allowed + s.regions[i].allowed};
    }
    seen->unexplained = sqrt(all.squares / all.allowed);
}

/* Only an inversion can amplify. */
static void look_for_amplified(pel_inspection *seen, const pel_restoration *r, pel_vec x)
{
    const pel_likelihood *l = r->posterior.likelihood;
    if (!l->plan.kernel.data || l->encode)
        return;
    const double given =
        hypot(pel_noise_total(&r->findings.noise.model), VISIBLE_NOISE * r->exposure.contrast);
    seen->ghosts = pel_ghost_strength(l, x, r->findings.noise.white) / (GHOST_IN_NOISE * given);
    const pel_noise left = pel_estimate_noise_quickly(pel_vec_on_host(pel_likelihood_frame(l, x)));
    seen->amplified = left.model.typical * exp(-left.doubt) / given;
}

/* In linear light the curve spreads any error of the result over the frequencies that the blur erased. */
static double leftover(const pel_posterior *p, pel_vec residual)
{
    const pel_plan *plan = &p->likelihood->plan;
    if (!plan->kernel.data || plan->light == PEL_LIGHT_LINEAR)
        return NAN;
    const bool white = !plan->inexact && plan->noise.jpeg[0] == 0 && plan->kind != PEL_LIKELIHOOD_CLIPPED &&
                       plan->sigma > VISIBLE_NOISE / 3;
    const double sigma = hypot(plan->sigma, 2 * PRIOR_SMOOTHING * exp(p->log_contrast));
    return pel_leftover_peak(plan, residual, (white ? 1 : UNEVEN_SPECTRUM) * sigma * sigma);
}

pel_inspection pel_inspect(pel_restoration *r, pel_vec x, pel_vec residual)
{
    const pel_plan *plan = &r->job.plan;
    pel_inspection seen = {plan->sigma > 0 && pel_min(residual.shape.h, residual.shape.w) >= LEAST_SIDE};
    const pel_mark mark = pel_run_mark(x.run);
    if (plan->kind == PEL_LIKELIHOOD_CUSTOM) { /* Its measurement is no picture, and has only a size. */
        const double count = (double)pel_vec_size(residual);
        seen.checked = true;
        seen.unexplained = pel_vec_norm(residual) / sqrt(count) /
                           hypot(plan->sigma * (1.15 + 3 / sqrt(count)), PRIOR_SMOOTHING);
    } else if (seen.checked) {
        look_for_erased(&seen, &r->posterior, residual);
        look_for_amplified(&seen, r, x);
        seen.leftover = leftover(&r->posterior, residual);
    }
    pel_run_release(x.run, mark);
    return seen;
}

/* x += (1 - allowed / the residual's local mean square)+ residual, as a local Wiener filter would. */
void pel_return_erased_detail(pel_restoration *r, pel_vec x, pel_vec residual)
{
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec share = pel_vec_like(pel_vec_plane(x, 0));
    const pel_noise_model *noise = &r->job.plan.noise;
    for (size_t c = 0; c < x.shape.c; c++) {
        double allowed = allowed_at(&r->posterior, c, 0);
        for (int k = 0; k < PEL_KNOTS; k++)
            allowed = fmax(allowed, pow(noise->curve[c % 3][k], 2));
        const pel_vec own = pel_vec_plane(residual, c), plane = pel_vec_plane(x, c);
        pel_vec_multiply(share, own, own);
        pel_vec_box_mean(share, share, RETURN_RADIUS);
        PEL_MAP(share, WIENER_SHARE, .a = share, .p = PEL_ERASED_FROM * allowed);
        PEL_MAP(plane, ADD_PRODUCT, .a = plane, .b = share, .c = own);
    }
    pel_run_release(x.run, mark);
}
