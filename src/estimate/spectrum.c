#include "estimate/spectrum.h"

#include "base/cpu.h"
#include "base/memory.h"
#include "estimate/periodogram.h"
#include "operators/operators.h"

enum { UNKNOWNS = PEL_SCENE_TERMS + 1, NOISE = PEL_SCENE_TERMS, LEAST_SIDE = 48, LANES = 16 };

static const double TAPER = 0.5, LOWEST_IN_BINS = 5, USUAL_SLOPE = -2.5;

size_t pel_tile_side(pel_shape image, size_t most)
{
    size_t side = pel_min(most, pel_min(image.h, image.w));
    while (side >= LEAST_SIDE && pel_fft_good_size(side) != side)
        side--;
    return side >= LEAST_SIDE ? side : 0;
}

/* Cycles a pixel at index i of a transform. */
static double frequency(size_t i, size_t side)
{
    return ((double)i - (2 * i > side ? (double)side : 0)) / (double)side;
}

static void scene_terms(float terms[PEL_SCENE_TERMS], double fx, double fy)
{
    const double squared = fmax(fx * fx + fy * fy, 1e-9), cosine = (fx * fx - fy * fy) / squared;
    terms[0] = 1;
    terms[1] = pel_logf((float)(squared / 0.01)) / 2;
    terms[2] = (float)cosine;                  /* cos 2 theta */
    terms[3] = (float)(2 * fx * fy / squared); /* sin 2 theta */
    terms[4] =
        (float)(2 * cosine * cosine - 1); /* cos 4 theta: the world has many uprights and horizontals. */
}

/* The colours' sum, scaled so that white noise keeps its strength. */
static pel_vec brightness_of(pel_vec image)
{
    if (image.shape.c != 3)
        return image;
    const pel_vec sum = pel_vec_like(pel_vec_plane(image, 0));
    const double weight = 1 / sqrt(3);
    pel_vec_combine3(sum, weight, pel_vec_plane(image, 0), weight, pel_vec_plane(image, 1), weight,
                     pel_vec_plane(image, 2));
    return sum;
}

/* The circular autocorrelation of a small plane on a side x side grid, with lag 0 at index 0. */
static void autocorrelate(pel_vec out, pel_vec plane)
{
    const pel_mark mark = pel_run_mark(out.run);
    const pel_vec transfer = pel_transfer_function(plane, out.shape.h, out.shape.w);
    pel_squared_magnitude(transfer, transfer);
    const pel_vec impulse = pel_vec_like(transfer), one = pel_vec_resized(out, 1, 1);
    pel_vec_fill(one, 1);
    pel_vec_window(out, one, 0, 0, PEL_EDGE_ZERO);
    pel_vec_fft(impulse, out);
    pel_vec_multiply(transfer, transfer, impulse);
    pel_vec_ifft(out, transfer);
    pel_run_release(out.run, mark);
}

static void gather(pel_observed_spectrum *observed, pel_vec power)
{
    const size_t side = observed->side;
    for (size_t y = 0; y < side; y++) {
        for (size_t x = 2 * y > side; x <= side / 2; x++) { /* The other half says the same. */
            const double fx = frequency(x, side), fy = frequency(y, side), radius = hypot(fx, fy);
            if (radius < LOWEST_IN_BINS / (double)side || radius > observed->highest)
                continue;
            float terms[PEL_SCENE_TERMS];
            scene_terms(terms, fx, fy);
            for (size_t t = 0; t < PEL_SCENE_TERMS; t++)
                observed->terms[t][observed->count] = terms[t];
            observed->place[observed->count] = y * (side + 2) + 2 * x;
            observed->power[observed->count++] = power.data[y * side + x] + 1e-12F;
        }
    }
    observed->count -= observed->count % LANES;
}

pel_observed_spectrum pel_observe_spectrum(pel_vec image, size_t side, double highest)
{
    pel_run *run = image.run;
    const size_t most = side * (side / 2 + 1);
    pel_observed_spectrum observed = {side, .highest = highest,
                                      .place = pel_run_alloc(run, most, sizeof(size_t)),
                                      .power = pel_run_alloc(run, most, sizeof(float)),
                                      .lag_window = pel_vec_host(run, (pel_shape){1, 1, side, side})};
    for (size_t t = 0; t < PEL_SCENE_TERMS; t++)
        observed.terms[t] = pel_run_alloc(run, most, sizeof(float));

    const pel_mark mark = pel_run_mark(run);
    autocorrelate(observed.lag_window, pel_tapered_window(run, side, side, TAPER));
    pel_vec_scale(observed.lag_window, 1 / (double)(side * side), observed.lag_window);
    const pel_periodogram periodogram = pel_periodogram_of(brightness_of(image), side, 6, TAPER);
    if (pel_run_ok(run))
        gather(&observed, periodogram.power);
    pel_run_release(run, mark);
    return observed;
}

/* |H|^2 as a windowed periodogram shows it, with its dips partly filled, in the first of each pair. */
static pel_vec seen_gain(const pel_observed_spectrum *observed, pel_vec kernel)
{
    const pel_vec lags = pel_vec_host(kernel.run, observed->lag_window.shape);
    const pel_vec gain = pel_vec_host(kernel.run, pel_spectrum_shape(lags.shape));
    autocorrelate(lags, pel_vec_plane(kernel, kernel.shape.c / 2));
    pel_vec_multiply(lags, lags, observed->lag_window);
    pel_vec_fft(gain, lags);
    PEL_MAP(gain, CLAMP, .a = gain, .p = 0, .q = INFINITY);
    pel_unscale_spectrum(gain, observed->side);
    return gain;
}

bool pel_erases_part_of(const pel_observed_spectrum *observed, pel_vec kernel)
{
    const pel_mark mark = pel_run_mark(kernel.run);
    const pel_vec gain = seen_gain(observed, kernel);
    size_t erased = 0;
    for (size_t i = 0; i < observed->count && pel_run_ok(kernel.run); i++)
        erased += gain.data[observed->place[i]] < 0.01F;
    pel_run_release(kernel.run, mark);
    return 20 * erased > observed->count;
}

/* Whittle's likelihood, -ln L = sum of ln P + power / P, with its score and Fisher information. */
typedef struct scoring {
    double misfit, score[UNKNOWNS], information[UNKNOWNS][UNKNOWNS];
} scoring;

PEL_VECTORISED static scoring score_at(const pel_observed_spectrum *observed, const float *gain,
                                       const double *theta)
{
    float misfit[LANES] = {0}, score[UNKNOWNS][LANES] = {0}, information[UNKNOWNS][UNKNOWNS][LANES] = {0};
    const float noise = (float)exp(theta[NOISE]);
    for (size_t first = 0; first < observed->count; first += LANES) {
        float log_scene[LANES] = {0}, slope[UNKNOWNS][LANES], excess[LANES];
        for (size_t t = 0; t < PEL_SCENE_TERMS; t++)
            for (size_t i = 0; i < LANES; i++)
                log_scene[i] += (float)theta[t] * observed->terms[t][first + i];
        for (size_t i = 0; i < LANES; i++) {
            const float model = gain[first + i] * pel_expf(log_scene[i]) + noise;
            excess[i] = observed->power[first + i] / model - 1;
            misfit[i] += pel_logf(model) + excess[i];
            slope[NOISE][i] = noise / model; /* d ln P / d theta */
        }
        for (size_t t = 0; t < PEL_SCENE_TERMS; t++)
            for (size_t i = 0; i < LANES; i++)
                slope[t][i] = (1 - slope[NOISE][i]) * observed->terms[t][first + i];
        for (size_t s = 0; s < UNKNOWNS; s++) {
            for (size_t i = 0; i < LANES; i++)
                score[s][i] += slope[s][i] * excess[i];
            for (size_t t = 0; t <= s; t++)
                for (size_t i = 0; i < LANES; i++)
                    information[s][t][i] += slope[s][i] * slope[t][i];
        }
    }
    scoring sum = {0};
    for (size_t i = 0; i < LANES; i++) {
        sum.misfit += misfit[i];
        for (size_t s = 0; s < UNKNOWNS; s++) {
            sum.score[s] += score[s][i];
            for (size_t t = 0; t <= s; t++)
                sum.information[t][s] = sum.information[s][t] += information[s][t][i];
        }
    }
    return sum;
}

/* A steep or lopsided scene could pass for a blur. These Gaussian priors, in frequencies' worth, keep it
 * natural. */
static void add_priors(scoring *s, const double *theta, double count)
{
    static const double usual[UNKNOWNS] = {0, USUAL_SLOPE}, firmness[UNKNOWNS] = {0, 0.01, 0.01, 0.01, 0.01};
    for (size_t t = 0; t < UNKNOWNS; t++) {
        const double precision = firmness[t] * count, offset = theta[t] - usual[t];
        s->misfit += precision * offset * offset / 2;
        s->score[t] -= precision * offset;
        s->information[t][t] += precision + 1;
    }
}

/* One step of Fisher scoring, by Gauss-Jordan elimination. Returns the largest change. */
static double take_step(double *theta, scoring s)
{
    for (size_t k = 0; k < UNKNOWNS; k++) {
        for (size_t i = 0; i < UNKNOWNS; i++) {
            const double factor = i == k ? 0 : s.information[i][k] / s.information[k][k];
            s.score[i] -= factor * s.score[k];
            for (size_t j = k; j < UNKNOWNS; j++)
                s.information[i][j] -= factor * s.information[k][j];
        }
    }
    double largest = 0;
    for (size_t t = 0; t < UNKNOWNS; t++)
        largest = fmax(largest, fabs(s.score[t] / s.information[t][t]));
    for (size_t t = 0; t < UNKNOWNS; t++)
        theta[t] += s.score[t] / s.information[t][t] / fmax(largest, 1);
    return largest;
}

/* The scene's level from where the kernel passes most, and the noise from the geometric mean of the highest
 * octave. */
static void start(double *theta, const pel_observed_spectrum *observed, const float *gain)
{
    double power = 0, passed = 1e-30, log_high = 0, high = 0;
    for (size_t i = 0; i < observed->count; i++) {
        power += observed->power[i];
        passed += gain[i] * pel_expf((float)USUAL_SLOPE * observed->terms[1][i]);
        high += observed->terms[1][i] > 0.4F;
        log_high += observed->terms[1][i] > 0.4F ? pel_logf(observed->power[i]) : 0;
    }
    theta[0] = log(power / passed);
    theta[1] = USUAL_SLOPE;
    theta[NOISE] = log_high / high;
}

pel_spectrum pel_fit_spectrum(const pel_observed_spectrum *observed, pel_vec kernel)
{
    enum { MAX_STEPS = 15 };
    pel_spectrum fit = {.misfit = INFINITY};
    const pel_mark mark = pel_run_mark(kernel.run);
    const pel_vec everywhere = seen_gain(observed, kernel);
    float *gain = pel_run_alloc(kernel.run, observed->count, sizeof *gain);
    if (gain) {
        for (size_t i = 0; i < observed->count; i++)
            gain[i] = everywhere.data[observed->place[i]];
        double theta[UNKNOWNS] = {0};
        start(theta, observed, gain);
        for (int step = 0; step < MAX_STEPS; step++) {
            scoring s = score_at(observed, gain, theta);
            add_priors(&s, theta, (double)observed->count);
            fit.misfit = s.misfit / (double)observed->count;
            if (take_step(theta, s) < 0.02)
                break;
        }
        memcpy(fit.scene, theta, sizeof fit.scene);
        fit.noise = exp(theta[NOISE] / 2);
    }
    pel_run_release(kernel.run, mark);
    return fit;
}

pel_vec pel_unexplained_share(const pel_observed_spectrum *observed, const pel_spectrum *fit, pel_vec kernel)
{
    const pel_vec share = seen_gain(observed, kernel);
    const float noise = (float)(fit->noise * fit->noise);
    for (size_t y = 0; y < observed->side && pel_run_ok(kernel.run); y++) {
        for (size_t x = 0; x <= observed->side / 2; x++) {
            float terms[PEL_SCENE_TERMS], log_scene = 0, *pair = share.data + y * share.shape.w + 2 * x;
            scene_terms(terms, frequency(x, observed->side), frequency(y, observed->side));
            for (size_t t = 0; t < PEL_SCENE_TERMS; t++)
                log_scene += (float)fit->scene[t] * terms[t];
            pair[0] = pair[1] = noise / (pair[0] * pel_expf(log_scene) + noise);
        }
    }
    return share;
}
