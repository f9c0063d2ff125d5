/* Stars are cut out and centred. Their median is what a star looks like: those that differ from it are
 * dropped, and the rest are averaged, without the pixels in which a faint neighbour shows. */
#include "pellucid/psf.h"

#include "base/quantile.h"
#include "estimate/psf/beads.h"
#include "estimate/psf/stars.h"

enum { MOST_STARS = 200, LOBES = 4 };

/* The square reaches so many widths from its centre, and a star's core that many. */
static const double USUAL_REACH = 3, CORE_REACH = 1.25;

/* A neighbour within the square counts from this share of a star's height. */
static const float CROWDING = 0.2F;

/* A star's peak, for its flux, is at least this share of that quantile of all the peaks. */
static const double LEAST_SHARPNESS = 0.85, SHARP_FROM = 0.9;

/* A core is misshapen if it differs from the median star by this many times the usual. */
static const double MOST_MISFIT = 2.5;

/* Real stars differ by this share of each value, with their place and their colour. */
static const float VARIETY = 0.05F;

/* A value that is this many deviations from the median star's belongs to something else. */
static const float OUTLIER = 3;

typedef struct stack {
    const pel_stars *stars;
    size_t side, core; /* The radius of the core. */
    pel_vec cuts;      /* A plane for each star, with a sum of 1 in the core. */
    float noise[MOST_STARS];
    size_t count;
    pel_psf_report report;
} stack;

/* ---- Cutting stars out. ---- */

static size_t distance(size_t a, size_t b)
{
    return a > b ? a - b : b - a;
}

/* Within half a width, another peak is only noise on a wide star's top. */
static bool is_crowded(const stack *s, const pel_star *star)
{
    const pel_stars *stars = s->stars;
    for (const pel_star *other = stars->all;
         other < stars->all + stars->count && other->height > CROWDING * star->height; other++) {
        const size_t apart = pel_max(distance(other->row, star->row), distance(other->column, star->column));
        if (other != star && apart <= s->side / 2 && (other < star || (double)apart > stars->width / 2))
            return true;
    }
    return false;
}

/* The counter of the report under which a star is rejected, or NULL. */
static size_t *fault_of(stack *s, const pel_star *star)
{
    const pel_vec picture = s->stars->picture;
    const size_t reach = s->side / 2 + LOBES + s->core;
    if (pel_min(star->row, star->column) < reach || star->row + reach >= picture.shape.h ||
        star->column + reach >= picture.shape.w)
        return &s->report.cut_off;
    for (size_t y = star->row - reach; y <= star->row + reach; y++)
        for (size_t x = star->column - reach; x <= star->column + reach; x++) {
            const float value = picture.data[y * picture.shape.w + x];
            if (!isfinite(value))
                return &s->report.cut_off;
            if (value >= s->stars->clipped_at &&
                pel_max(distance(y, star->row), distance(x, star->column)) <= s->core)
                return &s->report.saturated;
        }
    return is_crowded(s, star) ? &s->report.crowded : NULL;
}

/* The centroid under a Gaussian window that follows it. For a star as wide as the window, each step goes half
 * the way, and so is doubled. False if it leaves the core. */
static bool find_centre(double shift[2], const stack *s, const float *peak)
{
    const double sd = fmax(s->stars->width / 2.355, 0.7), core = (double)s->core;
    const ptrdiff_t w = (ptrdiff_t)s->stars->light.shape.w, reach = (ptrdiff_t)s->core + 1;
    shift[0] = shift[1] = 0;
    for (int step = 0; step < 10; step++) {
        double sum = 0, down = 0, right = 0;
        for (ptrdiff_t y = -reach; y <= reach; y++)
            for (ptrdiff_t x = -reach; x <= reach; x++) {
                const double dy = (double)y - shift[0], dx = (double)x - shift[1];
                const double light = peak[y * w + x] * exp(-(dy * dy + dx * dx) / (2 * sd * sd));
                sum += light;
                down += light * dy;
                right += light * dx;
            }
        shift[0] += 2 * down / sum;
        shift[1] += 2 * right / sum;
    }
    return fabs(shift[0]) < core && fabs(shift[1]) < core;
}

/* The taps at -LOBES + 1 to LOBES that interpolate at `fraction`. */
static void lanczos(float taps[2 * LOBES], double fraction)
{
    float sum = 0;
    for (int i = 0; i < 2 * LOBES; i++) {
        const double t = M_PI * (i - LOBES + 1 - fraction);
        sum += taps[i] = (float)(fabs(t) < 1e-6 ? 1 : LOBES * sin(t) * sin(t / LOBES) / (t * t));
    }
    for (int i = 0; i < 2 * LOBES; i++)
        taps[i] /= sum;
}

static void resample(float *cut, const stack *s, const float *peak, const double shift[2])
{
    float down[2 * LOBES], across[2 * LOBES];
    lanczos(down, shift[0] - floor(shift[0]));
    lanczos(across, shift[1] - floor(shift[1]));
    const size_t w = s->stars->light.shape.w;
    const ptrdiff_t back = (ptrdiff_t)s->side / 2 + LOBES - 1;
    const float *corner =
        peak + ((ptrdiff_t)floor(shift[0]) - back) * (ptrdiff_t)w + (ptrdiff_t)floor(shift[1]) - back;
    for (size_t i = 0; i < s->side * s->side; i++) {
        cut[i] = 0;
        for (size_t y = 0; y < PEL_COUNT(down); y++)
            for (size_t x = 0; x < PEL_COUNT(across); x++)
                cut[i] += down[y] * across[x] * corner[(i / s->side + y) * w + i % s->side + x];
    }
}

static size_t ring_of(const stack *s, size_t i)
{
    return pel_max(distance(i / s->side, s->side / 2), distance(i % s->side, s->side / 2));
}

/* Takes the rim's median away, and scales the core to a sum of 1. Returns the sum that it had. */
static float normalise(float *cut, const stack *s)
{
    float rim[4 * PEL_MAX_PSF_SIDE], sum = 0;
    size_t count = 0;
    for (size_t i = 0; i < s->side * s->side; i++)
        if (ring_of(s, i) == s->side / 2)
            rim[count++] = cut[i];
    const float ground = pel_quantile(rim, count, 0.5);
    for (size_t i = 0; i < s->side * s->side; i++)
        sum += ring_of(s, i) <= s->core ? cut[i] - ground : 0;
    for (size_t i = 0; i < s->side * s->side; i++)
        cut[i] = (cut[i] - ground) / sum;
    return sum;
}

static bool cut_out(stack *s, const pel_star *star)
{
    const pel_stars *stars = s->stars;
    const float *peak = stars->light.data + star->row * stars->light.shape.w + star->column;
    float *cut = pel_vec_plane(s->cuts, s->count).data;
    double shift[2];
    if (pel_width_at(stars->light, star->row, star->column, s->core) < stars->width / 2 ||
        !find_centre(shift, s, peak))
        return false;
    resample(cut, s, peak, shift);
    const float sum = normalise(cut, s);
    s->noise[s->count] = (float)stars->noise / sum;
    return sum > 0 && isfinite(sum);
}

static void gather(stack *s)
{
    const pel_stars *stars = s->stars;
    for (size_t i = 0; i < stars->count && s->count < s->cuts.shape.c && pel_run_poll(s->cuts.run); i++) {
        size_t *fault = fault_of(s, &stars->all[i]);
        if (fault)
            ++*fault;
        else if (cut_out(s, &stars->all[i]))
            s->count++;
        else
            s->report.misshapen++;
    }
}

/* ---- Averaging them. ---- */

static float value_of(const stack *s, size_t star, size_t i)
{
    return s->cuts.data[star * s->side * s->side + i];
}

static void take_median(float *median, const stack *s)
{
    float values[MOST_STARS];
    for (size_t i = 0; i < s->side * s->side; i++) {
        for (size_t k = 0; k < s->count; k++)
            values[k] = value_of(s, k, i);
        median[i] = pel_quantile(values, s->count, 0.5);
    }
}

/* No picture is so clean that its stars agree to better than a part in a thousand of their peak. */
static float variance_at(const stack *s, size_t star, const float *median, size_t i)
{
    const float own = VARIETY * median[i], least = 1e-3F * median[s->side * s->side / 2];
    return s->noise[star] * s->noise[star] + own * own + least * least;
}

static void drop_above(stack *s, const float *faults, double most)
{
    const size_t count = s->count;
    s->count = 0;
    for (size_t k = 0; k < count; k++) {
        if (faults[k] > most)
            continue;
        pel_vec_copy(pel_vec_plane(s->cuts, s->count), pel_vec_plane(s->cuts, k));
        s->noise[s->count++] = s->noise[k];
    }
    s->report.misshapen += count - s->count;
}

/* Nothing is sharper than a star, and galaxies or clumps of beads may well be the majority. */
static void drop_blunt(stack *s)
{
    float peaks[MOST_STARS], lacks[MOST_STARS];
    for (size_t k = 0; k < s->count; k++) {
        peaks[k] = value_of(s, k, s->side * s->side / 2);
        lacks[k] = -peaks[k] - OUTLIER * s->noise[k];
        peaks[k] -= OUTLIER * s->noise[k];
    }
    drop_above(s, lacks, -LEAST_SHARPNESS * fmax(pel_quantile(peaks, s->count, SHARP_FROM), 0));
}

static void drop_misshapen(stack *s, const float *median)
{
    float misfits[MOST_STARS] = {0}, sorted[MOST_STARS];
    for (size_t k = 0; k < s->count; k++)
        for (size_t i = 0; i < s->side * s->side; i++)
            if (ring_of(s, i) <= s->core)
                misfits[k] += powf(value_of(s, k, i) - median[i], 2) / variance_at(s, k, median, i);
    memcpy(sorted, misfits, sizeof sorted);
    const double usual = fmax(pel_quantile(sorted, s->count, 0.5), pow(2 * (double)s->core + 1, 2) / 2);
    drop_above(s, misfits, MOST_MISFIT * usual);
}

/* In place of the median, each of whose values is some star's own. */
static void take_mean(pel_vec psf, const stack *s)
{
    const pel_vec median = pel_vec_clone(psf);
    for (size_t i = 0; i < s->side * s->side && median.data; i++) {
        double sum = 0, total = 0;
        for (size_t k = 0; k < s->count; k++) {
            const float variance = variance_at(s, k, median.data, i),
                        away = value_of(s, k, i) - median.data[i];
            const double weight = away * away <= OUTLIER * OUTLIER * variance ? 1 / variance : 0;
            sum += weight * away;
            total += weight;
        }
        psf.data[i] = fmaxf(median.data[i] + (total > 0 ? (float)(sum / total) : 0), 0);
    }
    pel_vec_scale(psf, 1 / (pel_vec_mean(psf) * (double)pel_vec_size(psf)), psf);
}

static pel_psf_report average(pel_vec psf, const pel_stars *stars, size_t channel)
{
    const size_t side = psf.shape.w;
    stack s = {stars, side, pel_min((size_t)ceil(CORE_REACH * stars->width), side / 2),
               pel_vec_shaped(psf, (pel_shape){1, pel_min(stars->count + 1, MOST_STARS), side, side})};
    gather(&s);
    if (s.count == 0)
        pel_run_blame(
            psf.run, "image", PEL_ERR_ARGUMENT,
            "channel %zu has no isolated star or bead to average: %zu are saturated, %zu crowded, %zu "
            "misshapen and %zu too near the edge for a square of %zu pixels",
            channel + 1, s.report.saturated, s.report.crowded, s.report.misshapen, s.report.cut_off, side);
    if (!pel_run_ok(psf.run))
        return s.report;
    drop_blunt(&s);
    take_median(psf.data, &s);
    drop_misshapen(&s, psf.data);
    take_median(psf.data, &s);
    take_mean(psf, &s);
    s.report.used = s.count;
    s.report.width = pel_width_at(psf, side / 2, side / 2, side / 2);
    return s.report;
}

static pel_stars stars_of(pel_run *run, const pel_image *picture, size_t channel)
{
    const pel_vec plane = pel_vec_host(run, (pel_shape){1, 1, picture->height, picture->width});
    pel_vec_from_pixels(plane, picture->data + channel, picture->channels);
    return pel_find_stars(plane);
}

/* The channel with the widest stars decides. */
static size_t suitable_side(pel_run *run, const pel_image *picture)
{
    double width = 0;
    for (size_t c = 0; c < picture->channels - picture->alpha; c++) {
        width = fmax(width, stars_of(run, picture, c).width);
        pel_run_release(run, NULL);
    }
    return pel_min(2 * (size_t)fmax(ceil(USUAL_REACH * width), 4) + 1, PEL_MAX_PSF_SIDE);
}

static pel_status check(const pel_image *picture, size_t side, pel_error *err)
{
    if (!picture->data || !picture->height || !picture->width || picture->channels <= picture->alpha)
        return pel_blame(err, "image", PEL_ERR_SHAPE, "the image is empty");
    if (side && (side % 2 == 0 || side < 3 || side > PEL_MAX_PSF_SIDE))
        return pel_blame(err, "size", PEL_ERR_ARGUMENT, "the size must be odd and from 3 to %d, not %zu",
                         PEL_MAX_PSF_SIDE, side);
    return pel_image_check(picture, err);
}

static pel_vec average_stars(pel_run *run, pel_psf_report *reports, const pel_image *picture, size_t side)
{
    side = side ? side : suitable_side(run, picture);
    const pel_vec planes = pel_vec_host(run, (pel_shape){1, picture->channels - picture->alpha, side, side});
    const pel_mark mark = pel_run_mark(run);
    for (size_t c = 0; c < planes.shape.c && pel_run_ok(run); c++) {
        const pel_stars stars = stars_of(run, picture, c);
        const pel_psf_report report = average(pel_vec_plane(planes, c), &stars, c);
        if (reports)
            reports[c] = report;
        pel_run_release(run, mark);
    }
    return planes;
}

pel_status pel_measure_psf(pel_image *psf, pel_psf_report *reports, const pel_image *picture, size_t side,
                           pel_error *err)
{
    *psf = (pel_image){0};
    const pel_status status = check(picture, side, err);
    if (status != PEL_OK)
        return status;
    pel_run run = pel_run_begin(1);
    const pel_vec planes =
        (picture->slices > 1 ? pel_average_beads : average_stars)(&run, reports, picture, side);
    pel_image out = {NULL, planes.shape.h, planes.shape.w, planes.shape.c, .slices = planes.shape.slices};
    if (pel_run_ok(&run) && pel_image_allocate(&out, &run.error) == PEL_OK) {
        pel_vec_to_pixels(out.data, out.channels, planes);
        *psf = out;
    }
    return pel_run_end(&run, err);
}
