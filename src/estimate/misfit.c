/* An error in the kernel hardly shows in the blurred picture, but a bold linear solve turns it into ringing.
 * A network that is shown a bold and a timid solve tells that from detail, and from the noise's own share. */
#include "estimate/misfit.h"

#include "base/filter.h"
#include "base/memory.h"
#include "base/quantile.h"
#include "likelihood/likelihood.h"
#include "operators/operators.h"
#include "priors/estimators.h"

enum {
    MOST_CROPS = 3,  /* Along each side, from corner to corner. */
    CROP_CORE = 192, /* A crop is this much larger than the kernel, unless that is most of the picture. */
    MOST_TILES = 2 * MOST_CROPS, /* Along each side of the picture. */
    MOST_REGIONS = MOST_TILES * MOST_TILES,
    BLOCKS = PEL_BLOCKS_ACROSS * PEL_BLOCKS_ACROSS,
};

static const double BOLD = 0.03, TIMID = 0.001; /* The prior variances of the two solves. */

/* A tile counts if it is nearly all measured and trusted. */
static const double LEAST_WEIGHT = 0.98;

/* No region counts for more than the one with this rank, so that one lamp does not soften a whole picture. */
static const double DECIDING_SHARE = 0.85;

/* Above this, the noise is raised so far that other frequencies matter, and they are asked about. */
static const double ASK_AGAIN = 0.3;

/* An error in a kernel only shows, and only rings, where its gain is below ERASED_BELOW. If that is less than
 * this share of the spectrum, the readings are mostly of crisp detail, and count in proportion. */
static const double ERASED_BELOW = 0.1, TELLING_SHARE = 0.2;

typedef struct axis {
    size_t length, side, crops, tiles, tile;
} axis;

static axis axis_of(size_t length, size_t kernel)
{
    const size_t side = 2 * length < 3 * (CROP_CORE + kernel) ? length : CROP_CORE + kernel;
    const size_t crops = pel_min(pel_ceil_div(length, side), MOST_CROPS);
    return (axis){length, side, crops,
                  crops > 1 ? 2 : pel_min(pel_max((side + 16) / (PEL_TILE + 16), 1), MOST_TILES),
                  pel_min(side, PEL_TILE)};
}

static size_t crop_start(axis a, size_t i)
{
    return a.crops > 1 ? i * (a.length - a.side) / (a.crops - 1) : 0;
}

/* Each in the middle of its share of the crop. */
static size_t tile_start(axis a, size_t i)
{
    return (2 * i + 1) * a.side / (2 * a.tiles) - a.tile / 2;
}

typedef struct probe {
    const pel_plan *plan;
    pel_vec kernel;
    double noise, raised; /* The solves assume noise e^raised. */
    double unit;          /* What that noise would put between them. */
    axis rows, columns;

    pel_vec planes;
    float row[MOST_REGIONS], column[MOST_REGIONS];
    double detail; /* The sum of the crops' mean squares. */
    size_t crops;
} probe;

static pel_vec coarse_transfer(pel_vec kernel)
{
    const size_t side = pel_fft_good_size(pel_max(2 * pel_max(kernel.shape.h, kernel.shape.w), 128));
    return pel_transfer_function(kernel, side, side);
}

static double weight_of_readings(pel_vec kernel)
{
    const pel_vec transfer = coarse_transfer(kernel);
    const size_t count = pel_run_ok(kernel.run) ? pel_vec_size(transfer) / 2 : 0;
    double erased = 0;
    for (size_t i = 0; i < count; i++)
        erased += hypotf(transfer.data[2 * i], transfer.data[2 * i + 1]) < ERASED_BELOW;
    return fmin(erased / (double)pel_max(count, 1) / TELLING_SHARE, 1);
}

/* The root mean square of the filter (1 - H) conj(H) (1 / (|H|^2 + sigma^2 / BOLD) - the same for TIMID). */
static double gain_between_solves(pel_vec kernel, double sigma)
{
    const pel_mark mark = pel_run_mark(kernel.run);
    const pel_vec transfer = coarse_transfer(kernel);
    const size_t count = pel_run_ok(kernel.run) ? pel_vec_size(transfer) / 2 : 0;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        const double re = transfer.data[2 * i], im = transfer.data[2 * i + 1], power = re * re + im * im;
        const double difference = 1 / (power + sigma * sigma / BOLD) - 1 / (power + sigma * sigma / TIMID);
        squares += power * (power - 2 * re + 1) * difference * difference;
    }
    pel_run_release(kernel.run, mark);
    return fmax(sqrt(squares / (double)pel_max(count, 1)), 1e-6);
}

/* In the light of the blur, with black at -1, and scaled so that the noise keeps its mean square. */
static pel_vec in_light(pel_vec stored, pel_light light)
{
    const pel_vec picture = pel_vec_clone(stored);
    if (light != PEL_LIGHT_LINEAR)
        return picture;
    PEL_MAP(picture, DECODE_SLOPE, .a = stored);
    const double slope = pel_vec_norm(picture) / sqrt((double)pel_vec_size(picture));
    PEL_MAP(picture, DECODE, .a = stored);
    PEL_MAP(picture, AFFINE, .a = picture, .p = 1 / slope, .q = -1);
    return picture;
}

/* What the network is shown of one crop. All three have its size. */
typedef struct views {
    pel_vec bold, timid, picture;
} views;

static void solve_both(views *v, const probe *p, pel_rect crop)
{
    const pel_vec known = pel_vec_part(p->plan->known, crop);
    pel_run *run = v->picture.run;
    pel_plan plan = pel_plan_of(v->picture, p->kernel, p->noise * exp(p->raised));
    const pel_blur_field part = pel_field_part(&p->plan->field, crop);
    plan.field = pel_field_of_plane(&part, p->plan->y.shape.c / 2);
    if (p->plan->boundary == PEL_BOUNDARY_PERIODIC && p->rows.crops * p->columns.crops == 1)
        plan.boundary = PEL_BOUNDARY_PERIODIC; /* The crop is the whole picture. */
    if (known.data && pel_vec_mean(known) < 1) {
        plan.known = known;
        pel_vec_multiply(plan.y, plan.y, known);
    }
    const pel_likelihood *l = pel_likelihood_of(run, &plan);
    if (!l)
        return;
    pel_solver solver = pel_likelihood_solver(l, true);
    solver.max_iterations *= solver.cold_factor;
    const pel_vec guess = pel_vec_new(run, l->a->domain), z = pel_vec_like(guess);
    l->guess(l, &solver, guess);
    pel_solver_suggest(&solver, guess);
    pel_solve(&solver, z, guess, TIMID);
    v->timid = pel_likelihood_frame(l, z);
    pel_solve(&solver, z, guess, BOLD);
    v->bold = pel_likelihood_frame(l, z);
    v->picture = pel_likelihood_frame(l, guess);
}

static void describe(pel_vec planes, const probe *p, const views *v, size_t top, size_t left)
{
    const pel_vec from[] = {v->bold, v->timid, v->picture, v->picture};
    pel_vec plane[8];
    for (size_t i = 0; i < PEL_COUNT(plane); i++)
        plane[i] = pel_vec_plane(planes, i);
    for (size_t i = 0; i < PEL_COUNT(from); i++)
        pel_vec_window(plane[2 + i], from[i], (ptrdiff_t)top, (ptrdiff_t)left, PEL_EDGE_SYMMETRIC);
    const double centre = pel_vec_mean(plane[4]);
    for (size_t i = 0; i < 2; i++) {
        pel_vec_combine(plane[i], 1, plane[2 + i], -1, plane[3 + i]);
        PEL_MAP(plane[i], ASINH, .a = plane[i], .p = 1 / ((i ? 8 : 2) * p->unit));
    }
    for (size_t i = 2; i < 5; i++)
        PEL_MAP(plane[i], ASINH, .a = plane[i], .p = 2, .q = -2 * centre);
    PEL_MAP(plane[5], CLAMP, .a = plane[5], .p = -2, .q = 2);
    pel_vec_fill(plane[6], log(p->unit) / 3 + 1);
    pel_vec_fill(plane[7], p->raised);
}

/* The mean square of what is between about 4 and 16 pixels across. */
static double detail_of(pel_vec x)
{
    const pel_vec fine = pel_vec_like(x), coarse = pel_vec_like(x);
    pel_vec_box_mean(fine, x, 1);
    pel_vec_box_mean(coarse, fine, 3);
    pel_vec_combine(fine, 1, fine, -1, coarse);
    return pel_vec_dot(fine, fine) / (double)pel_max(pel_vec_size(x), 1);
}

static bool trusted(const probe *p, size_t top, size_t left)
{
    const pel_rect tile = {left, top, p->columns.tile, p->rows.tile};
    const pel_vec weights[] = {p->plan->known, p->plan->weights, p->plan->field.cover};
    for (size_t i = 0; i < PEL_COUNT(weights); i++)
        if (weights[i].data && pel_vec_mean(pel_vec_part(pel_vec_plane(weights[i], 0), tile)) < LEAST_WEIGHT)
            return false;
    return true;
}

static void add_crop(probe *p, size_t top, size_t left)
{
    const pel_plan *plan = p->plan;
    const pel_mark mark = pel_run_mark(plan->y.run);
    const axis rows = p->rows, columns = p->columns;
    const pel_rect crop = {left, top, columns.side, rows.side};
    views v = {.picture =
                   in_light(pel_vec_part(pel_vec_plane(plan->y, plan->y.shape.c / 2), crop), plan->light)};
    for (size_t i = 0; i < rows.tiles * columns.tiles && pel_run_poll(plan->y.run); i++) {
        const size_t y = tile_start(rows, i / columns.tiles), x = tile_start(columns, i % columns.tiles);
        if (!trusted(p, top + y, left + x))
            continue;
        if (!v.bold.data)
            solve_both(&v, p, crop);
        if (!pel_run_ok(plan->y.run))
            break;
        const size_t n = p->planes.shape.n++;
        p->row[n] = ((float)(top + y) + (float)rows.tile / 2) / (float)rows.length;
        p->column[n] = ((float)(left + x) + (float)columns.tile / 2) / (float)columns.length;
        describe(pel_vec_item(p->planes, n), p, &v, y, x);
    }
    if (v.bold.data) {
        p->detail += detail_of(v.timid);
        p->crops++;
    }
    pel_run_release(plan->y.run, mark);
}

/* The mean of the squared factors, over a tile's blocks. */
static float squared_factor(pel_vec answers)
{
    float sum = 0;
    for (size_t i = 0; i < BLOCKS; i++)
        sum += expf(2 * pel_clampf(answers.data[i], 0, 10));
    return sum / BLOCKS;
}

static pel_misfit pool(const probe *p, pel_vec answers)
{
    const size_t count = pel_run_ok(answers.run) ? answers.shape.n : 0;
    if (!count)
        return (pel_misfit){0};
    float squares[MOST_REGIONS];
    size_t worst = 0;
    for (size_t i = 0; i < count; i++) {
        squares[i] = squared_factor(pel_vec_item(answers, i));
        worst = squares[i] > squares[worst] ? i : worst;
    }
    pel_misfit found = {true, .worst = logf(squares[worst]) / 2, p->row[worst], p->column[worst]};
    const float most = pel_quantile(squares, count, DECIDING_SHARE);
    for (size_t i = 0; i < count; i++)
        found.overall += fminf(squares[i], most) / (float)count;
    found.overall = log(found.overall) / 2;
    found.detail = sqrt(p->detail / (double)p->crops);
    return found;
}

static pel_misfit ask(const pel_plan *plan, double noise, double raised)
{
    if (pel_min(plan->y.shape.h, plan->y.shape.w) < PEL_TILE / 2)
        return (pel_misfit){0};
    pel_run *run = plan->y.run;
    const pel_mark mark = pel_run_mark(run);
    const pel_vec kernel = pel_vec_plane(plan->kernel, plan->kernel.shape.c / 2);
    probe p = {plan,
               kernel,
               noise,
               raised,
               gain_between_solves(kernel, noise * exp(raised)) * noise * exp(raised),
               axis_of(plan->y.shape.h, kernel.shape.h),
               axis_of(plan->y.shape.w, kernel.shape.w)};
    p.planes = pel_question_planes(run, PEL_ASK_MISFIT,
                                   p.rows.crops * p.rows.tiles * p.columns.crops * p.columns.tiles);
    p.planes.shape.n = 0;
    for (size_t i = 0; i < p.rows.crops * p.columns.crops; i++)
        add_crop(&p, crop_start(p.rows, i / p.columns.crops), crop_start(p.columns, i % p.columns.crops));
    pel_misfit found = pool(&p, pel_ask(PEL_ASK_MISFIT, p.planes));
    const double weight = weight_of_readings(kernel);
    found.overall *= weight;
    found.worst *= weight;
    pel_run_release(run, mark);
    return found;
}

pel_misfit pel_measure_misfit(const pel_plan *plan, double noise)
{
    const pel_misfit first = ask(plan, noise, 0);
    return first.overall > ASK_AGAIN ? ask(plan, noise, first.overall) : first;
}

/* Half the noise is declared, since the network reads a slight misfit as none. The noise alone then reads as
 * 2, or as less in linear light, where it is uneven: only what is above that is evidence. */
double pel_misfit_saved_in_light(const pel_plan *plan, double noise)
{
    pel_plan stored = *plan, linear = *plan;
    stored.light = PEL_LIGHT_STORED;
    linear.light = PEL_LIGHT_LINEAR;
    return fmax(ask(&stored, noise / 2, 0).overall, M_LN2) - fmax(ask(&linear, noise / 2, 0).overall, M_LN2);
}
