#include "estimate/blur/echoes.h"

#include "base/memory.h"
#include "estimate/blur/canvas.h"
#include "estimate/blur/motion.h"
#include "operators/operators.h"

/* A window is this share of the picture's shorter side, within limits, so that its kernel hardly changes in
 * it. */
static const double SIDE_SHARE = 0.15;
enum { LEAST_SIDE = 48, MOST_SIDE = 128, MOST_ALONG = 12 };

/* Shorter lags belong to the scene. Longer ones, as a share of the side, fade under the window. */
static const double SHORTEST = 2.5;
static const double LONGEST = 0.42;

/* Noise fills a kernel's zeros up to about this gain. */
static const double FILLED = 0.01;

/* A window's cepstrum scatters by about this over its side. */
static const double SCATTER = 2;

/* In half diagonals: how far apart windows are near neighbours, and in opposite parts of the picture. */
static const double NEAR_BY = 0.3;
static const double FAR_APART = 0.9;

/* In pixels at the corners: a steady roll of less is left to the search for a free one. */
static const double LEAST_ROLL = 3;

/* Balancing takes so many steps, the first of this stride, and then drops the poses below this share of the
 * longest. */
static const int CLIMBS = 30;
static const double FIRST_STRIDE = 0.3;
static const double FLEETING = 0.003;

static double lag_of(size_t index, size_t side)
{
    return 2 * index < side ? (double)index : (double)index - (double)side;
}

/* Rings are half a pixel wide. Ring 0 has the lags that do not count. */
static unsigned char *rings_for(pel_run *run, size_t side)
{
    unsigned char *rings = pel_run_alloc(run, side * side, 1);
    for (size_t i = 0; i < side * side && rings; i++) {
        const double lag = hypot(lag_of(i / side, side), lag_of(i % side, side));
        rings[i] = lag < SHORTEST || lag > LONGEST * (double)side ? 0 : (unsigned char)(2 * lag);
    }
    return rings;
}

/* From the real spectrum in the first of each pair, which it uses up. What is alike in all directions goes:
 * that is the scene's decay, or a defocus. */
static void take_cepstrum(pel_vec cepstrum, pel_vec logarithm, const unsigned char *rings)
{
    const size_t side = cepstrum.shape.w;
    for (size_t y = 0; y < side && pel_run_ok(logarithm.run); y++) {
        float *row = logarithm.data + y * logarithm.shape.w;
        for (size_t x = 0; x <= side / 2; x++) {
            row[2 * x] *= sqrtf(pel_spectrum_multiplicity(x, side)) / (float)side;
            row[2 * x + 1] = 0;
        }
    }
    pel_vec_ifft(cepstrum, logarithm);
    const size_t size = pel_run_ok(cepstrum.run) ? side * side : 0;
    float sums[MOST_SIDE] = {0}, counts[MOST_SIDE] = {0};
    for (size_t i = 0; i < size; i++) {
        sums[rings[i]] += cepstrum.data[i];
        counts[rings[i]]++;
    }
    for (size_t i = 0; i < size; i++)
        cepstrum.data[i] = rings[i] ? cepstrum.data[i] - sums[rings[i]] / counts[rings[i]] : 0;
}

/* Returns the window's weight. */
static float listen(pel_vec cepstrum, const pel_photo *photo, size_t top, size_t left, pel_vec taper,
                    pel_vec roughness, const unsigned char *rings)
{
    const size_t side = cepstrum.shape.w;
    const pel_mark mark = pel_run_mark(cepstrum.run);
    const pel_vec g = pel_gradient_for(cepstrum), spectra = pel_spectrum_for(g),
                  power = pel_vec_plane(spectra, 0);
    pel_vec_window(cepstrum, photo->grey, (ptrdiff_t)top, (ptrdiff_t)left, PEL_EDGE_ZERO);
    pel_gradient(g, cepstrum);
    pel_vec_multiply(g, g, taper);
    pel_vec_fft(spectra, g);
    pel_unscale_spectrum(spectra, side);
    pel_squared_magnitude(spectra, spectra);
    pel_vec_combine(power, 1, power, 1, pel_vec_plane(spectra, 1));
    const float noise = (float)pow(fmax(photo->noise, 1e-3), 2);
    float seen = 0;
    for (size_t i = 0; i < pel_vec_size(power) && pel_run_ok(power.run); i += 2) {
        const float ratio = power.data[i] / (noise * (roughness.data[i] + 0.1F));
        seen += ratio / (ratio + 10);
        power.data[i] = logf(ratio + 1);
    }
    take_cepstrum(cepstrum, power, rings);
    const float weight = 2 * seen / (float)pel_vec_size(power);
    pel_vec_scale(cepstrum, weight, cepstrum);
    pel_run_release(cepstrum.run, mark);
    return weight;
}

pel_echoes pel_echoes_of(const pel_photo *photo)
{
    pel_run *run = photo->grey.run;
    const size_t h = photo->grey.shape.h, w = photo->grey.shape.w;
    const size_t side =
        pel_quick_side((size_t)fmin(fmax(SIDE_SHARE * (double)pel_min(h, w), LEAST_SIDE), MOST_SIDE));
    const size_t rows = pel_min(2 * h / side - 1, MOST_ALONG),
                 columns = pel_min(2 * w / side - 1, MOST_ALONG);
    const double diagonal = hypot((double)h, (double)w);
    const pel_echoes e = {pel_vec_host(run, (pel_shape){1, rows * columns, side, side}),
                          pel_run_alloc(run, rows * columns, sizeof *e.at),
                          pel_run_alloc(run, rows * columns, sizeof *e.weights), rings_for(run, side),
                          .side = 2 * ((double)side - 1) / diagonal};
    const pel_mark mark = pel_run_mark(run);
    const pel_vec taper = pel_vec_host(run, (pel_shape){1, 1, side, side}),
                  roughness = pel_gradient_gain(taper);
    for (size_t y = 0; y < side && pel_run_ok(run); y++)
        for (size_t x = 0; x < side; x++) /* It is 0 where the differences wrap around. */
            taper.data[y * side + x] = (float)(sin(M_PI * (double)(y + 1) / (double)side) *
                                               sin(M_PI * (double)(x + 1) / (double)side));
    pel_vec_scale(taper, 1 / pel_vec_norm(taper), taper);
    for (size_t i = 0; i < rows * columns && pel_run_poll(run); i++) {
        const size_t top = i / columns * (h - side) / (rows - 1),
                     left = i % columns * (w - side) / (columns - 1);
        e.at[i] = (pel_offset){((double)(2 * top + side) - (double)h) / diagonal,
                               ((double)(2 * left + side) - (double)w) / diagonal};
        e.weights[i] = listen(pel_vec_plane(e.cepstra, i), photo, top, left, taper, roughness, e.rings);
    }
    pel_run_release(run, mark);
    return e;
}

double pel_echoes_alike(const pel_echoes *echoes)
{
    const size_t count = echoes->cepstra.shape.c;
    double products[2] = {0}, weights[2] = {1e-12, 1e-12};
    for (size_t i = 0; i < count && pel_run_poll(echoes->cepstra.run); i++) {
        for (size_t j = 0; j < i; j++) {
            const pel_offset a = echoes->at[i], b = echoes->at[j];
            const double apart = hypot(a.down - b.down, a.right - b.right);
            const bool far = apart > FAR_APART;
            if (!far && (apart < echoes->side || apart > fmax(1.5 * echoes->side, NEAR_BY)))
                continue;
            products[far] +=
                pel_vec_dot(pel_vec_plane(echoes->cepstra, i), pel_vec_plane(echoes->cepstra, j));
            weights[far] += echoes->weights[i] * echoes->weights[j];
        }
    }
    return products[0] > 0 ? products[1] / weights[1] / (products[0] / weights[0]) : 1;
}

/* ---- Matching a motion. ---- */

/* With e the expected cepstra and c the picture's, each times its weight: <e, c> and <e, e>. */
typedef struct match {
    double product, squares;
} match;

static double score_of(match m, const pel_echoes *echoes)
{
    return m.product / sqrt(m.squares + 1e-12) * (double)echoes->cepstra.shape.w / SCATTER;
}

/* Replaces the kernel by the gradient of <e, error>, up to a factor. With its transfer function H and E that
 * of the error, that is the transform of E H / (|H|^2 + FILLED). */
static void slope_of_match(pel_vec kernel, pel_vec error, pel_vec transfer)
{
    const pel_vec spectrum = pel_vec_like(transfer), gain = pel_vec_like(transfer);
    pel_squared_magnitude(gain, transfer);
    PEL_MAP(transfer, QUOTIENT, .a = transfer, .b = gain, .p = 1, .q = FILLED);
    pel_vec_fft(spectrum, error);
    pel_vec_complex_multiply(spectrum, spectrum, transfer, false);
    pel_vec_ifft(error, spectrum);
    pel_vec_window(kernel, error, -(ptrdiff_t)(kernel.shape.h / 2), -(ptrdiff_t)(kernel.shape.w / 2),
                   PEL_EDGE_PERIODIC);
}

/* If `slope` has data, adds to it the direction in which the motion matches better at that depth of the dips.
 */
static match compare(const pel_echoes *echoes, pel_vec motion, pel_vec slope, double depth)
{
    const pel_mark mark = pel_run_mark(motion.run);
    const size_t side = echoes->cepstra.shape.w, room = motion.shape.c - 1;
    const pel_vec expected = pel_vec_like(pel_vec_plane(echoes->cepstra, 0)),
                  gain = pel_spectrum_for(expected);
    const pel_vec kernel = pel_vec_resized(expected, motion.shape.h + room, motion.shape.w + room);
    const pel_mark each = pel_run_mark(motion.run);
    match m = {0};
    for (size_t i = 0; i < echoes->cepstra.shape.c && pel_run_poll(motion.run); i++) {
        const pel_vec seen = pel_vec_plane(echoes->cepstra, i);
        const double squared = pow(echoes->weights[i], 2);
        pel_turn_kernel(kernel, motion, echoes->at[i]);
        const pel_vec transfer = pel_transfer_function(kernel, side, side);
        pel_squared_magnitude(gain, transfer);
        PEL_MAP(gain, LOGARITHM, .a = gain, .p = FILLED);
        take_cepstrum(expected, gain, echoes->rings);
        m.product += pel_vec_dot(expected, seen);
        m.squares += squared * pel_vec_dot(expected, expected);
        if (slope.data) {
            pel_vec_combine(expected, 1, seen, -depth * squared, expected);
            slope_of_match(kernel, expected, transfer);
            pel_turn_gather(slope, kernel, echoes->at[i]);
        }
        pel_run_release(motion.run, each);
    }
    pel_run_release(motion.run, mark);
    return m;
}

double pel_match_echoes(const pel_echoes *echoes, pel_vec motion)
{
    return score_of(compare(echoes, motion, (pel_vec){0}, 0), echoes);
}

/* Multiplies each pose's time by e to the power of its slope, in units of the slopes' deviation over
 * `stride`. */
static void climb(pel_vec motion, pel_vec slope, double stride)
{
    PEL_MAP(slope, AFFINE, .a = slope, .p = 1, .q = -pel_vec_dot(slope, motion));
    const size_t size = pel_run_ok(motion.run) ? pel_vec_size(motion) : 0;
    double variance = 1e-30;
    for (size_t i = 0; i < size; i++)
        variance += motion.data[i] * slope.data[i] * slope.data[i];
    const float factor = (float)(stride / sqrt(variance));
    for (size_t i = 0; i < size; i++)
        motion.data[i] *= pel_expf(pel_clampf(factor * slope.data[i], -1, 1));
    pel_prune_motion(motion, 0);
}

double pel_balance_motion(pel_vec motion, const pel_echoes *echoes)
{
    const pel_mark mark = pel_run_mark(motion.run);
    const pel_vec slope = pel_vec_like(motion);
    match m = compare(echoes, motion, (pel_vec){0}, 0);
    double stride = FIRST_STRIDE;
    for (int step = 0; step < CLIMBS && m.product > 0; step++) {
        pel_vec_fill(slope, 0);
        const match next = compare(echoes, motion, slope, m.product / m.squares);
        stride *= score_of(next, echoes) < score_of(m, echoes) ? 0.6 : 1;
        m = next;
        climb(motion, slope, stride);
    }
    pel_run_release(motion.run, mark);
    pel_prune_motion(motion, FLEETING);
    return pel_match_echoes(echoes, motion);
}

/* ---- A motion at an even speed. ---- */

/* From its first pose to its last. */
typedef struct stroke {
    double roll, down, right, depth;
} stroke;

/* With the depth of the dips that it would leave, interpolated between the lags. */
static stroke sounded(const pel_echoes *e, stroke s)
{
    const size_t side = e->cepstra.shape.w;
    s.depth = 0;
    for (size_t i = 0; i < e->cepstra.shape.c; i++) {
        const double down = s.down + s.roll * e->at[i].right, right = s.right - s.roll * e->at[i].down;
        if (fabs(down) + 1 >= (double)side / 2 || fabs(right) + 1 >= (double)side / 2)
            continue;
        const size_t y = (size_t)(down + (double)side), x = (size_t)(right + (double)side);
        const double below = down + (double)side - (double)y, beside = right + (double)side - (double)x;
        const size_t left = x < side ? x : x - side, next = left + 1 < side ? left + 1 : 0;
        for (size_t row = y; row < y + 2; row++) {
            const float *c = e->cepstra.data + (i * side + (row < side ? row : row - side)) * side;
            s.depth -= (row == y ? 1 - below : below) * (c[left] + beside * (c[next] - c[left]));
        }
    }
    return s;
}

static stroke deepest_near(const pel_echoes *e, stroke centre, double step, int reach, int least_roll)
{
    stroke best = {.depth = -INFINITY};
    for (int roll = least_roll; roll <= reach && pel_run_poll(e->cepstra.run); roll++) {
        for (int down = -reach; down <= reach; down++) {
            for (int right = -reach; right <= reach; right++) {
                if (least_roll == 0 && hypot(down, right) + roll / 2. > reach)
                    continue;
                const stroke s = sounded(e, (stroke){centre.roll + step * roll, centre.down + step * down,
                                                     centre.right + step * right});
                best = s.depth > best.depth ? s : best;
            }
        }
    }
    return best;
}

pel_vec pel_steady_turn(const pel_echoes *echoes)
{
    const double step = 1.5; /* A dip is about twice as wide. */
    stroke s =
        deepest_near(echoes, (stroke){0}, step, (int)(LONGEST * (double)echoes->cepstra.shape.w / step), 0);
    s = deepest_near(echoes, s, step / 3, 3, -3);
    s = deepest_near(echoes, s, step / 12, 3, -3);
    if (fabs(s.roll) < LEAST_ROLL)
        return (pel_vec){0};
    pel_pose path[PEL_MOMENTS];
    for (int t = 0; t < PEL_MOMENTS; t++) {
        const double share = (t + 0.5) / PEL_MOMENTS - 0.5;
        path[t] = (pel_pose){share * s.roll, share * s.down, share * s.right};
    }
    return pel_motion_along(echoes->cepstra.run, path);
}
