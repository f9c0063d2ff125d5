/* Finding points, in rounds as DAOPHOT does (Stetson 1987): peaks in what the model leaves are added to it,
 * all are fitted again, and those that turn out to be something else are dropped. */
#include "base/filter.h"
#include "base/quantile.h"
#include "estimate/points/field.h"

#include <stdlib.h>

enum { ROUNDS = 5, FIRST_STEPS = 4, SAMPLES = 1 << 14, DIRECTIONS = 4, RING = 16 };

/* The rounds end once one adds less than a point for every so many. */
enum { SETTLED = 50 };

/* A peak is round if it falls, in its flattest direction, by this share of what it does in the steepest. */
static const float LEAST_ROUNDNESS = 0.4F;

/* It is alone if nothing on a ring around it reaches this share of its height. A bump on a filament is not.
 */
static const float MOST_COMPANY = 0.45F;

/* Where this share of the peaks are round and alone, the others are taken for blends of such points. */
static const double STARRY_SHARE = 0.5;

/* The most that a point's fit may leave, in a field of stars and elsewhere. */
static const double STARRY_MISFIT = 2, USUAL_MISFIT = 0.1;

/* A noise level is not believed to be overstated by more than this. */
static const double LEAST_CLUTTER = 0.5;

typedef struct search {
    pel_field *field;
    pel_vec matched;  /* What the model leaves, correlated with the kernel. */
    pel_vec score;    /* How far that stands above its surroundings, in standard deviations of the noise. */
    double threshold; /* What chance reaches nowhere in the frame. */

    ptrdiff_t steps[DIRECTIONS], ring[RING]; /* As offsets in a plane. */
    float falls[DIRECTIONS];                 /* Of `matched`, over those steps, for a flux of 1. */
    float gain;                              /* The standard deviation of the score, for noise of 1. */
} search;

static float fall_of(const float *peak, ptrdiff_t step)
{
    return peak[0] - (peak[step] + peak[-step]) / 2;
}

static void subtract_surroundings(pel_vec out, const search *s)
{
    pel_vec_box_mean(out, s->matched, s->field->radius);
    pel_vec_combine(out, 1, s->matched, -1, out);
}

/* Measures the filters on a point in the middle. */
static void prepare(search *s)
{
    const pel_field *f = s->field;
    const ptrdiff_t w = (ptrdiff_t)f->values.shape.w, straight = lround(fmax(2 * f->width, 1)),
                    slanted = lround(fmax(M_SQRT2 * f->width, 1));
    memcpy(s->steps, (const ptrdiff_t[]){straight, straight * w, slanted * (w + 1), slanted * (w - 1)},
           sizeof s->steps);
    for (size_t k = 0; k < RING; k++) {
        const double angle = 2 * M_PI * (double)k / RING,
                     radius = fmin(3.5 * f->width + 0.5, PEL_MOST_RADIUS);
        s->ring[k] = lround(radius * sin(angle)) * w + lround(radius * cos(angle));
    }
    const size_t middle = f->values.shape.h / 2 * (size_t)w + (size_t)w / 2;
    pel_vec_fill(s->score, 0);
    if (!pel_run_ok(f->values.run))
        return;
    s->score.data[middle] = 1;
    pel_linop_forward(f->blur, s->matched, s->score);
    subtract_surroundings(s->score, s);
    s->gain = (float)pel_vec_norm(s->score);
    pel_vec_copy(s->score, s->matched);
    pel_linop_adjoint(f->blur, s->matched, s->score);
    for (size_t k = 0; k < DIRECTIONS; k++)
        s->falls[k] = fall_of(s->matched.data + middle, s->steps[k]);
}

/* The score's robust standard deviation takes in correlated noise and faint texture. But in a crowded field
 * it is that of the stars themselves, and there the depth of its troughs shows what chance can do. */
static void set_level(search *s)
{
    const double rare = 5e-4, rare_deviations = 3.29; /* A Gaussian lies so far below its mean that often. */
    pel_field *f = s->field;
    float *scores = pel_run_alloc(f->values.run, SAMPLES, sizeof(float));
    const size_t total = pel_vec_size(s->score), step = (total / SAMPLES + 1) | 1;
    size_t count = 0;
    for (size_t i = 0; i < total && scores; i += step)
        if (f->trust.data[i] > 0)
            scores[count++] = s->score.data[i];
    f->clutter = f->crowding = 1;
    if (count == 0)
        return;
    const double by_troughs = -pel_quantile(scores, count, rare) / rare_deviations;
    const double by_middle = (pel_quantile(scores, count, 0.75) - pel_quantile(scores, count, 0.25)) / 1.349;
    for (size_t i = 0; i < count; i++)
        scores[i] = fabsf(scores[i]);
    const double by_gaps =
        pel_quantile(scores, count, 0.2) / 0.2533; /* Bright points sway most of the frame. */
    f->crowding = by_middle;
    f->clutter = fmax(fmin(fmin(by_middle, by_gaps), f->starry ? by_troughs : INFINITY), LEAST_CLUTTER);
}

static void score_residual(search *s)
{
    pel_field *f = s->field;
    const pel_mark mark = pel_run_mark(f->values.run);
    const pel_vec level = pel_vec_like(f->values);
    pel_vec_combine(level, 1, f->values, -1, f->model);
    for (size_t i = 1; i < pel_vec_size(level) && pel_run_ok(level.run); i++)
        if (f->values.data[i] >= f->clipped_at) /* The model is right to be higher there. */
            level.data[i] = fmaxf(level.data[i], level.data[i - 1]);
    const pel_vec frame = pel_vec_shaped(level, f->frame); /* The model has no reflections in the margin. */
    pel_field_narrow(frame, level, f);
    pel_field_widen(level, frame, f, PEL_EDGE_SYMMETRIC);
    pel_linop_adjoint(f->blur, s->matched, level);
    subtract_surroundings(s->score, s);
    pel_vec_box_mean(level, level, f->radius / 2);
    for (size_t i = 0; i < pel_vec_size(level) && pel_run_ok(level.run); i++) {
        const float light = f->model.data[i], doubt = PEL_KERNEL_ERROR * light;
        s->score.data[i] /=
            s->gain * sqrtf(pel_variance_at(&f->noise, level.data[i] + light) + doubt * doubt);
    }
    set_level(s);
    pel_run_release(level.run, mark);
}

/* ---- Peaks. ---- */

static bool is_peak(const search *s, size_t at)
{
    const float *m = s->matched.data + at;
    const ptrdiff_t w = (ptrdiff_t)s->matched.shape.w, around[] = {1, w - 1, w, w + 1};
    bool peak = s->score.data[at] > s->threshold * s->field->clutter;
    for (size_t k = 0; k < PEL_COUNT(around) && peak; k++)
        peak = m[0] > m[around[k]] && m[0] >= m[-around[k]];
    return peak;
}

/* Each direction gives a flux. Returns their mean, or 0 if they differ too much. */
static float flux_if_round(const search *s, size_t at, float roundness)
{
    float least = INFINITY, most = 0, sum = 0;
    for (size_t k = 0; k < DIRECTIONS; k++) {
        const float flux = fall_of(s->matched.data + at, s->steps[k]) / s->falls[k];
        least = fminf(least, flux);
        most = fmaxf(most, flux);
        sum += flux;
    }
    return least > roundness * most && isfinite(sum) ? sum / DIRECTIONS : 0;
}

static bool is_alone(const search *s, size_t at)
{
    const float *m = s->matched.data + at;
    float ring[RING], highest = -INFINITY;
    for (size_t k = 0; k < RING; k++)
        highest = fmaxf(highest, ring[k] = m[s->ring[k]]);
    const float ground = pel_quantile(ring, RING, 0.5);
    return highest - ground < MOST_COMPANY * (m[0] - ground);
}

/* A clipped point is fitted on its wings. */
static size_t radius_at(const pel_field *f, size_t at)
{
    size_t radius = f->radius;
    for (const float *v = f->values.data + at; *v >= f->clipped_at && radius < PEL_MOST_RADIUS; v++)
        radius++;
    return radius;
}

/* Appends the round peaks, and marks those that have company by a misfit. The first round decides whether
 * the field is one of stars. */
static void add_peaks(search *s, bool first)
{
    pel_field *f = s->field;
    size_t peaks = 0, alone = 0;
    const size_t start = f->margin - 1, bottom = f->margin + f->frame.h, right = f->margin + f->frame.w;
    for (size_t y = start; y <= bottom; y++)
        for (size_t x = start; x <= right && f->count < f->capacity; x++) {
            const size_t at = y * f->values.shape.w + x;
            if (!is_peak(s, at))
                continue;
            peaks++;
            /* At the edge, a point merges with its reflection. */
            const bool edge = pel_min(pel_min(y, x) - start, pel_min(bottom - y, right - x)) <= f->radius / 2;
            const float flux = flux_if_round(s, at, edge && f->starry ? 0 : LEAST_ROUNDNESS);
            if (flux == 0)
                continue;
            const bool lone = is_alone(s, at);
            alone += lone;
            f->points[f->count++] = (pel_point){
                y, x, radius_at(f, at), {flux, 0, 0, f->usual_spread}, .misfit = lone ? 0 : INFINITY};
        }
    if (first)
        s->field->starry = alone >= PEL_FEW_POINTS && (double)alone > STARRY_SHARE * (double)peaks;
}

/* ---- Fitting. ---- */

static int brighter_first(const void *first, const void *second)
{
    const pel_point *a = first, *b = second;
    if (a->value[PEL_FLUX] != b->value[PEL_FLUX])
        return a->value[PEL_FLUX] > b->value[PEL_FLUX] ? -1 : 1;
    return a->row != b->row ? (a->row < b->row ? -1 : 1) : (a->column > b->column) - (a->column < b->column);
}

/* Anything wider is resolved, and the prior's to restore. */
static double most_spread(const pel_field *f)
{
    return fmin(f->width * f->width / 2 + 0.3, PEL_MOST_SPREAD - 1);
}

static bool is_point(const search *s, const pel_point *p)
{
    const double *v = p->value;
    return v[PEL_FLUX] > s->threshold / 2 * p->error[PEL_FLUX] &&
           p->seen_spread - 2 * sqrt(p->seen_variance) < most_spread(s->field) &&
           v[PEL_SPREAD] < most_spread(s->field) &&
           fmax(fabs(v[PEL_RIGHT]), fabs(v[PEL_DOWN])) < PEL_MOST_SHIFT &&
           (s->field->starry ? p->misfit < STARRY_MISFIT : p->misfit < USUAL_MISFIT);
}

static void fit_new(search *s, size_t old)
{
    pel_field *f = s->field;
    qsort(f->points + old, f->count - old, sizeof *f->points, brighter_first);
    const size_t count = f->count;
    f->count = old;
    for (size_t i = old; i < count && pel_run_poll(f->values.run); i++) {
        pel_point p = f->points[i];
        if (p.misfit > 0 && !s->field->starry)
            continue;
        p.misfit = 0;
        pel_fit_point(f, &p, p.radius > f->radius ? 3 * FIRST_STEPS : FIRST_STEPS);
        f->points[f->count++] = p;
    }
}

static void refit(search *s)
{
    pel_field *f = s->field;
    const size_t count = f->count;
    f->count = 0;
    for (size_t i = 0; i < count && pel_run_poll(f->values.run); i++) {
        pel_point p = f->points[i];
        pel_fit_point(f, &p, 1);
        if (is_point(s, &p))
            f->points[f->count++] = p;
        else
            pel_forget_point(f, &p);
    }
}

/* A faint point cannot show its own size, so the sizes of all are pooled. They are taken to scatter about one
 * value, and both that and the scatter are fitted by turns, with little weight for outliers (Student's t). */
static void learn_spread(pel_field *f)
{
    const double freedom = 4, least_range = 0.02 * f->width * f->width;
    double usual = f->usual_spread, variance = f->spread_range * f->spread_range;
    for (int turn = 0; turn < 20 && f->count >= PEL_FEW_POINTS; turn++) {
        double sum = 0, total = 0, excess = 0, squares = 0;
        for (const pel_point *p = f->points; p < f->points + f->count; p++) {
            const double away = p->seen_spread - usual, precision = 1 / (variance + p->seen_variance);
            const double trust = (freedom + 1) / (freedom + away * away * precision);
            sum += trust * precision * away;
            total += trust * precision;
            excess += precision * precision * (trust * away * away - p->seen_variance);
            squares += precision * precision;
        }
        usual += sum / total;
        variance = fmax(excess / squares, least_range * least_range);
    }
    f->usual_spread = usual;
    f->spread_range = sqrt(variance);
}

/* With the kernel's wings, which the fits leave out. */
static void renew_model(search *s)
{
    pel_field *f = s->field;
    pel_vec_fill(s->score, 0);
    for (size_t i = 0; i < f->count && pel_run_ok(f->values.run); i++)
        pel_point_deposit(s->score, &f->points[i]);
    pel_linop_forward(f->blur, f->model, s->score);
}

void pel_search_points(pel_field *f)
{
    pel_run *run = f->values.run;
    const pel_mark mark = pel_run_mark(run);
    search s = {f, pel_vec_like(f->values), pel_vec_like(f->values),
                .threshold = sqrt(2 * log((double)(f->frame.h * f->frame.w)))};
    prepare(&s);
    pel_vec_fill(f->model, 0);
    f->spread_range = most_spread(f);
    for (int round = 0; round < ROUNDS; round++) {
        score_residual(&s);
        if (!pel_run_ok(run))
            break;
        const size_t old = f->count;
        add_peaks(&s, round == 0);
        fit_new(&s, old);
        if (f->count == 0)
            break;
        refit(&s);
        learn_spread(f);
        renew_model(&s);
        if (round > 0 && f->count <= old + old / SETTLED)
            break;
    }
    if (f->count) {
        refit(&s);
        renew_model(&s);
    }
    pel_run_release(run, mark);
}
