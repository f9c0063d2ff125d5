/* Every fit here is of the least absolute error, weighted by the network's confidence, so that a minority of
 * blocks, such as a texture that passes for noise, decides nothing. */
#include "estimate/noise_fit.h"

#include "base/quantile.h"

#include <string.h>

enum { ROUNDS = 8, K = PEL_KNOTS };

/* The network is surest of plain blocks, but they must not silence the others. */
static const double LEAST_ERROR = 0.08;

/* What it reads in white noise of one level stays below these 19 times in 20 (train/thresholds.py). */
static const double EVEN_WITHIN = 0.042, WHITE_WITHIN = 0.02;

/* The strength of a step of one level, which is the finest that a JPEG has. */
static const double LOSSLESS_WITHIN = 0.11;

static const double PLAINEST_SHARE = 0.05;

/* That of 250,000 photons at full scale, which is more than a pixel holds. A fainter rise with brightness is
 * the scene's own texture. */
static const double LEAST_SHOT_NOISE = 0.004;

/* A reading of every second pixel replaces the first only if it has this share of its doubt, and no more than
 * the network has about a camera's noise. Aliased detail looks like noise, but leaves it unsure. */
static const double SURER_BY = 0.8, MOST_COARSE_DOUBT = 0.4, SURE_ENOUGH = 0.2;

/* What a bend of the curve costs, as a share of all the blocks' weight. */
static const double STIFFNESS = 0.004;

typedef struct point {
    double value, level, weight;
} point;

static double weight_of(double error)
{
    return 1 / (error * error + LEAST_ERROR * LEAST_ERROR);
}

/* Iteratively reweighted least squares gives the least absolute error. */
static double reweighted(double weight, double residual)
{
    return weight / hypot(1, residual / LEAST_ERROR);
}

static double centre_of(const point *points, size_t count)
{
    double centre = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double sum = 0, total = 0;
        for (const point *p = points; p < points + count; p++) {
            const double weight = round ? reweighted(p->weight, p->level - centre) : p->weight;
            sum += weight * p->level;
            total += weight;
        }
        centre = sum / total;
    }
    return centre;
}

/* Solves a symmetric positive definite system, whose last column is its right-hand side, in place. */
static void eliminate(double a[K][K + 1])
{
    for (int k = 0; k < K; k++) {
        for (int i = 0; i < K; i++) {
            const double factor = i == k ? 0 : a[i][k] / a[k][k];
            for (int j = k; j <= K; j++)
                a[i][j] -= factor * a[k][j];
        }
    }
}

/* Adds weight (sum of stencil[i] knot[first + i] - target)^2 to the normal equations. */
static void add_term(double a[K][K + 1], int first, const double *stencil, int size, double target,
                     double weight)
{
    for (int i = 0; i < size; i++) {
        for (int j = 0; j < size; j++)
            a[first + i][first + j] += weight * stencil[i] * stencil[j];
        a[first + i][K] += weight * stencil[i] * target;
    }
}

/* Gauss-Newton steps in the logarithms of the knots. Where no block has that brightness, the curve levels
 * off. */
static void fit_curve(pel_noise_model *m, unsigned channel, const point *points, size_t count)
{
    double *curve = m->curve[channel];
    const double start = exp(centre_of(points, count));
    for (int k = 0; k < K; k++)
        curve[k] = start;
    for (int round = 0; round < ROUNDS; round++) {
        double a[K][K + 1] = {0}, total = 0;
        for (const point *p = points; p < points + count; p++) {
            const double position = pel_noise_position(m, p->value),
                         fitted = pel_noise_at(m, channel, p->value);
            const int left = (int)fmin(position, K - 2);
            const double right = (position - left) * curve[left + 1] / fitted,
                         residual = p->level - log(fitted);
            const double weight = round ? reweighted(p->weight, residual) : p->weight;
            add_term(a, left, (const double[]){1 - right, right}, 2, residual, weight);
            total += weight;
        }
        for (int k = 0; k + 1 < K; k++) {
            const double rise = log(curve[k + 1] / curve[k]);
            add_term(a, k, (const double[]){-1, 1}, 2, -rise, STIFFNESS * total / 8);
            if (k + 2 < K)
                add_term(a, k, (const double[]){1, -2, 1}, 3, rise - log(curve[k + 2] / curve[k + 1]),
                         STIFFNESS * total);
        }
        eliminate(a);
        for (int k = 0; k < K; k++)
            curve[k] *= expf(pel_clampf((float)(a[k][K] / a[k][k]), -1, 1));
    }
}

/* The share that is kept of an estimate of this size, if chance alone could give one of size `within`. */
static double believed(double size, double within)
{
    return size > within ? 1 - pow(within / size, 4) : 0;
}

/* Flattens curves that differ from one level by no more than chance, and sets the typical level. */
static void settle_curves(pel_noise_model *m, const pel_noise_reading *readings, size_t count,
                          unsigned channels)
{
    double sum = 0, squares = 0, variance = 0;
    const double n = (double)(count * channels);
    for (size_t i = 0; i < count * channels; i++) {
        const double level = log(pel_noise_at(m, i % channels, readings[i / channels].value[i % channels]));
        sum += level;
        squares += level * level;
    }
    const double mean = sum / n, kept = believed(sqrt(fmax(squares / n - mean * mean, 0)), EVEN_WITHIN);
    for (unsigned c = 3; c-- > 0;)
        for (int k = 0; k < K; k++)
            m->curve[c][k] = exp(mean + kept * (log(m->curve[c < channels ? c : 0][k]) - mean));
    for (size_t i = 0; i < count * channels; i++)
        variance += pow(pel_noise_at(m, i % channels, readings[i / channels].value[i % channels]), 2);
    m->typical = sqrt(variance / n);
}

/* The centre of one field of the readings, given as its place in the first, with the error in another. */
static double pooled(point *points, const pel_noise_reading *readings, size_t count, const float *field,
                     const float *error)
{
    const size_t stride = sizeof *readings / sizeof(float);
    for (size_t i = 0; i < count; i++)
        points[i] = (point){.level = field[i * stride], .weight = weight_of(error[i * stride])};
    return centre_of(points, count);
}

static void fit_spectrum(pel_noise_model *m, point *points, const pel_noise_reading *r, size_t count,
                         bool grey)
{
    double squares = 0;
    for (int i = 0; i < 2; i++) {
        for (int f = 0; f < PEL_FREQUENCIES; f++) {
            const int from = grey ? 0 : i;
            m->spectrum[i][f] = pooled(points, r, count, &r->spectrum[from][f], &r->spectrum_error[from]);
            squares += m->spectrum[i][f] * m->spectrum[i][f];
        }
    }
    const double kept = believed(sqrt(squares / (2 * PEL_FREQUENCIES)), WHITE_WITHIN);
    for (int i = 0; i < 2; i++)
        for (int f = 0; f < PEL_FREQUENCIES; f++)
            m->spectrum[i][f] *= kept;
}

static void fit_jpeg(pel_noise_model *m, point *points, const pel_noise_reading *r, size_t count, bool grey)
{
    if (pooled(points, r, count, &r->jpeg[0], &r->jpeg_error) < LOSSLESS_WITHIN)
        return;
    for (int i = 0; i < (grey ? 1 : 2); i++)
        m->jpeg[i] = pel_jpeg_step_of(fmax(pooled(points, r, count, &r->jpeg[i], &r->jpeg_error), 0));
    m->subsampled = !grey && pooled(points, r, count, &r->subsampled, &r->jpeg_error) > 0.5;
}

/* variance = dark_variance + slope (value - dark_value), by relative errors. The slope is only kept if the
 * line doubles the variance across the picture, and lies near nearly all the evidence. */
static void fit_line(pel_noise *noise, const point *points, size_t count, double darkest, double brightest)
{
    double floor = pow(noise->model.typical, 2), slope = 0, misses = 0, weights = 0;
    for (int round = 0; round < 2 * ROUNDS; round++) {
        double w = 0, wx = 0, wy = 0, wxx = 0, wxy = 0;
        misses = weights = 0;
        for (const point *p = points; p < points + count; p++) {
            const double x = fmax(p->value - darkest, 0), y = exp(2 * p->level), line = floor + slope * x;
            const double residual = log(y / line) / 2, weight = reweighted(p->weight, residual) / (line * y);
            w += weight, wx += weight * x, wy += weight * y, wxx += weight * x * x, wxy += weight * x * y;
            misses += p->weight * fabs(residual);
            weights += p->weight;
        }
        slope = fmax((w * wxy - wx * wy) / (w * wxx - wx * wx + 1e-300), 0);
        floor = fmax((wy - slope * wx) / w, floor / 4);
    }
    noise->dark_value = darkest;
    noise->dark_variance = floor;
    noise->slope = slope * (brightest - darkest) > fmax(floor, LEAST_SHOT_NOISE * LEAST_SHOT_NOISE) &&
                           misses < 2 * LEAST_ERROR * weights
                       ? slope
                       : 0;
}

static double doubt_of(const point *points, size_t count)
{
    double weights = 0;
    for (const point *p = points; p < points + count; p++)
        weights += p->weight;
    return sqrt(fmax((double)count / weights - LEAST_ERROR * LEAST_ERROR, 0));
}

/* A block that is clipped flat says nothing. */
static double plainest_of(const pel_noise_model *m, const pel_noise_reading *readings, size_t count,
                          size_t channel, float *ratios)
{
    size_t varied = 0;
    for (const pel_noise_reading *r = readings; r < readings + count; r++)
        if (r->deviation > 1e-5F)
            ratios[varied++] = (float)(r->deviation / pel_noise_at(m, channel, r->value[channel]));
    return varied ? pel_quantile(ratios, varied, PLAINEST_SHARE) : 1;
}

pel_noise pel_fit_noise(pel_run *run, const pel_noise_reading *readings, size_t count, size_t channels)
{
    pel_noise noise = {.dark_value = NAN};
    const size_t total = count * channels;
    point *points = pel_run_alloc(run, total, sizeof *points);
    float *values = pel_run_alloc(run, total, sizeof *values);
    if (!values)
        return noise;
    pel_noise_model *m = &noise.model;
    fit_spectrum(m, points, readings, count, channels == 1);
    fit_jpeg(m, points, readings, count, channels == 1);

    for (size_t i = 0; i < total; i++) {
        const pel_noise_reading *r = &readings[i % count];
        points[i] = (point){r->value[i / count], r->level[i / count], weight_of(r->level_error[i / count])};
        values[i] = r->value[i / count];
    }
    const double brightest = pel_quantile(values, total, 0.995);
    m->low = pel_quantile(values, total, 0.005);
    m->span = fmax(brightest - m->low, 1e-6);
    for (unsigned c = 0; c < channels; c++)
        fit_curve(m, c, points + c * count, count);
    settle_curves(m, readings, count, (unsigned)channels);
    fit_line(&noise, points, total, m->low, brightest);
    noise.plainest = plainest_of(m, readings, count, channels / 2, values);
    noise.white = pel_noise_equivalent(m);
    noise.doubt = doubt_of(points, total);
    return noise;
}

bool pel_is_worth_a_coarser_look(const pel_noise *fine)
{
    return fine->doubt > SURE_ENOUGH;
}

/* Dropping pixels doubles every frequency, and folds four of them onto one. Three of those hold little but
 * the white floor, which the finer reading shows:  P(f) = floor + 4 (coarse P(2 f) - floor). */
static void unfold_spectrum(pel_noise_model *m, const pel_noise_model *fine)
{
    enum { LAST = PEL_FREQUENCIES - 1 };
    for (int i = 0; i < 2; i++) {
        double *s = m->spectrum[i];
        const double floor =
            fmin(pow(fine->typical / m->typical * exp(fine->spectrum[i][LAST]), 2), exp(2 * s[LAST]));
        for (int f = 0; f < LAST; f++) /* At the last but one, two of the four are the same frequency. */
            s[f] = log(floor + (f + 1 < LAST ? 4 : 2) * fmax(exp(2 * s[f + 1]) - floor, 0)) / 2;
        s[LAST] = fmax(log(floor) / 2, -3);
    }
}

pel_noise pel_surer_noise(const pel_noise *fine, const pel_noise *coarse)
{
    if (!(coarse->doubt < fmin(SURER_BY * fine->doubt, MOST_COARSE_DOUBT)))
        return *fine;
    pel_noise noise = *coarse;
    unfold_spectrum(&noise.model, &fine->model);
    memcpy(noise.model.jpeg, fine->model.jpeg, sizeof noise.model.jpeg);
    noise.model.subsampled = fine->model.subsampled;
    noise.white = pel_noise_equivalent(&noise.model);
    return noise;
}
