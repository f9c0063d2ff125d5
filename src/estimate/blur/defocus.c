/* Each cell's reading of its focus is rough, so neighbours of like colour pool theirs. A cell is sure of a
 * radius if that beats both a sharp picture and a blur too wide to measure, and only there can it be
 * recovered. The sure cells then lend their radius to the plain ones around them, and the cover draws the
 * outline. */
#include "estimate/blur/defocus.h"

#include "base/filter.h"
#include "base/memory.h"
#include "estimate/blur/focus.h"
#include "estimate/blur/marks.h"
#include "estimate/blur/resample.h"
#include "estimate/blur/view.h"
#include "job/kernel.h"

/* A large picture is also read at a half and a quarter of its size, while that has this shorter side. One
 * with more pixels than that has cells of twice the side. */
static const double LEAST_REDUCED_SIDE = 700, MANY_PIXELS = 1.5e6;
enum { CELL = 8, LEAST_SIDE = 4 * PEL_FOCUS_WINDOW };

/* In nats: the most that one cell may say against a class, and the lead from which a cell is sure, or not
 * sharp. */
static const double LOUDEST = 5;
static const double SURE_FROM = 1.2;
static const double BLURRED_FROM = 0.7;

/* A radius below about 3 pixels is the depth of field of many a photograph that is as it should be. */
enum { LEAST_CLASS = 7 };

/* In cells: how far readings are pooled, and how far a sure radius is lent. A change of colour by this much,
 * on
 * [-1, 1], counts as far as either. */
static const double NEAR = 5;
static const double FAR = 16;
static const double COLOUR_STEP = 0.6;

/* A window sees the sharp scene from so many cells away, so the sure cells stop short of the outline. */
enum { RIM = 2 };

/* A blurred cell belongs to a subject if this share of those that it pools with are sure. */
static const double REACHED_FROM = 0.15;

/* A subject is sure of its radius over this share of the picture, and over that if it does not fill the
 * middle. */
static const double LEAST_SUBJECT = 0.015;
static const double LEAST_SUBJECT_ASIDE = 0.03;

/* Where less of the picture than this is sharp, the blur is more likely a shake that was not found. */
static const double LEAST_SHARP = 0.004;

/* A background lies along this share of the frame, and so much further out than what is sharp, where the
 * middle of each side is at 1. Or it only touches the frame, but lies above this share of the height. */
static const double AROUND_FRAME = 0.2;
static const double AROUND_FURTHER = 0.1;
static const double ABOVE_FRAME = 0.03;
static const double ABOVE_ROW = 0.42;

/* How far out the middle reaches, and from where a sharp part is not the subject. */
static const double MIDDLE = 0.35;
static const double OFF_CENTRE = 0.6;

/* In classes. A radius that is too large rings, and one that is too small only leaves some blur. */
static const double CAUTION = 0.2;

/* Radii that are within so many classes of the typical one are taken for it. One test of the cover serves so
 * many classes. */
static const double ALIKE = 0.7;
static const double CLASSES_A_COVER = 3;

/* Planes of cells, at one scale. */
typedef struct reading {
    size_t step, cell; /* The picture is reduced by the first, and a cell has so many of its own pixels. */
    pel_vec costs, colours;
    pel_vec sure;    /* The lead of the best radius where that is sure, and otherwise 0. */
    pel_vec blurred; /* 1 where the cell is not sharp. */
} reading;

/* ---- Pooling along edges, by the domain transform (Gastal and Oliveira 2011). ---- */

static void pool_line(float *values, const float *kept, size_t count, size_t stride)
{
    for (size_t i = stride; i < count * stride; i += stride)
        values[i] += kept[i] * (values[i - stride] - values[i]);
    for (size_t i = (count - 1) * stride; i > 0; i -= stride)
        values[i - stride] += kept[i] * (values[i] - values[i - stride]);
}

/* The share that carries over to each cell from the one `stride` before it. */
static void find_kept(pel_vec kept, pel_vec colours, size_t stride, double reach, double whole_reach)
{
    const size_t area = pel_run_ok(kept.run) ? pel_vec_size(kept) : 0;
    for (size_t i = stride; i < area; i++) {
        double change = 0;
        for (size_t c = 0; c < colours.shape.c; c++)
            change += fabsf(colours.data[c * area + i] - colours.data[c * area + i - stride]);
        const double distance = 1 + whole_reach * change / (double)colours.shape.c / COLOUR_STEP;
        kept.data[i] = (float)exp(-M_SQRT2 * distance / reach);
    }
}

static void pool(pel_vec planes, pel_vec colours, double reach)
{
    const size_t h = planes.shape.h, w = planes.shape.w;
    const pel_vec across = pel_vec_like(pel_vec_plane(planes, 0)), down = pel_vec_like(across);
    for (int pass = 1; pass <= 2; pass++) {
        find_kept(across, colours, 1, 2 * reach / sqrt(5) / pass, NEAR);
        find_kept(down, colours, w, 2 * reach / sqrt(5) / pass, NEAR);
        for (size_t k = 0; k < pel_vec_planes(planes) && pel_run_poll(planes.run); k++) {
            float *plane = pel_vec_plane(planes, k).data;
            for (size_t y = 0; y < h; y++)
                pool_line(plane + y * w, across.data + y * w, w, 1);
            for (size_t x = 0; x < w; x++)
                pool_line(plane + x, down.data + x, h, w);
        }
    }
}

/* ---- Where a radius is sure. ---- */

static size_t best_radius(const float *costs, size_t stride, size_t least)
{
    size_t best = least;
    for (size_t k = least; k <= PEL_FOCUS_RADII; k++)
        best = costs[k * stride] < costs[best * stride] ? k : best;
    return best;
}

static void find_sure(const reading *r)
{
    const pel_mark mark = pel_run_mark(r->costs.run);
    const pel_vec pooled = pel_vec_clone(r->costs);
    pool(pooled, r->colours, NEAR);
    const size_t area = pel_run_ok(pooled.run) ? pel_vec_size(r->sure) : 0;
    for (size_t i = 0; i < area; i++) {
        const float *costs = pooled.data + i;
        const size_t best = best_radius(costs, area, 1);
        const float sharp = costs[PEL_FOCUS_SHARP * area], other = costs[PEL_FOCUS_OTHER * area];
        const float lead = fminf(sharp, other) - costs[best * area];
        r->sure.data[i] = best >= LEAST_CLASS && best < PEL_FOCUS_RADII && lead > SURE_FROM ? lead : 0;
        r->blurred.data[i] =
            sharp - fminf(other, costs[best_radius(costs, area, LEAST_CLASS) * area]) > BLURRED_FROM;
    }
    pel_run_release(pooled.run, mark);
}

/* Where a cell lies: 0 in the middle, and 1 in the middle of each side. */
static double outwardness(size_t i, pel_shape cells)
{
    const size_t row = i / cells.w;
    return hypot((2 * (double)row + 1) / (double)cells.h - 1,
                 (2 * (double)(i % cells.w) + 1) / (double)cells.w - 1);
}

static double mean_outwardness_of_sharp(pel_vec blurred)
{
    double sum = 0, count = 0;
    for (size_t i = 0; i < pel_vec_size(blurred); i++) {
        sum += (1 - blurred.data[i]) * outwardness(i, blurred.shape);
        count += 1 - blurred.data[i];
    }
    return count > LEAST_SUBJECT * (double)pel_vec_size(blurred) ? sum / count : INFINITY;
}

/* A blurred region: the shares that it has of the picture's cells as sure ones, of the frame and of the
 * middle; and where those sure cells lie. */
typedef struct region {
    double sure, frame, middle;
    double outwardness, row; /* The row is a share of the height. */
} region;

static region region_of(const reading *r, const size_t *cells, size_t count)
{
    const pel_shape shape = r->sure.shape;
    const double area = (double)(shape.h * shape.w);
    region sums = {.sure = 1e-9};
    for (const size_t *i = cells; i < cells + count; i++) {
        const size_t row = *i / shape.w, column = *i % shape.w;
        const bool sure = r->sure.data[*i] > 0;
        sums.sure += sure;
        sums.frame += row == 0 || row == shape.h - 1 || column == 0 || column == shape.w - 1;
        sums.middle += outwardness(*i, shape) < MIDDLE;
        sums.outwardness += sure * outwardness(*i, shape);
        sums.row += sure * ((double)row + 0.5) / (double)shape.h;
    }
    return (region){sums.sure / area, sums.frame / (2 * (double)(shape.h + shape.w)),
                    sums.middle / (M_PI / 4 * MIDDLE * MIDDLE * area), sums.outwardness / sums.sure,
                    sums.row / sums.sure};
}

/* A photographer puts the subject towards the middle. Blur around a sharp one, or above it, was meant. */
static bool is_subject(region r, double sharp_outwardness)
{
    const bool around = r.frame > AROUND_FRAME && r.outwardness > sharp_outwardness + AROUND_FURTHER;
    if (r.middle > 0.5)
        return r.sure >= LEAST_SUBJECT && (!around || sharp_outwardness > OFF_CENTRE);
    const bool above = r.frame > ABOVE_FRAME && r.row < ABOVE_ROW;
    return r.sure >= LEAST_SUBJECT_ASIDE && !around && !above;
}

static void keep_subjects(const reading *r)
{
    const pel_vec rest = pel_vec_clone(r->blurred);
    size_t *cells = pel_run_alloc(rest.run, pel_vec_size(rest), sizeof *cells);
    if (!cells)
        return;
    const double sharp_outwardness = mean_outwardness_of_sharp(r->blurred);
    for (size_t start = 0; start < pel_vec_size(rest); start++) {
        const size_t count = rest.data[start] > 0 ? pel_take_island(cells, rest, start, 1) : 0;
        if (count && !is_subject(region_of(r, cells, count), sharp_outwardness))
            for (size_t i = 0; i < count; i++)
                r->sure.data[cells[i]] = 0;
    }
}

static reading read_at(pel_vec image, pel_vec grey, size_t step)
{
    const pel_vec reduced =
        step == 1 ? grey : pel_vec_resized(grey, grey.shape.h / step, grey.shape.w / step);
    if (step > 1)
        pel_resample(reduced, grey, ((double)step - 1) / 2, ((double)step - 1) / 2, (double)step,
                     PEL_EDGE_SYMMETRIC);
    const size_t cell = (double)pel_vec_size(reduced) > MANY_PIXELS ? 2 * CELL : CELL;
    const pel_vec costs = pel_read_focus(reduced, cell), plane = pel_vec_plane(costs, 0);
    const reading r = {step,
                       step * cell,
                       costs,
                       pel_vec_resized(image, costs.shape.h, costs.shape.w),
                       pel_vec_like(plane),
                       pel_vec_like(plane)};
    PEL_MAP(costs, CLAMP, .a = costs, .p = 0, .q = LOUDEST);
    for (size_t c = 0; c < image.shape.c; c++)
        pel_take_means(pel_vec_plane(r.colours, c), pel_vec_plane(image, c), r.cell);
    find_sure(&r);
    keep_subjects(&r);
    return r;
}

static double plainly_sharp_share(pel_vec costs)
{
    const size_t area = pel_run_ok(costs.run) ? costs.shape.h * costs.shape.w : 0;
    double share = 0;
    for (const float *cell = costs.data; cell < costs.data + area; cell++) {
        const float blurred =
            fminf(cell[PEL_FOCUS_OTHER * area], cell[best_radius(cell, area, LEAST_CLASS) * area]);
        share += (blurred - cell[PEL_FOCUS_SHARP * area] > LOUDEST / 2) / (double)area;
    }
    return share;
}

/* At the scale where most is sure. */
static reading read_picture(pel_vec image)
{
    const pel_vec grey = pel_grey_of(image, false);
    const double side = (double)pel_min(grey.shape.h, grey.shape.w);
    reading best = read_at(image, grey, 1);
    for (size_t step = 2; side / (double)step >= LEAST_REDUCED_SIDE; step *= 2) {
        const reading next = read_at(image, grey, step);
        best = pel_vec_mean(next.sure) > pel_vec_mean(best.sure) ? next : best;
    }
    return best;
}

/* ---- The map. ---- */

/* The class of least cost, between the whole ones by a parabola. */
static float best_place(const float *costs, size_t stride)
{
    const size_t best = pel_min(best_radius(costs, stride, LEAST_CLASS), PEL_FOCUS_RADII - 1);
    const float before = costs[(best - 1) * stride], after = costs[(best + 1) * stride];
    const float bend = before + after - 2 * costs[best * stride];
    return (float)best + (bend > 0 ? pel_clampf((before - after) / (2 * bend), -0.5F, 0.5F) : 0);
}

/* Each cell's class by the sure cells around it. Returns the one that suits them all best. */
static double lend_radii(pel_vec places, const reading *r)
{
    const pel_vec pooled = pel_vec_like(r->costs);
    pel_vec_multiply(pooled, r->costs, r->sure);
    float overall[PEL_FOCUS_CLASSES];
    for (size_t k = 0; k < PEL_FOCUS_CLASSES; k++)
        overall[k] = (float)pel_vec_mean(pel_vec_plane(pooled, k));
    const float typical = best_place(overall, 1);
    pool(pooled, r->colours, FAR);
    const size_t area = pel_run_ok(places.run) ? pel_vec_size(places) : 0;
    for (size_t i = 0; i < area; i++) {
        const float away = best_place(pooled.data + i, area) - typical;
        places.data[i] = typical + away * pel_clampf(2 * fabsf(away) / (float)ALIKE - 2, 0, 1);
    }
    return typical;
}

/* 1 around the sure cells, and in the blurred ones that they reach without crossing an edge. */
static pel_vec extent_of(const reading *r)
{
    const pel_vec extent = pel_vec_like(r->sure), reached = pel_vec_like(extent);
    PEL_MAP(extent, ABOVE, .a = r->sure, .p = 0);
    pel_vec_copy(reached, extent);
    pool(reached, r->colours, NEAR);
    PEL_MAP(reached, ABOVE, .a = reached, .p = REACHED_FROM);
    PEL_MAP(extent, ADD_PRODUCT, .a = extent, .b = reached, .c = r->blurred);
    const size_t rim = pel_ceil_div((size_t)RIM * CELL * r->step, r->cell);
    pel_widen(extent, rim);
    pel_vec_copy(reached, extent);
    pel_widen(reached, rim);
    PEL_MAP(reached, BLEND, .a = reached, .b = r->blurred, .p = 0);
    PEL_MAP(extent, MAXIMUM, .a = extent, .b = reached);
    pel_vec_box_mean(extent, extent, 1);
    return extent;
}

double pel_defocus_radius(const pel_defocus *found, double layer)
{
    return pel_focus_radius(found->first + layer);
}

/* One layer has the typical class. The places become levels among them. */
static pel_defocus choose_layers(pel_vec places, pel_vec extent, double typical, size_t step)
{
    double low = typical, high = typical;
    for (size_t i = 0; i < pel_vec_size(places) && pel_run_ok(places.run); i++) {
        low = extent.data[i] > 0.5F ? fmin(low, places.data[i]) : low;
        high = extent.data[i] > 0.5F ? fmax(high, places.data[i]) : high;
    }
    const double below = round(typical - low), above = round(high - typical);
    PEL_MAP(places, AFFINE, .a = places, .p = 1, .q = below - typical);
    PEL_MAP(places, CLAMP, .a = places, .p = 0, .q = below + above);
    const double classes_an_octave = M_LN2 / log(pel_focus_radius(2) / pel_focus_radius(1));
    pel_defocus found = {(size_t)(below + above) + 1,
                         typical - below - CAUTION + classes_an_octave * log2((double)step)};
    found.typical = (size_t)below;
    found.most = pel_defocus_radius(&found, below + above);
    return found;
}

/* Takes from the cover whatever is sharper than its layer. */
static void draw_outline(pel_vec cover, pel_vec level, const pel_defocus *found,
                         const pel_cover_question *question)
{
    const pel_vec fitting = pel_vec_like(cover), own = pel_vec_like(cover);
    const pel_mark mark = pel_run_mark(cover.run);
    const double tests = ceil((double)found->layers / CLASSES_A_COVER), span = (double)found->layers / tests;
    for (int i = 0; i < tests; i++) {
        const double layer = (i + 0.5) * span - 0.5;
        const pel_blur disk = {PEL_BLUR_DISK, .size = pel_defocus_radius(found, layer)};
        pel_find_cover(own, question, pel_shaped_kernel(cover.run, &disk));
        const pel_vec share = pel_vec_clone(level);
        pel_ramp(share, layer - span, layer);
        if (i == 0)
            pel_vec_copy(fitting, own);
        else
            PEL_MAP(fitting, MIX, .a = fitting, .b = own, .c = share);
        pel_run_release(cover.run, mark);
    }
    pel_vec_multiply(cover, cover, fitting);
}

static pel_defocus draw_map(pel_vec level, pel_vec cover, pel_vec image)
{
    const pel_mark mark = pel_run_mark(level.run);
    const reading r = read_picture(image);
    pel_defocus found = {0};
    const double sharp = plainly_sharp_share(r.costs);
    if (pel_vec_mean(r.sure) > 0 && sharp >= LEAST_SHARP) {
        const pel_vec places = pel_vec_like(r.sure), extent = extent_of(&r);
        found = choose_layers(places, extent, lend_radii(places, &r), r.step);
        pel_vec_box_mean(places, places, 1);
        pel_spread_cells(level, places, r.cell);
        pel_spread_cells(cover, extent, r.cell);
        pel_ramp(cover, 0.01, 0.99);
    }
    found.sharp = sharp;
    pel_run_release(level.run, mark);
    return found;
}

pel_defocus pel_map_defocus(pel_vec level, pel_vec cover, const pel_cover_question *question)
{
    if (pel_min(level.shape.h, level.shape.w) < LEAST_SIDE)
        return (pel_defocus){0};
    const pel_defocus found = draw_map(level, cover, question->image);
    if (!found.layers)
        return found;
    const pel_mark mark = pel_run_mark(level.run);
    draw_outline(cover, level, &found, question);
    pel_run_release(level.run, mark);
    return pel_vec_mean(cover) >= LEAST_SUBJECT ? found : (pel_defocus){.sharp = found.sharp};
}
