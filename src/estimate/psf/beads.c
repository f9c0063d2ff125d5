/* Beads are found as the stars of the stack's maximum projection. Those that stand alone and look like the
 * rest are centred to a fraction of a voxel and averaged, each where the stack has it. */
#include "estimate/psf/beads.h"

#include "base/image.h"
#include "base/quantile.h"
#include "estimate/psf/stars.h"
#include "job/measured_psf.h"

enum { MOST_BEADS = 100, LOBES = 3, FARTHEST = PEL_MAX_PSF_SIDE / 2, WIDEST_CORE = 31 };
/* In widths at half height. Light spreads far out of focus, so the PSF is as wide as the beads' spacing
 * allows. */
static const double WIDEST_REACH = 10, NARROWEST_REACH = 3;
/* A neighbour crowds a bead if it has this share of its height, and lies within so many reaches. */
static const double CROWDING = 0.1, CLEARANCE = 1.5;
/* A bead is misshapen if its core differs from the usual one by this many times what most do, and by this
 * share. */
static const double MOST_MISFIT = 2.5, LEAST_MISFIT = 0.15;
static const double SD_PER_MAD = 1.4826;

typedef struct bead {
    pel_corner at;
    double offsets[3]; /* Of its centre from that voxel, along z, y and x. */
    double amplitude;  /* The sum over its core. 0 once it has been left out. */
} bead;

/* One channel. */
typedef struct stack {
    pel_vec values;
    pel_stars stars;
    double background, noise;
} stack;

static float value_at(const stack *s, ptrdiff_t z, ptrdiff_t y, ptrdiff_t x)
{
    return s->values.data[(z * (ptrdiff_t)s->values.shape.h + y) * (ptrdiff_t)s->values.shape.w + x];
}

/* Where the beads are in focus, their light is close about them, and the rest is background. */
static void find_background(stack *s, size_t focus)
{
    const pel_vec slice = pel_vec_plane(s->values, focus);
    float *values = pel_run_alloc(slice.run, pel_vec_size(slice), sizeof *values);
    size_t count = 0;
    for (size_t i = 0; values && i < pel_vec_size(slice); i++)
        count += isfinite(values[count] = slice.data[i]) != 0;
    if (!count)
        return;
    s->background = pel_quantile(values, count, 0.5);
    for (size_t i = 0; i < count; i++)
        values[i] = fabsf(values[i] - (float)s->background);
    s->noise = SD_PER_MAD * pel_quantile(values, count, 0.5);
}

/* The sum of 3 x 3 pixels about a place, without those of the axis' other two lines if `axis` is 1 or 2. */
static double patch_at(const stack *s, pel_corner at, int axis)
{
    double sum = 0;
    for (ptrdiff_t y = axis == 1 ? 0 : -1; y <= (axis == 1 ? 0 : 1); y++)
        for (ptrdiff_t x = axis == 2 ? 0 : -1; x <= (axis == 2 ? 0 : 1); x++)
            sum += value_at(s, at.front, at.top + y, at.left + x) - s->background;
    return sum;
}

static pel_corner brightest_below(const stack *s, const pel_star *star)
{
    pel_corner best = {0, (ptrdiff_t)star->row, (ptrdiff_t)star->column};
    for (pel_corner at = best; at.front < (ptrdiff_t)s->values.shape.slices; at.front++)
        best = patch_at(s, at, 0) > patch_at(s, best, 0) ? at : best;
    return best;
}

static stack read_stack(pel_run *run, const pel_image *volume, size_t channel)
{
    stack s = {pel_vec_host(run, (pel_shape){1, 1, volume->height, volume->width, volume->slices})};
    pel_vec_from_pixels(s.values, volume->data + channel, volume->channels);
    const pel_vec projection = pel_vec_clone(pel_vec_plane(s.values, 0));
    for (size_t z = 1; z < volume->slices; z++)
        PEL_MAP(projection, MAXIMUM, .a = pel_vec_plane(s.values, z), .b = projection);
    s.stars = pel_find_stars(projection);
    if (s.stars.count && pel_run_ok(run))
        find_background(&s, (size_t)brightest_below(&s, s.stars.all).front);
    return s;
}

/* ---- Which beads ---- */

static bool is_crowded(const pel_stars *stars, const pel_star *star, size_t reach)
{
    for (const pel_star *other = stars->all;
         other < stars->all + stars->count && other->height > CROWDING * star->height; other++)
        if (other != star &&
            fmax(fabs((double)other->row - (double)star->row),
                 fabs((double)other->column - (double)star->column)) < CLEARANCE * (double)reach)
            return true;
    return false;
}

static bool is_framed(const stack *s, const pel_star *star, size_t reach)
{
    return pel_min(star->row, star->column) >= reach && star->row + reach < s->values.shape.h &&
           star->column + reach < s->values.shape.w;
}

static size_t count_usable(const stack *s, size_t reach)
{
    size_t count = 0;
    for (size_t i = 0; i < pel_min(s->stars.count, MOST_BEADS); i++)
        count += is_framed(s, &s->stars.all[i], reach) && !is_crowded(&s->stars, &s->stars.all[i], reach);
    return count;
}

/* The widest that keeps half of the beads. */
static size_t suitable_reach(const stack *s)
{
    const size_t least = (size_t)fmin(fmax(ceil(NARROWEST_REACH * s->stars.width), 4), FARTHEST);
    const size_t usable = count_usable(s, least);
    size_t reach = least;
    while ((double)reach < fmin(WIDEST_REACH * s->stars.width, FARTHEST) &&
           2 * count_usable(s, reach + 1) >= usable)
        reach++;
    return reach;
}

/* The top of the Gaussian through three values, of which the middle one is about the highest. */
static double top_of(double before, double middle, double after)
{
    const double least = 0.01 * middle, low = log(fmax(before, least) / middle),
                 high = log(fmax(after, least) / middle);
    return low + high < 0 ? fmin(fmax((low - high) / (2 * (low + high)), -1), 1) : 0;
}

static void find_centre(bead *b, const stack *s)
{
    for (int axis = 0; axis < 3; axis++) {
        const pel_corner step = {axis == 0, axis == 1, axis == 2}, at = b->at;
        b->offsets[axis] = top_of(
            patch_at(s, (pel_corner){at.front - step.front, at.top - step.top, at.left - step.left}, axis),
            patch_at(s, at, axis),
            patch_at(s, (pel_corner){at.front + step.front, at.top + step.top, at.left + step.left}, axis));
    }
}

static size_t choose_beads(bead *beads, pel_psf_report *report, const stack *s, size_t reach)
{
    size_t count = 0;
    for (const pel_star *star = s->stars.all; star < s->stars.all + s->stars.count && count < MOST_BEADS;
         star++) {
        const pel_corner at = brightest_below(s, star);
        if (value_at(s, at.front, at.top, at.left) >= s->stars.clipped_at)
            report->saturated++;
        else if (!is_framed(s, star, reach) || at.front == 0 ||
                 at.front + 1 == (ptrdiff_t)s->values.shape.slices)
            report->cut_off++;
        else if (is_crowded(&s->stars, star, reach))
            report->crowded++;
        else
            beads[count++] = (bead){at, .amplitude = 1};
    }
    for (size_t i = 0; i < count; i++)
        find_centre(&beads[i], s);
    return count;
}

/* The slices that half of the beads have on their shorter side. */
static size_t suitable_depth(const bead *beads, size_t count, size_t slices)
{
    float depths[MOST_BEADS];
    for (size_t i = 0; i < count; i++)
        depths[i] = (float)pel_min((size_t)beads[i].at.front, slices - 1 - (size_t)beads[i].at.front);
    return count ? pel_min((size_t)pel_quantile(depths, count, 0.5), FARTHEST) : 0;
}

/* ---- Averaging ---- */

static double lanczos(double t)
{
    return fabs(t) < 1e-9     ? 1
           : fabs(t) >= LOBES ? 0
                              : LOBES * sin(M_PI * t) * sin(M_PI * t / LOBES) / (M_PI * M_PI * t * t);
}

/* out[i] = in at i + offset, along the axis whose neighbours are `stride` apart. The ends are continued. */
static void shift(pel_vec out, pel_vec in, size_t side, size_t stride, double offset)
{
    float taps[2 * LOBES + 1], sum = 0;
    for (int k = -LOBES; k <= LOBES; k++)
        sum += taps[k + LOBES] = (float)lanczos(k - offset);
    for (size_t i = 0; i < pel_vec_size(out) && pel_run_ok(out.run); i++) {
        const ptrdiff_t at = (ptrdiff_t)(i / stride % side);
        const float *line = in.data + i - (size_t)at * stride;
        float value = 0;
        for (int k = -LOBES; k <= LOBES; k++)
            value += taps[k + LOBES] *
                     line[pel_edge_index(at + k, (ptrdiff_t)side, PEL_EDGE_SYMMETRIC) * (ptrdiff_t)stride];
        out.data[i] = value / sum;
    }
}

/* Centred, and without the background. Slices beyond the stack are reflections, and are not to be used. */
static void cut_out(pel_vec out, const stack *s, const bead *b)
{
    const pel_shape shape = out.shape;
    const pel_mark mark = pel_run_mark(out.run);
    const pel_vec other = pel_vec_like(out);
    pel_vec_box(other, s->values,
                (pel_corner){b->at.front - (ptrdiff_t)shape.slices / 2, b->at.top - (ptrdiff_t)shape.h / 2,
                             b->at.left - (ptrdiff_t)shape.w / 2},
                PEL_EDGE_SYMMETRIC);
    shift(out, other, shape.slices, shape.h * shape.w, b->offsets[0]);
    shift(other, out, shape.h, shape.w, b->offsets[1]);
    shift(out, other, shape.w, 1, b->offsets[2]);
    PEL_MAP(out, RESCALE, .a = out, .p = s->background, .q = 1);
    pel_run_release(out.run, mark);
}

/* Sets the amplitudes, and leaves out the beads whose cores are unlike the median one. */
static void compare_cores(bead *beads, size_t count, pel_psf_report *report, const stack *s)
{
    const size_t side = 2 * (size_t)fmin(ceil(1.5 * s->stars.width), WIDEST_CORE) + 1;
    const pel_vec cores = pel_vec_host(s->values.run, (pel_shape){count, 1, side, side, side}),
                  usual = pel_vec_like(pel_vec_item(cores, 0));
    float values[MOST_BEADS], misfits[MOST_BEADS];
    for (size_t i = 0; i < count; i++) {
        const pel_vec core = pel_vec_item(cores, i);
        cut_out(core, s, &beads[i]);
        const double sum = pel_vec_mean(core);
        beads[i].amplitude = sum > 0 ? sum : 0;
        if (sum > 0)
            pel_vec_scale(core, 1 / sum, core);
        else
            pel_vec_fill(core, 0);
    }
    for (size_t k = 0; k < pel_vec_size(usual) && pel_run_ok(usual.run); k++) {
        for (size_t i = 0; i < count; i++)
            values[i] = pel_vec_item(cores, i).data[k];
        usual.data[k] = pel_quantile(values, count, 0.5);
    }
    for (size_t i = 0; i < count; i++) {
        const pel_vec core = pel_vec_item(cores, i);
        pel_vec_combine(core, 1, core, -1, usual);
        values[i] = misfits[i] = (float)pel_vec_norm(core);
    }
    const double most =
        fmax(MOST_MISFIT * pel_quantile(values, count, 0.5), LEAST_MISFIT * pel_vec_norm(usual));
    for (size_t i = 0; i < count; i++) {
        const bool misshapen = misfits[i] > most && count > 2; /* Of two, either may be the odd one. */
        report->misshapen += misshapen || beads[i].amplitude == 0;
        beads[i].amplitude *= !misshapen;
    }
}

/* Least squares for each slice: the sum of amplitude times bead, over the sum of the squared amplitudes. */
static void average(pel_vec psf, pel_psf_report *report, const bead *beads, size_t count, const stack *s)
{
    const ptrdiff_t slices = (ptrdiff_t)psf.shape.slices;
    const pel_vec one = pel_vec_like(psf);
    double *weights = pel_run_alloc(psf.run, psf.shape.slices, sizeof *weights);
    pel_vec_fill(psf, 0);
    for (const bead *b = beads; b < beads + count && pel_run_ok(psf.run); b++) {
        if (b->amplitude == 0)
            continue;
        cut_out(one, s, b);
        const bool whole = isfinite(pel_vec_norm(one));
        report->cut_off += !whole;
        report->used += whole;
        for (ptrdiff_t z = 0; z < slices && whole; z++) {
            const pel_vec slice = pel_vec_plane(psf, (size_t)z);
            if (pel_edge_index(b->at.front + z - slices / 2, (ptrdiff_t)s->values.shape.slices,
                               PEL_EDGE_ZERO) < 0)
                continue;
            pel_vec_combine(slice, 1, slice, b->amplitude, pel_vec_plane(one, (size_t)z));
            weights[z] += b->amplitude * b->amplitude;
        }
    }
    if (!report->used || !pel_run_ok(psf.run))
        return;
    for (size_t z = 0; z < psf.shape.slices; z++)
        pel_vec_scale(pel_vec_plane(psf, z), weights[z] > 0 ? 1 / weights[z] : 0, pel_vec_plane(psf, z));
    pel_quieten_psf(psf, s->noise / sqrt(weights[slices / 2]));
    pel_scale_to_unit_sums(psf);
    report->width = pel_run_ok(psf.run) ? pel_width_at(pel_vec_plane(psf, (size_t)slices / 2),
                                                       psf.shape.h / 2, psf.shape.w / 2, psf.shape.w / 2)
                                        : 0;
}

/* The channel that allows least decides. */
static pel_shape suitable_shape(pel_run *run, const pel_image *volume, size_t side)
{
    size_t reach = FARTHEST, depth = FARTHEST;
    for (size_t c = 0; c < volume->channels - volume->alpha; c++) {
        const pel_mark mark = pel_run_mark(run);
        const stack s = read_stack(run, volume, c);
        bead beads[MOST_BEADS];
        if (pel_run_ok(run)) {
            reach = side ? side / 2 : pel_min(reach, suitable_reach(&s));
            depth = pel_min(
                depth, suitable_depth(beads, choose_beads(beads, &(pel_psf_report){0}, &s, pel_max(reach, 2)),
                                      volume->slices));
        }
        pel_run_release(run, mark);
    }
    return (pel_shape){1, volume->channels - volume->alpha, 2 * reach + 1, 2 * reach + 1,
                       2 * pel_max(depth, 1) + 1};
}

pel_vec pel_average_beads(pel_run *run, pel_psf_report *reports, const pel_image *volume, size_t side)
{
    const pel_vec psf = pel_vec_host(run, suitable_shape(run, volume, side));
    const pel_mark mark = pel_run_mark(run);
    for (size_t c = 0; c < psf.shape.c && pel_run_ok(run); c++) {
        const stack s = read_stack(run, volume, c);
        pel_psf_report r = {0};
        bead beads[MOST_BEADS];
        const size_t count = pel_run_ok(run) ? choose_beads(beads, &r, &s, pel_max(psf.shape.w / 2, 2)) : 0;
        if (count)
            compare_cores(beads, count, &r, &s);
        average(pel_vec_channel(psf, c), &r, beads, count, &s);
        if (!r.used)
            pel_run_blame(run, "image", PEL_ERR_ARGUMENT,
                          "channel %zu has no isolated bead that is in focus within the stack: %zu are "
                          "saturated, %zu crowded, %zu misshapen and %zu cut off",
                          c + 1, r.saturated, r.crowded, r.misshapen, r.cut_off);
        if (reports)
            reports[c] = r;
        pel_run_release(run, mark);
    }
    return psf;
}
