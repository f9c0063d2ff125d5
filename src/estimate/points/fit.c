/* Weighted least squares for one point, with all the others held still. */
#include "estimate/points/field.h"

/* After the point's own terms come the background's level and its two slopes. */
enum { TERMS = PEL_POINT_TERMS + 3 };

/* For derivatives by differences, in pixels or pixels squared. */
static const double NUDGE = 1. / 64;

/* Below 0, so that a kernel that is a little too wide still fits, and errors go both ways. */
static const double LEAST_SPREAD = -0.6;

typedef struct equations {
    double normal[TERMS][TERMS], right[TERMS];
    double squares, count; /* Of the weighted residuals. */
} equations;

static size_t corner_of(const pel_field *f, const pel_point *p)
{
    return (p->row - p->radius) * f->values.shape.w + p->column - p->radius;
}

static void add_to_model(pel_field *f, const pel_point *p, const pel_stamp *stamp, double flux)
{
    const size_t side = 2 * p->radius + 1;
    float *corner = f->model.data + corner_of(f, p);
    for (size_t y = 0; y < side; y++)
        for (size_t x = 0; x < side; x++)
            corner[y * f->model.shape.w + x] += (float)flux * stamp->at[y * side + x];
}

static void differentiate(pel_stamp slopes[PEL_POINT_TERMS], const pel_field *f, const pel_point *p)
{
    const size_t side = 2 * p->radius + 1;
    for (size_t term = PEL_RIGHT; term < PEL_POINT_TERMS; term++) {
        pel_point moved = *p;
        moved.value[term] += NUDGE;
        pel_point_stamp(&slopes[term], &moved, f->core);
        const float scale = (float)(p->value[PEL_FLUX] / NUDGE);
        for (size_t i = 0; i < side * side; i++)
            slopes[term].at[i] = scale * (slopes[term].at[i] - slopes[PEL_FLUX].at[i]);
    }
}

/* The variance is that of the predicted value: that of the measured one would favour those that fell low.
 * The model lacks this point. */
static equations equations_of(const pel_field *f, const pel_point *p, const pel_stamp *slopes, float level)
{
    enum { LANES = 8 };
    const size_t side = 2 * p->radius + 1, w = f->values.shape.w, corner = corner_of(f, p);
    equations e = {0};
    for (size_t y = 0; y < side; y++) {
        float sums[LANES][LANES] = {0};
        for (size_t x = 0; x < side; x++) {
            const size_t i = y * side + x, at = corner + y * w + x;
            const float light = f->model.data[at] + (float)p->value[PEL_FLUX] * slopes[PEL_FLUX].at[i];
            const float doubt = PEL_KERNEL_ERROR * light;
            const float weight =
                f->trust.data[at] / (pel_variance_at(&f->noise, level + light) + doubt * doubt);
            const float row[LANES] = {slopes[0].at[i],
                                      slopes[1].at[i],
                                      slopes[2].at[i],
                                      slopes[3].at[i],
                                      1,
                                      (float)x - (float)p->radius,
                                      (float)y - (float)p->radius,
                                      f->values.data[at] - light - level};
            for (size_t a = 0; a < LANES; a++)
                for (size_t b = 0; b < LANES; b++)
                    sums[a][b] += weight * row[a] * row[b];
            e.count += weight > 0;
        }
        for (size_t a = 0; a < TERMS; a++) {
            for (size_t b = 0; b < TERMS; b++)
                e.normal[a][b] += sums[a][b];
            e.right[a] += sums[a][TERMS];
        }
        e.squares += sums[TERMS][TERMS];
    }
    return e;
}

/* Adds the belief that a term lies `away` from its present value, give or take `range`. */
static void believe(equations *e, size_t term, double away, double range)
{
    e->normal[term][term] += 1 / (range * range);
    e->right[term] += away / (range * range);
}

/* In place, by Gauss-Jordan elimination, which a positive definite matrix needs no pivoting for. */
static bool invert(double m[TERMS][TERMS])
{
    for (size_t k = 0; k < TERMS; k++) {
        const double pivot = m[k][k];
        if (!(pivot > 0))
            return false;
        m[k][k] = 1;
        for (size_t j = 0; j < TERMS; j++)
            m[k][j] /= pivot;
        for (size_t i = 0; i < TERMS; i++) {
            if (i == k)
                continue;
            const double factor = m[i][k];
            m[i][k] = 0;
            for (size_t j = 0; j < TERMS; j++)
                m[i][j] -= factor * m[k][j];
        }
    }
    return true;
}

static double within(double value, double low, double high)
{
    return fmin(fmax(value, low), high);
}

/* Steps are limited to where the linearisation holds. */
static void move(pel_point *p, const double step[TERMS], double width)
{
    double *v = p->value;
    v[PEL_FLUX] = within(v[PEL_FLUX] + step[PEL_FLUX], v[PEL_FLUX] / 4, v[PEL_FLUX] * 4);
    for (size_t axis = PEL_RIGHT; axis <= PEL_DOWN; axis++)
        v[axis] =
            within(v[axis] + within(step[axis], -width / 2, width / 2), -PEL_MOST_SHIFT, PEL_MOST_SHIFT);
    v[PEL_SPREAD] = within(v[PEL_SPREAD] + within(step[PEL_SPREAD], -width * width / 2, width * width / 2),
                           fmax(LEAST_SPREAD, -width * width / 2), PEL_MOST_SPREAD);
}

/* Takes the field's belief back out of a fitted spread with this variance. Precisions add. */
static void find_seen_spread(pel_point *p, const pel_field *f, double fitted, double variance)
{
    const double believed = 1 / (f->spread_range * f->spread_range);
    p->seen_variance = 1 / fmax(1 / variance - believed, 1e-6 * believed);
    p->seen_spread = f->usual_spread + (fitted - f->usual_spread) * p->seen_variance / variance;
}

/* Returns the background's new level. A point that the data cannot fix gets an infinite misfit. */
static float take_step(const pel_field *f, pel_point *p, pel_stamp slopes[PEL_POINT_TERMS], float level)
{
    differentiate(slopes, f, p);
    equations e = equations_of(f, p, slopes, level);
    const double power = p->value[PEL_FLUX] * p->value[PEL_FLUX] * e.normal[PEL_FLUX][PEL_FLUX];
    for (size_t axis = PEL_RIGHT; axis <= PEL_DOWN; axis++)
        believe(&e, axis, -p->value[axis], PEL_MOST_SHIFT / f->clutter);
    believe(&e, PEL_SPREAD, f->usual_spread - p->value[PEL_SPREAD], f->spread_range / f->clutter);
    if (!invert(e.normal)) {
        p->misfit = INFINITY;
        return level;
    }
    double step[TERMS] = {0}, left = e.squares;
    for (size_t a = 0; a < TERMS; a++) {
        for (size_t b = 0; b < TERMS; b++)
            step[a] += e.normal[a][b] * e.right[b];
        left -= step[a] * e.right[a];
    }
    find_seen_spread(p, f, p->value[PEL_SPREAD] + step[PEL_SPREAD],
                     f->clutter * f->clutter * e.normal[PEL_SPREAD][PEL_SPREAD]);
    move(p, step, f->width);
    const double expected = e.count + 2 * sqrt(2 * e.count); /* Chi-squared, at two deviations. */
    p->misfit = (left - expected) / power;
    for (size_t term = 0; term < PEL_POINT_TERMS; term++)
        p->error[term] = f->clutter * sqrt(e.normal[term][term]);
    return level + (float)step[PEL_POINT_TERMS];
}

/* The mean of what the model leaves on the rim of the point's square. */
static float level_around(const pel_field *f, const pel_point *p)
{
    const size_t last = 2 * p->radius, w = f->values.shape.w, corner = corner_of(f, p);
    float sum = 0;
    for (size_t i = 0; i < last; i++) {
        const size_t rim[] = {i, i * w + last, last * w + i + 1, (i + 1) * w};
        for (size_t k = 0; k < PEL_COUNT(rim); k++)
            sum += f->values.data[corner + rim[k]] - f->model.data[corner + rim[k]];
    }
    return sum / (float)(4 * last);
}

void pel_forget_point(pel_field *f, const pel_point *p)
{
    pel_stamp stamp;
    pel_point_stamp(&stamp, p, f->core);
    add_to_model(f, p, &stamp, -p->value[PEL_FLUX]);
}

void pel_fit_point(pel_field *f, pel_point *p, int steps)
{
    pel_stamp slopes[PEL_POINT_TERMS];
    float level = level_around(f, p);
    pel_point_stamp(&slopes[PEL_FLUX], p, f->core);
    if (p->error[PEL_FLUX] > 0) /* It has been fitted before. */
        add_to_model(f, p, &slopes[PEL_FLUX], -p->value[PEL_FLUX]);
    for (int i = 0; i < steps && isfinite(p->misfit); i++) {
        level = take_step(f, p, slopes, level);
        pel_point_stamp(&slopes[PEL_FLUX], p, f->core);
    }
    add_to_model(f, p, &slopes[PEL_FLUX], p->value[PEL_FLUX]);
}
