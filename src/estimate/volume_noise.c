/* No lens passes detail that alternates along all three axes at once, so the product of the three second
 * differences is noise alone. Its square is fitted as a line in the light. */
#include "estimate/volume_noise.h"

#include "base/image.h"
#include "base/quantile.h"

enum { MOST_SAMPLES = 1 << 17, BINS = 32, FEWEST_IN_BIN = 12 };
/* A fuller bin is no surer, since the line itself is only nearly right. */
static const double ENOUGH_IN_BIN = 2000;
/* Ratios of variances. Beyond the second, there is no noise to speak of, and both are of detail. */
static const double SMOOTHED_FROM = 1.4, MOST_SMOOTHING = 100;
/* The side of the cubes among which the darkest is sought, unless that would leave fewer than four in a row.
 */
enum { CUBE = 7 };
/* In a dense specimen even that cube has light of its own, which shows as more variance than chance gives the
 * noise. Blurred light is about so many times its standard deviation. */
static const double CHANCE = 1.3, LIGHT_PER_DETAIL = 8;
/* The brightest voxel is taken to have at most so many photons, and they add at least this share to the
 * variance in the dark. Floats then keep the digits that matter. */
static const double MOST_PHOTONS = 1e6, LEAST_SHOT_SHARE = 0.05;
/* With more photons than this, the line is of rounding and detail, and says nothing of an offset. */
static const double NOISELESS_FROM = 5e4;
/* In photons. It covers the error of the fitted offset. */
static const double LEAST_READ_VARIANCE = 0.03;

/* The part of the input that the job is about. */
typedef struct region {
    const float *first;
    size_t sides[3], strides[3]; /* Along z, y and x. */
    size_t voxels;
} region;

static region region_of(const pel_job *job)
{
    const pel_image *y = job->input;
    const pel_rect part = pel_job_frame(job);
    return (region){y->data + part.y * y->width + part.x,
                    {y->slices, part.height, part.width},
                    {y->height * y->width, y->width, 1},
                    y->slices * part.height * part.width};
}

static const float *row_of(const region *r, size_t row)
{
    return r->first + row / r->sides[1] * r->strides[0] + row % r->sides[1] * r->strides[1];
}

/* Sample i of up to MOST_SAMPLES, among `total` places. Steps of the golden ratio never fall into step with
 * rows. */
static size_t sampled(size_t i, size_t total)
{
    return total <= MOST_SAMPLES ? i : (size_t)(fmod((double)i * 0.6180339887498949, 1) * (double)total);
}

/* ---- Values that are no measurements ---- */

/* Registration and deskewing pad with zeros, which lie far below any value that the camera gives. */
static bool zeros_are_padding(pel_run *run, const region *r)
{
    float *positive = pel_run_alloc(run, pel_min(r->voxels, MOST_SAMPLES), sizeof *positive);
    size_t count = 0, zeros = 0;
    for (size_t i = 0; positive && i < pel_min(r->voxels, MOST_SAMPLES); i++) {
        const size_t at = sampled(i, r->voxels);
        positive[count] = row_of(r, at / r->sides[2])[at % r->sides[2]];
        zeros += positive[count] == 0;
        count += positive[count] > 0;
    }
    if (!zeros || !count)
        return false;
    const float lowest = pel_quantile(positive, count, 0), low = pel_quantile(positive, count, 0.05);
    return low > lowest && lowest > 3 * (low - lowest);
}

/* Noise lets hardly two voxels share the highest value, unless there are only a few photons. */
static void find_brightest(pel_volume_noise *n, size_t *count, pel_run *run, const region *r)
{
    n->brightest = -INFINITY;
    for (size_t row = 0; row < r->sides[0] * r->sides[1] && pel_run_poll(run); row++) {
        const float *values = row_of(r, row);
        for (size_t x = 0; x < r->sides[2]; x++) {
            if (values[x] < n->brightest || pel_is_blank(n, values[x]))
                continue;
            *count = values[x] > n->brightest ? 1 : *count + 1;
            n->brightest = values[x];
        }
    }
}

typedef struct cube {
    double mean, variance;
    bool full; /* Most of it holds data. */
} cube;

static cube cube_at(const pel_volume_noise *n, const region *r, const float *corner, const size_t side[3])
{
    double sum = 0, squares = 0, count = 0;
    for (size_t row = 0; row < side[0] * side[1]; row++) {
        const float *values = corner + row / side[1] * r->strides[0] + row % side[1] * r->strides[1];
        for (size_t x = 0; x < side[2]; x++) {
            if (pel_is_blank(n, values[x]))
                continue;
            count++;
            sum += values[x];
            squares += (double)values[x] * values[x];
        }
    }
    return (cube){sum / count, squares / count - pow(sum / count, 2),
                  2 * count > (double)(side[0] * side[1] * side[2])};
}

/* Among the full ones, if there are any. */
static cube find_darkest(const pel_volume_noise *n, pel_run *run, const region *r)
{
    size_t side[3], cubes[3];
    for (int axis = 0; axis < 3; axis++) {
        side[axis] = pel_min(CUBE, pel_max(pel_ceil_div(r->sides[axis], 4), 1));
        cubes[axis] = r->sides[axis] / side[axis];
    }
    cube darkest = {n->brightest};
    for (size_t z = 0; z < cubes[0]; z++)
        for (size_t y = 0; y < cubes[1] && pel_run_poll(run); y++)
            for (size_t x = 0; x < cubes[2]; x++) {
                const cube c = cube_at(
                    n, r, r->first + z * side[0] * r->strides[0] + y * side[1] * r->strides[1] + x * side[2],
                    side);
                if (c.full == darkest.full ? c.mean < darkest.mean : c.full)
                    darkest = c;
            }
    return darkest;
}

/* ---- The line ---- */

/* Sums over the samples in a bin. */
typedef struct bin {
    double count, light, variance;
} bin;

/* Each neighbourhood goes to a bin by its plain sum, given which the photons' places are still random. Its
 * light is weighted as its variance is. So neither is biased, however few the photons. */
static void add_sample(bin *bins, const pel_volume_noise *n, const region *r, const float *corner,
                       const size_t taps[3], const size_t steps[3])
{
    double sum = 0, difference = 0, light = 0, norm = 0;
    for (size_t z = 0; z < taps[0]; z++)
        for (size_t y = 0; y < taps[1]; y++)
            for (size_t x = 0; x < taps[2]; x++) {
                const float value =
                    corner[z * steps[0] * r->strides[0] + y * steps[1] * r->strides[1] + x * steps[2]];
                if (pel_is_blank(n, value) || value == n->saturated)
                    return;
                const double weight = (z == 1 ? -2 : 1) * (y == 1 ? -2 : 1) * (x == 1 ? -2 : 1),
                             above = value - n->darkest;
                sum += above;
                difference += weight * above;
                light += weight * weight * above;
                norm += weight * weight;
            }
    const double share = sum / (double)(taps[0] * taps[1] * taps[2]) / (n->brightest - n->darkest);
    bin *b = &bins[(size_t)fmin(BINS * sqrt(fmax(share, 0)), BINS - 1)];
    *b = (bin){b->count + 1, b->light + light / norm, b->variance + difference * difference / norm};
}

static void fill_bins(bin *bins, const pel_volume_noise *n, const region *r, size_t step)
{
    size_t taps[3], steps[3], places[3];
    for (int axis = 0; axis < 3; axis++) {
        taps[axis] = r->sides[axis] < 3 ? 1 : 3;
        steps[axis] = r->sides[axis] > 2 * step ? step : 1;
        places[axis] = r->sides[axis] - (taps[axis] - 1) * steps[axis];
    }
    const size_t total = taps[0] * taps[1] * taps[2] > 1 ? places[0] * places[1] * places[2] : 0;
    for (size_t i = 0; i < pel_min(total, MOST_SAMPLES); i++) {
        const size_t at = sampled(i, total), row = at / places[2];
        add_sample(bins, n, r,
                   r->first + row / places[1] * r->strides[0] + row % places[1] * r->strides[1] +
                       at % places[2],
                   taps, steps);
    }
}

/* Through the darkest bin, with the median of the slopes to the others. */
static void guess_line(pel_volume_noise *n, const bin *bins)
{
    float slopes[BINS];
    size_t count = 0;
    const bin *dark = NULL;
    for (const bin *b = bins; b < bins + BINS; b++) {
        if (b->count < FEWEST_IN_BIN)
            continue;
        dark = dark ? dark : b;
        const double rise = b->light / b->count - dark->light / dark->count;
        if (rise > 0)
            slopes[count++] = (float)((b->variance / b->count - dark->variance / dark->count) / rise);
    }
    n->slope = count ? fmaxf(pel_quantile(slopes, count, 0.5), 0) : 0;
    n->variance = dark ? fmax(dark->variance - n->slope * dark->light, 0) / dark->count : n->variance;
}

/* Least squares in the relative error, reweighted so that a bin with hot pixels or an edge counts for little.
 */
static void fit_line(pel_volume_noise *n, const bin *bins)
{
    enum { ROUNDS = 6 };
    bin all = {0};
    for (const bin *b = bins; b < bins + BINS; b++)
        all = (bin){all.count + b->count, 0, all.variance + b->variance};
    n->measured = all.count >= 10 * FEWEST_IN_BIN;
    n->variance = all.variance / fmax(all.count, 1);
    const double least = 0.02 * n->variance;
    guess_line(n, bins);
    for (int round = 0; round < ROUNDS && n->measured && least > 0; round++) {
        double w = 0, x = 0, y = 0, xx = 0, xy = 0;
        for (const bin *b = bins; b < bins + BINS; b++) {
            if (b->count < FEWEST_IN_BIN)
                continue;
            const double light = b->light / b->count, variance = b->variance / b->count;
            const double line = fmax(n->variance + n->slope * light, 0);
            const double sureness = fmin(b->count, ENOUGH_IN_BIN) / pow(line + least, 2);
            const double weight = sureness / (1 + sureness * pow(variance - line, 2) / 100);
            w += weight, x += weight * light, y += weight * variance;
            xx += weight * light * light, xy += weight * light * variance;
        }
        const double spread = w * xx - x * x;
        n->slope = spread > 1e-9 * w * xx ? fmax((w * xy - x * y) / spread, 0) : 0;
        n->variance = w > 0 ? fmax((y - n->slope * x) / w, 0) : n->variance;
    }
}

/* Registration, deskewing and denoising leave less noise between neighbours than there is. Differences over
 * two voxels then show more at every brightness, where detail would add to only some. Under a Gaussian filter
 * the variance before it is about the square of their ratio times the finer one's, and that factor is
 * returned. */
static double find_smoothing(const bin *fine, const bin *coarse)
{
    double least = INFINITY;
    for (size_t i = 0; i < BINS; i++)
        if (fmin(fine[i].count, coarse[i].count) >= ENOUGH_IN_BIN / 2 && fine[i].variance > 0)
            least = fmin(least, coarse[i].variance / coarse[i].count / (fine[i].variance / fine[i].count));
    return least > SMOOTHED_FROM && isfinite(least) ? fmin(least * least, MOST_SMOOTHING) : 1;
}

/* ---- The problem's settings ---- */

/* The variance is gain (value - offset) + read_noise^2, of which a volume shows the slope and one point. No
 * result lies below the offset, which is therefore 0 unless the line or the values themselves forbid that. */
static void complete_settings(pel_job *job, const pel_volume_noise *n)
{
    pel_problem *problem = job->problem;
    pel_photons *p = &problem->photons;
    const bool white = !isnan(problem->noise) && job->plan.kind != PEL_LIKELIHOOD_PHOTON;
    const bool complete = white || !isnan(p->gain + p->offset + p->read_noise);
    const double span =
        n->brightest > n->darkest ? n->brightest - n->darkest : problem->white - problem->black;
    const double variance = white ? pow(problem->noise * (problem->white - problem->black), 2) : n->variance;
    if (isnan(p->gain))
        p->gain = fmax(white ? 0 : n->slope, fmax(span / MOST_PHOTONS, LEAST_SHOT_SHARE * variance / span));
    if (isnan(p->offset)) {
        const double read_variance = isnan(p->read_noise) ? 0 : pow(p->read_noise, 2);
        const double lowest = n->darkest - fmax(variance - read_variance, 0) / p->gain;
        const bool signed_values = n->darkest < -0.5 * sqrt(variance);
        p->offset = signed_values ? n->darkest : span > NOISELESS_FROM * p->gain ? 0 : fmax(lowest, 0);
    }
    if (isnan(p->read_noise))
        p->read_noise = sqrt(fmax(variance - p->gain * fmax(n->darkest - p->offset, 0),
                                  LEAST_READ_VARIANCE * p->gain * p->gain));
    if (!complete)
        pel_note(job,
                 "noise: of photons, with gain %.3g, offset %.4g and read noise %.3g; the background is at "
                 "most %.4g",
                 p->gain, p->offset, p->read_noise, fmax(n->background, p->offset));
}

/* By chance, many voxels share the highest value only where that is a few steps of the noise. */
static bool is_saturated(const pel_volume_noise *n, size_t at_brightest)
{
    enum { FEWEST = 8, NOISE_STEPS = 6 };
    const double span = n->brightest - n->darkest;
    return at_brightest >= FEWEST && span > NOISE_STEPS * sqrt(n->variance + n->slope * span);
}

pel_volume_noise pel_settle_volume_noise(pel_job *job)
{
    pel_run *run = &job->run;
    const pel_file_facts *file = &job->problem->file;
    pel_volume_noise n = {.no_data = {file->has_no_data ? (float)file->no_data : NAN, NAN}, .saturated = NAN};
    if (!pel_run_ok(run))
        return n;
    const pel_mark mark = pel_run_mark(run);
    const region r = region_of(job);
    n.no_data[1] = zeros_are_padding(run, &r) ? 0 : NAN;
    pel_run_release(run, mark);
    size_t at_brightest = 0;
    find_brightest(&n, &at_brightest, run, &r);
    if (!at_brightest)
        pel_run_blame(run, "image", PEL_ERR_ARGUMENT,
                      "the volume holds no data: every voxel is NaN or infinite");
    if (!pel_run_ok(run))
        return n;
    const cube darkest = find_darkest(&n, run, &r);
    n.darkest = darkest.mean;

    bin bins[BINS] = {{0}}, coarser[BINS] = {{0}};
    n.saturated = (float)n.brightest; /* It may be, and is then not to pass for quiet. */
    fill_bins(bins, &n, &r, 1);
    fit_line(&n, bins);
    fill_bins(coarser, &n, &r, 2);
    const double smoothing = find_smoothing(bins, coarser);
    n.variance *= smoothing;
    n.slope *= smoothing;
    if (smoothing > 1)
        pel_note(
            job,
            "noise: has been smoothed, as by resampling, and is %.2g times what neighbouring voxels show",
            sqrt(smoothing));
    n.saturated = is_saturated(&n, at_brightest) ? n.saturated : NAN;
    n.background = n.darkest - LIGHT_PER_DETAIL * sqrt(fmax(darkest.variance - CHANCE * n.variance, 0));
    complete_settings(job, &n);
    if (n.no_data[1] == 0)
        pel_note(job, "the voxels that are 0 were taken for padding, and stay as they are");
    if (!isnan(n.saturated))
        pel_note(job, "%zu voxels are saturated at %.6g, so their light was inferred from their surroundings",
                 at_brightest, n.brightest);
    return n;
}
