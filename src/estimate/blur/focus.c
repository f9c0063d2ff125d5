/* A small network reads the spectrum of a window, ring by ring. It has learnt what a formula would need many
 * cases for: how scenes, noise, sharpening and JPEG shape it too. train/defocus.py makes it, and has the same
 * features. */
#include "estimate/blur/focus.h"

#include "base/cpu.h"
#include "base/memory.h"
#include "estimate/blur/focus_weights.h"

enum { SIDE = PEL_FOCUS_WINDOW, PAIRS = SIDE / 2 + 1, RINGS = 15, FEATURES = 2 * RINGS + 2, HIDDEN = 48 };
enum { BRIGHTNESS = 2 * RINGS, CLIPPING };

_Static_assert(PEL_COUNT(FIRST_LAYER) == (size_t)(FEATURES + 1) * HIDDEN &&
                   PEL_COUNT(LAST_LAYER) == (size_t)(HIDDEN + 1) * PEL_FOCUS_CLASSES,
               "the weights are another network's");

static const double LEAST_RADIUS = 1.5, RATIO = 1.12;
static const float LEAST_POWER = 1e-7F, CLIPPED_FROM = 0.98F;

double pel_focus_radius(double place)
{
    return LEAST_RADIUS * pow(RATIO, place - 1);
}

typedef struct reader {
    float hann[SIDE];
    unsigned char ring[SIDE * PAIRS]; /* 0: the frequency is in none. */
    float count[RINGS + 1];
} reader;

static reader new_reader(void)
{
    reader r = {0};
    for (int y = 0; y < SIDE; y++) {
        r.hann[y] = powf(sinf((float)M_PI * ((float)y + 0.5F) / SIDE), 2);
        for (int x = 0; x < PAIRS; x++) {
            const long ring = lrint(hypot(x, y < SIDE / 2 ? y : SIDE - y));
            r.ring[y * PAIRS + x] = ring <= RINGS ? (unsigned char)ring : 0;
            r.count[r.ring[y * PAIRS + x]]++;
        }
    }
    return r;
}

/* A window lies around its cell as far as the picture allows, and a pixel inside for the Laplacian. */
static size_t window_start(size_t index, size_t cell, size_t length)
{
    return pel_min(pel_max(index * cell + cell / 2, SIDE / 2 + 1) - SIDE / 2, length - SIDE - 1);
}

/* The tapered Laplacian, and the two features that are not of the spectrum. */
PEL_VECTORISED static void cut_window(float *restrict window, float *features, const reader *r,
                                      const float *corner, size_t w)
{
    float brightness[SIDE] = {0}, clipping[SIDE] = {0};
    for (size_t y = 0; y < SIDE; y++) {
        const float *row = corner + y * w, *above = row - w, *below = row + w, *before = row - 1;
        for (size_t x = 0; x < SIDE; x++) {
            const float taper = r->hann[y] * r->hann[x];
            window[y * SIDE + x] = taper * (above[x] + below[x] + before[x] + row[x + 1] - 4 * row[x]);
            brightness[x] += taper * row[x];
            clipping[x] += row[x] > CLIPPED_FROM ? taper : 0;
        }
    }
    memset(features, 0, FEATURES * sizeof *features);
    for (size_t x = 0; x < SIDE; x++) {
        features[BRIGHTNESS] += brightness[x] * 4 / (SIDE * SIDE);
        features[CLIPPING] += clipping[x] * 4 / (SIDE * SIDE);
    }
}

/* The logarithm of each ring's mean power, and the mean of its logarithm. */
PEL_VECTORISED static void describe_spectrum(float *features, const reader *r, const float *spectrum)
{
    float power[SIDE * PAIRS], logarithm[SIDE * PAIRS], sums[2][RINGS + 1] = {0};
    for (size_t i = 0; i < PEL_COUNT(power); i++)
        power[i] = (spectrum[2 * i] * spectrum[2 * i] + spectrum[2 * i + 1] * spectrum[2 * i + 1]) /
                       pel_spectrum_multiplicity(i % PAIRS, SIDE) +
                   LEAST_POWER;
    for (size_t i = 0; i < PEL_COUNT(power); i++)
        logarithm[i] = pel_logf(power[i]);
    for (size_t i = 0; i < PEL_COUNT(power); i++) {
        sums[0][r->ring[i]] += power[i];
        sums[1][r->ring[i]] += logarithm[i];
    }
    for (size_t ring = 1; ring <= RINGS; ring++) {
        features[ring - 1] = logf(sums[0][ring] / r->count[ring]);
        features[RINGS + ring - 1] = sums[1][ring] / r->count[ring];
    }
}

/* out = biases + weights max(in, floor) */
PEL_VECTORISED static void apply_layer(float *restrict out, size_t outputs, const float *in, size_t inputs,
                                       const float *layer, float floor)
{
    memcpy(out, layer + inputs * outputs, outputs * sizeof *out);
    for (size_t i = 0; i < inputs; i++)
        for (size_t j = 0; j < outputs; j++)
            out[j] += layer[i * outputs + j] * (in[i] > floor ? in[i] : floor);
}

static void classify(float *costs, size_t stride, const float *features)
{
    float first[HIDDEN], second[HIDDEN], likelihoods[PEL_FOCUS_CLASSES], best = -INFINITY;
    apply_layer(first, HIDDEN, features, FEATURES, FIRST_LAYER, -INFINITY);
    apply_layer(second, HIDDEN, first, HIDDEN, MIDDLE_LAYER, 0);
    apply_layer(likelihoods, PEL_FOCUS_CLASSES, second, HIDDEN, LAST_LAYER, 0);
    for (size_t k = 0; k < PEL_FOCUS_CLASSES; k++)
        best = fmaxf(best, likelihoods[k]);
    for (size_t k = 0; k < PEL_FOCUS_CLASSES; k++)
        costs[k * stride] = best - likelihoods[k];
}

pel_vec pel_read_focus(pel_vec grey, size_t cell)
{
    const size_t h = grey.shape.h, w = grey.shape.w, rows = pel_ceil_div(h, cell),
                 columns = pel_ceil_div(w, cell);
    const pel_vec costs = pel_vec_shaped(grey, (pel_shape){1, PEL_FOCUS_CLASSES, rows, columns});
    const pel_mark mark = pel_run_mark(grey.run);
    const pel_vec windows = pel_vec_shaped(grey, (pel_shape){1, columns, SIDE, SIDE});
    const pel_vec spectra = pel_vec_shaped(grey, pel_spectrum_shape(windows.shape));
    float *features = pel_run_alloc(grey.run, columns * FEATURES, sizeof *features);
    const reader r = new_reader();
    for (size_t y = 0; y < rows && pel_run_poll(grey.run); y++) {
        for (size_t x = 0; x < columns; x++)
            cut_window(pel_vec_plane(windows, x).data, features + x * FEATURES, &r,
                       grey.data + window_start(y, cell, h) * w + window_start(x, cell, w), w);
        pel_vec_fft(spectra, windows);
        for (size_t x = 0; x < columns && pel_run_ok(grey.run); x++) {
            describe_spectrum(features + x * FEATURES, &r, pel_vec_plane(spectra, x).data);
            classify(costs.data + y * columns + x, rows * columns, features + x * FEATURES);
        }
    }
    pel_run_release(grey.run, mark);
    return costs;
}
