/* Filters share out the picture's gradients. With the kernel's gain G and a small e, the stop band has the
 * weight (e / (G + e))^2, and the pass band takes the frequencies beside it. Under the kernel, the local
 * power of the first is the noise's plus a known share, the leak, of the second's.
 *
 * Whole regions far above that prove that the kernel does not fit everywhere. Only then is an outline drawn,
 * by tests that are much quicker to suspect. bench/varying.py tries other values of the constants. */
#include "estimate/blur/cover.h"

#include "base/cpu.h"
#include "base/filter.h"
#include "base/memory.h"
#include "estimate/blur/canvas.h"
#include "estimate/blur/marks.h"
#include "estimate/blur/view.h"
#include "operators/operators.h"

/* e is this share of the kernel's mean gain, up to a limit. The pass band lies between two multiples of it.
 */
static const double STOP_SHARE = 0.3;
static const double HIGHEST_STOP = 0.01;
static const float PASS_FROM = 3, PASS_TO = 60;

/* The stop band reaches only a few pixels, and so draws outlines. Soft things have more at its low end, which
 * counts by 1 / (roughness + this) in a band of its own. */
static const float LOW_END = 0.02F;
typedef enum band { STOP, PASS, LOW_STOP, BANDS } band;

/* A stop band may have some times the noise's power, plus a share of the pass band's. That is some times the
 * leak, for scenes with much fine detail, or else a multiple of its root: no real kernel is exact in its
 * deepest zeros. */
typedef struct limit {
    band band;
    double in_noise, in_leaks, in_roots;
} limit;

static const double IN_NOISE = 4;
static const double IN_LEAKS = 4;
static const double IN_ROOTS = 0.6;
static const limit SHARP_EDGE = {STOP, 4, 3, 0.3}, SOFT_REGION = {LOW_STOP, 1.5, 4, 0.6};

/* An edge that stays under this limit without the noise's help is blurred. */
static const limit BLURRED_EDGE = {STOP, -1, 6, 0.9};

/* The shares of a stop band's power nearby that its filter spills past an outline. */
static const double SPILL = 0.15;
static const double LOW_SPILL = 0.03;

/* On [-1, 1]. Stripes from less than this would not be seen. */
static const double LEAST_NOISE = 0.005;

/* A camera's noise is weakest in a stop band. A proof allows for all its power, and an outline for this
 * share. */
static const double LIKELY_NOISE = 0.4;

/* In cells, which grow with the kernel: the radii of an edge, of a spill, of a gap that sharp things close,
 * and of a region. */
enum { EDGE = 2, NEARBY = 4, GAP = 8, REGION = 11 };
static const double CELL_IN_SPREADS = 0.45;

/* In regions' areas: one bright speck marks up to two, so a proof needs more; and so much of blurred edges
 * shows that a part has the blur. */
static const double LEAST_REGIONS = 2.5;
static const double LEAST_EDGES = 0.5;

/* In spans of its neighbours: how far a value may stand out. A star under a slight blur stays within it. */
static const float SPIKE_IN_SPANS = 2;

/* A lamp may lie wherever this share of the kernel falls on clipped values. Its streak has sharp edges. */
static const double LAMP_FROM = 0.6;

typedef struct trial {
    const pel_cover_question *question;
    pel_vec kernel;
    size_t cell, reach;
    pel_shape canvas;
    pel_vec filters; /* A spectrum for each band. */
    double noise[BANDS],
        leak[BANDS]; /* Each one's gain for white noise, and for the blur over the pass band's. */
} trial;

/* Planes of cells. */
typedef struct powers {
    pel_vec of[BANDS], noise;
} powers;

static pel_vec new_cells(const trial *t)
{
    const pel_vec image = t->question->image;
    return pel_vec_shaped(
        image, (pel_shape){1, 1, pel_ceil_div(image.shape.h, t->cell), pel_ceil_div(image.shape.w, t->cell)});
}

/* ---- The bands. ---- */

/* Each filter gives white gradients a power of 1. */
static void design_filters(trial *t)
{
    t->filters =
        pel_vec_shaped(t->kernel, pel_spectrum_shape((pel_shape){1, BANDS, t->canvas.h, t->canvas.w}));
    const pel_mark mark = pel_run_mark(t->kernel.run);
    const pel_vec gain = pel_transfer_function(t->kernel, t->canvas.h, t->canvas.w);
    const pel_vec roughness = pel_gradient_gain((pel_vec){NULL, t->canvas, gain.backend, gain.run});
    pel_squared_magnitude(gain, gain);
    const float e = (float)fmin(STOP_SHARE * pel_vec_dot(t->kernel, t->kernel), HIGHEST_STOP);
    const size_t size = pel_run_ok(gain.run) ? pel_vec_size(gain) : 0;
    for (size_t i = 0; i < size; i++) {
        const float g = gain.data[i], stopped = e / (g + e), passed = g / (g + PASS_FROM * e);
        t->filters.data[STOP * size + i] = stopped * stopped;
        t->filters.data[PASS * size + i] = passed * passed * PASS_TO * e / (g + PASS_TO * e);
        t->filters.data[LOW_STOP * size + i] = stopped * stopped / (roughness.data[i] + LOW_END);
    }
    for (band b = 0; b < BANDS; b++) {
        const pel_vec weights = pel_vec_plane(t->filters, b);
        pel_vec_scale(weights, 1 / pel_vec_mean(weights), weights);
        t->leak[b] = pel_vec_dot(gain, weights);
        pel_vec_multiply(weights, weights, roughness);
        t->noise[b] = pel_vec_mean(weights);
        PEL_MAP(weights, ROOT, .a = weights);
    }
    t->leak[STOP] /= t->leak[PASS];
    t->leak[LOW_STOP] /= t->leak[PASS];
    pel_run_release(gain.run, mark);
}

/* A stuck pixel or two are no region, however much power they have. So each value is held near the span from
 * the second lowest to the second highest of its neighbours. */
PEL_VECTORISED static void remove_spikes_in_row(void *context, size_t y,
                                                __attribute__((unused)) size_t worker)
{
    const pel_vec out = ((const pel_vec *)context)[0], padded = ((const pel_vec *)context)[1];
    const size_t w = padded.shape.w;
    const size_t around[] = {0, 1, 2, w, w + 2, 2 * w, 2 * w + 1, 2 * w + 2};
    float *row = out.data + y * out.shape.w;
    PEL_INDEPENDENT for (size_t x = 0; x < out.shape.w; x++)
    {
        const float *corner = padded.data + y * w + x;
        float highest = -INFINITY, high = -INFINITY, lowest = INFINITY, low = INFINITY;
#pragma GCC unroll 8
        for (size_t i = 0; i < PEL_COUNT(around); i++) {
            const float v = corner[around[i]], lesser = v < highest ? v : highest,
                        greater = v > lowest ? v : lowest;
            high = lesser > high ? lesser : high;
            highest = v > highest ? v : highest;
            low = greater < low ? greater : low;
            lowest = v < lowest ? v : lowest;
        }
        row[x] = pel_clampf(corner[w + 1], low - SPIKE_IN_SPANS * (high - low),
                            high + SPIKE_IN_SPANS * (high - low));
    }
}

/* Reflects `grey` onto the canvas, and uses it up. */
static void paint(pel_vec canvas, const trial *t, pel_vec grey)
{
    const pel_vec padded = pel_vec_resized(grey, grey.shape.h + 2, grey.shape.w + 2);
    pel_vec_window(padded, grey, -1, -1, PEL_EDGE_MIRROR);
    pel_run_parallel(canvas.run, grey.shape.h, 256, remove_spikes_in_row, (pel_vec[]){grey, padded});
    pel_vec_window(canvas, grey, -2 * (ptrdiff_t)t->reach, -2 * (ptrdiff_t)t->reach, PEL_EDGE_SYMMETRIC);
}

static void measure_bands(const powers *p, const trial *t, pel_vec canvas)
{
    const pel_vec spectrum = pel_spectrum_for(canvas), filtered = pel_vec_like(spectrum);
    pel_vec power = filtered; /* The transform leaves that free. */
    power.shape = pel_vec_plane(t->question->image, 0).shape;
    pel_vec_fft(spectrum, canvas);
    for (band b = 0; b < BANDS; b++) {
        pel_vec_multiply(filtered, spectrum, pel_vec_plane(t->filters, b));
        pel_vec_ifft(canvas, filtered);
        pel_vec_window(power, canvas, 2 * (ptrdiff_t)t->reach, 2 * (ptrdiff_t)t->reach, PEL_EDGE_ZERO);
        pel_vec_multiply(power, power, power);
        pel_take_means(p->of[b], power, t->cell);
    }
}

static bool is_white(const pel_noise_model *m)
{
    return m->jpeg[0] == 0 && m->spectrum[0][0] == 0;
}

/* The variance in the mean of the channels on [0, 1], from the brightness of each cell. Only white noise is
 * sure to be independent between the channels. */
static void model_noise(pel_vec variance, const trial *t, pel_vec stored, bool decoded)
{
    const pel_noise *noise = t->question->noise;
    const pel_noise_model *m = &noise->model;
    const double level =
        fmax(noise->white / sqrt(is_white(m) ? (double)t->question->image.shape.c : 1), LEAST_NOISE) / 2;
    enum { STEPS = 64 };
    float table[STEPS + 1];
    for (int i = 0; i <= STEPS; i++) {
        const float value = (float)i / STEPS;
        const double local = m->typical > 0 ? fmax(pel_noise_at(m, 1, 2 * value - 1) / m->typical, 1) : 1;
        const float slope = decoded ? (pel_srgb_decode(value + 0.02F) - pel_srgb_decode(value)) / 0.02F : 1;
        table[i] = (float)pow(level * local * slope, 2);
    }
    pel_take_means(variance, stored, t->cell);
    const size_t size = pel_run_ok(variance.run) ? pel_vec_size(variance) : 0;
    for (size_t i = 0; i < size; i++)
        variance.data[i] = table[(int)(STEPS * pel_clampf(variance.data[i], 0, 1) + 0.5F)];
}

static powers measure(const trial *t, bool decoded)
{
    const pel_vec image = t->question->image;
    const powers p = {{new_cells(t), new_cells(t), new_cells(t)}, new_cells(t)};
    const pel_mark mark = pel_run_mark(image.run);
    const pel_vec canvas = pel_vec_shaped(image, t->canvas);
    const pel_mark before_grey = pel_run_mark(image.run);
    const pel_vec stored = pel_grey_of(image, false);
    model_noise(p.noise, t, stored, decoded);
    paint(canvas, t, decoded ? pel_grey_of(image, true) : stored);
    pel_run_release(image.run, before_grey);
    measure_bands(&p, t, canvas);
    pel_run_release(image.run, mark);
    return p;
}

/* A new plane: by how much the band's power exceeds the limit. */
static pel_vec excess_over(limit l, const trial *t, const powers *p)
{
    const double share = fmax(l.in_leaks * t->leak[l.band], l.in_roots * sqrt(t->leak[l.band]));
    const pel_vec excess = pel_vec_like(p->noise);
    pel_vec_combine3(excess, 1, p->of[l.band], -share, p->of[PASS], -l.in_noise * t->noise[l.band], p->noise);
    return excess;
}

/* Replaces v by 1 where its mean over the radius is above the level, and by 0 elsewhere. */
static pel_vec mark_above(pel_vec v, size_t radius, double level)
{
    pel_vec_box_mean(v, v, radius);
    PEL_MAP(v, ABOVE, .a = v, .p = level);
    return v;
}

static double regions_in(pel_vec marks)
{
    return pel_vec_dot(marks, marks) / pow(2 * REGION + 1, 2);
}

/* ---- The proof. ---- */

/* Sets `lit` to 1 wherever the streak of a lamp may lie. */
static void find_streaks(pel_vec lit, pel_vec kernel)
{
    const pel_vec turned = pel_vec_like(kernel);
    for (size_t i = 0; i < pel_vec_size(kernel) && turned.data; i++)
        turned.data[i] = kernel.data[pel_vec_size(kernel) - 1 - i];
    pel_convolve(lit, lit, turned, PEL_BOUNDARY_MIRROR);
    PEL_MAP(lit, ABOVE, .a = lit, .p = LAMP_FROM);
    pel_convolve(lit, lit, kernel, PEL_BOUNDARY_MIRROR);
    PEL_MAP(lit, ABOVE, .a = lit, .p = pel_vec_dot(kernel, kernel) / 10);
}

/* A new plane: 1 near the frame, whose reflection has another kernel, and near a hole or a streak. */
static pel_vec find_doubtful(const trial *t)
{
    const pel_cover_question *q = t->question;
    const pel_vec cells = new_cells(t);
    const pel_mark mark = pel_run_mark(cells.run);
    const pel_vec doubtful = pel_clipped_of(q->image);
    if (pel_vec_norm(doubtful) > 0)
        find_streaks(doubtful, t->kernel);
    pel_invert(doubtful);
    if (q->trusted.data)
        pel_vec_multiply(doubtful, doubtful, q->trusted);
    pel_take_means(cells, doubtful, t->cell);
    PEL_MAP(cells, ABOVE, .a = cells, .p = 0.99);

    const pel_vec framed = pel_vec_resized(cells, cells.shape.h + 2, cells.shape.w + 2);
    pel_vec_window(framed, cells, -1, -1, PEL_EDGE_ZERO);
    pel_invert(framed);
    pel_widen(framed, pel_ceil_div(t->reach, t->cell));
    pel_vec_window(cells, framed, 1, 1, PEL_EDGE_ZERO);
    pel_run_release(cells.run, mark);
    return cells;
}

static pel_vec unfit_regions(const trial *t, const powers *p, pel_vec doubtful)
{
    const pel_vec excess = excess_over((limit){STOP, IN_NOISE, IN_LEAKS, IN_ROOTS}, t, p);
    if (doubtful.data)
        PEL_MAP(excess, BLEND, .a = excess, .b = doubtful, .p = 0);
    return mark_above(excess, REGION, 0);
}

/* ---- The outline. ---- */

static pel_vec sharp_edges(const trial *t, const powers *p)
{
    const pel_vec sharp = excess_over(SHARP_EDGE, t, p), around = pel_vec_like(sharp);
    pel_vec_box_mean(sharp, sharp, 1);
    pel_vec_box_mean(around, p->of[STOP], NEARBY + 1);
    pel_vec_combine(sharp, 1, sharp, -SPILL, around);
    PEL_MAP(sharp, ABOVE, .a = sharp, .p = 0);
    pel_vec_copy(around, sharp);
    pel_vec_multiply(sharp, sharp, mark_above(around, NEARBY, 1. / 7)); /* Noise makes lone ones. */
    return sharp;
}

static pel_vec blurred_edges(const trial *t, const powers *p)
{
    const pel_vec blurred = mark_above(excess_over(BLURRED_EDGE, t, p), EDGE, 0);
    pel_invert(blurred);
    return blurred;
}

/* Such as a cloud or a cheek: it has no edge, but more fine grain than the blur would leave. */
static pel_vec soft_regions(const trial *t, const powers *p, pel_vec sharp, pel_vec blurred)
{
    const pel_vec soft = excess_over(SOFT_REGION, t, p), taken = pel_vec_clone(sharp),
                  spill = pel_vec_like(soft);
    pel_widen(taken, NEARBY - 1);
    pel_vec_scale(spill, -LOW_SPILL, p->of[LOW_STOP]);
    PEL_MAP(soft, MIX, .a = soft, .b = spill, .c = taken);
    mark_above(soft, REGION, 0);
    PEL_MAP(soft, BLEND, .a = soft, .b = taken, .p = 0);
    pel_vec_copy(taken, blurred);
    pel_widen(taken, 1);
    PEL_MAP(soft, BLEND, .a = soft, .b = taken, .p = 0);
    return soft;
}

/* Clears the islands of `marks` on which `support` sums to less than `least`. */
static void keep_supported(pel_vec marks, pel_vec support, double least)
{
    const pel_mark mark = pel_run_mark(marks.run);
    const pel_vec rest = pel_vec_clone(marks);
    size_t *cells = pel_run_alloc(marks.run, pel_vec_size(marks), sizeof *cells);
    for (size_t start = 0; start < pel_vec_size(marks) && cells; start++) {
        const size_t count = rest.data[start] > 0 ? pel_take_island(cells, rest, start, 1) : 0;
        double sum = 0;
        for (size_t i = 0; i < count; i++)
            sum += support.data[cells[i]];
        for (size_t i = 0; i < count && sum < least; i++)
            marks.data[cells[i]] = 0;
    }
    pel_run_release(marks.run, mark);
}

/* What is suspect is spared if it joins a region that is proven. What is left is covered if it shows the
 * blur. */
static pel_vec draw_cover(const trial *t, const powers *p, pel_vec proven)
{
    if (!is_white(&t->question->noise->model))
        pel_vec_scale(p->noise, LIKELY_NOISE, p->noise);
    const pel_vec marks = sharp_edges(t, p), blurred = blurred_edges(t, p);
    const pel_mark mark = pel_run_mark(marks.run);
    PEL_MAP(marks, MAXIMUM, .a = marks, .b = soft_regions(t, p, marks, blurred));
    pel_run_release(marks.run, mark);
    pel_widen(marks, GAP);
    keep_supported(marks, proven, 1);
    pel_invert(marks);
    keep_supported(marks, blurred, LEAST_EDGES * pow(2 * REGION + 1, 2));
    pel_widen(marks, GAP);
    pel_vec_box_mean(marks, marks, 1);
    return marks;
}

static trial prepare(const pel_cover_question *question, pel_vec kernel)
{
    const pel_shape image = question->image.shape;
    const double spread = pel_kernel_spread(kernel);
    trial t = {question, kernel, (size_t)fmax(round(CELL_IN_SPREADS * spread), 1),
               (size_t)ceil(2 * spread) + 1};
    t.canvas =
        (pel_shape){1, 1, pel_fft_good_size(image.h + 4 * t.reach), pel_fft_good_size(image.w + 4 * t.reach)};
    design_filters(&t);
    return t;
}

/* Sets *p in the light that speaks least against the kernel. No data if nothing is proven. */
static pel_vec prove_unfit(powers *p, const trial *t)
{
    const pel_light light = t->question->light;
    *p = measure(t, light == PEL_LIGHT_LINEAR);
    if (regions_in(unfit_regions(t, p, (pel_vec){0})) < LEAST_REGIONS / 2) /* Most pictures end here. */
        return (pel_vec){0};
    const pel_vec doubtful = find_doubtful(t);
    pel_vec proven = unfit_regions(t, p, doubtful);
    if (regions_in(proven) >= LEAST_REGIONS && light == PEL_LIGHT_AUTO) {
        /* Seen in the wrong light, a blurred edge has harmonics in the stop band. */
        const powers in_light = measure(t, true);
        const pel_vec fewer = unfit_regions(t, &in_light, doubtful);
        if (regions_in(fewer) < regions_in(proven)) {
            *p = in_light;
            proven = fewer;
        }
    }
    return regions_in(proven) >= LEAST_REGIONS ? proven : (pel_vec){0};
}

bool pel_find_cover(pel_vec cover, const pel_cover_question *question, pel_vec kernel)
{
    const pel_mark mark = pel_run_mark(cover.run);
    const trial t = prepare(question, pel_vec_plane(kernel, kernel.shape.c / 2));
    powers p;
    const pel_vec proven = prove_unfit(&p, &t);
    pel_vec_fill(cover, 1);
    if (proven.data) {
        pel_spread_cells(cover, draw_cover(&t, &p, proven), t.cell);
        pel_ramp(cover, 0.01, 0.99); /* Exactly 0 and 1, whatever the rounding. */
    }
    pel_run_release(cover.run, mark);
    return proven.data && pel_vec_mean(cover) < 1;
}
