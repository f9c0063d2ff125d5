/* A point of light that raises one pixel by e raises its neighbours by at least spread e, where the kernel
 * gives the spread. The neighbours are ranked, since two hot pixels may touch. */
#include "estimate/stuck.h"

#include "base/memory.h"

enum { RANKS = 2, AROUND = 8 };

/* The spread of the sharpest optics: a Gaussian of 0.4 pixels. Resampling gives as much to anything that is
 * so far outside the range. */
static const double LEAST_SPREAD = 0.04, FAR_OUTSIDE = 8;

/* The neighbours must have less than this share of what they should, by so many standard deviations. */
static const double SHORTFALL = 0.5, DEVIATIONS = 6;

/* On [-1, 1]: the rounding of floats, which a picture without noise still has. */
static const double LEAST_DEVIATION = 1e-6;

typedef struct search {
    pel_vec y, known;
    const pel_noise_model *noise;
    double photon; /* The step of one. In the dark, a few of them lie far outside the usual noise. */
    double spread[RANKS];
    pel_vec repaired;       /* The plane of which y is a copy, so that no row reads what another writes. */
    size_t channel, *found; /* How many, in each row. */
} search;

/* In rising order. Past the edge is a reflection, or for a kernel nothing. */
static void neighbours(float around[AROUND], pel_vec plane, size_t y, size_t x, ptrdiff_t away, pel_edge edge)
{
    size_t count = 0;
    for (ptrdiff_t i = 0; i < 9; i++) {
        const ptrdiff_t row =
            pel_edge_index((ptrdiff_t)y + away * (i / 3 - 1), (ptrdiff_t)plane.shape.h, edge);
        const ptrdiff_t column =
            pel_edge_index((ptrdiff_t)x + away * (i % 3 - 1), (ptrdiff_t)plane.shape.w, edge);
        if (i == 4)
            continue;
        const float value = row < 0 || column < 0 ? 0 : plane.data[row * (ptrdiff_t)plane.shape.w + column];
        size_t at = count++;
        for (; at > 0 && around[at - 1] > value; at--)
            around[at] = around[at - 1];
        around[at] = value;
    }
}

/* The least, over the kernel's bright values, of a neighbour of that rank over the value itself. */
static double spread_of(pel_vec kernel, size_t rank)
{
    double least = 1;
    for (size_t p = 0; p < pel_vec_planes(kernel); p++) {
        const pel_vec plane = pel_vec_plane(kernel, p);
        float peak = 0, around[AROUND];
        for (size_t i = 0; i < pel_vec_size(plane); i++)
            peak = fmaxf(peak, plane.data[i]);
        for (size_t i = 0; i < pel_vec_size(plane); i++) {
            if (plane.data[i] < 0.3F * peak)
                continue;
            neighbours(around, plane, i / plane.shape.w, i % plane.shape.w, 1, PEL_EDGE_ZERO);
            least = fmin(least, fmax(around[AROUND - 1 - rank] / plane.data[i], 0));
        }
    }
    return least;
}

/* The ground is sought further out too. Otherwise the tip of a cone, which a disk makes of a disk, would seem
 * to stand alone above its eight neighbours. */
static bool is_stuck(const search *s, size_t y, size_t x, const float around[AROUND])
{
    const unsigned channel = s->channel % 3;
    const float value = s->y.data[y * s->y.shape.w + x];
    float further[AROUND];
    neighbours(further, s->y, y, x, 2, PEL_EDGE_MIRROR);
    const double deviation = LEAST_DEVIATION + hypot(pel_noise_at(s->noise, channel, around[AROUND / 2]),
                                                     2 * pel_noise_of_jpeg(s->noise));
    const bool hot = value > around[AROUND / 2];
    const double ground = hot ? fminf(around[0], further[0]) : fmaxf(around[AROUND - 1], further[AROUND - 1]);
    for (size_t rank = 0; rank < RANKS; rank++) {
        const double spread = fmax(s->spread[rank], fabsf(value) > FAR_OUTSIDE ? LEAST_SPREAD : 0);
        const double neighbour = around[hot ? AROUND - 1 - rank : rank];
        if (SHORTFALL * spread * fabs(value - ground) >
            fabs(neighbour - ground) + DEVIATIONS * hypot(deviation, s->photon))
            return true;
    }
    return false;
}

/* A hole's value says nothing about the pixel beside it. */
static bool is_among_known(const search *s, size_t y, size_t x)
{
    if (!s->known.data)
        return true;
    float around[AROUND];
    neighbours(around, s->known, y, x, 1, PEL_EDGE_MIRROR);
    return s->known.data[y * s->y.shape.w + x] > 0 && around[0] > 0;
}

static void repair_row(void *context, size_t y, __attribute__((unused)) size_t worker)
{
    const search *s = context;
    const size_t w = s->y.shape.w;
    const float *row = s->y.data + y * w, *other = y ? row - w : row + w;
    const float least = (float)(2 * DEVIATIONS * s->noise->typical / 3); /* A first sieve, for speed. */
    for (size_t x = 0; x < w; x++) {
        if (s->spread[0] == 0 && fabsf(row[x]) <= FAR_OUTSIDE) /* Any such value could be a point of light. */
            continue;
        const float beside = row[x ? x - 1 : 1];
        if (fmaxf(fabsf(row[x] - other[x]), fabsf(row[x] - beside)) <
                least + SHORTFALL * fabsf(other[x] - beside) ||
            !is_among_known(s, y, x))
            continue;
        float around[AROUND];
        neighbours(around, s->y, y, x, 1, PEL_EDGE_MIRROR);
        if (is_stuck(s, y, x, around)) {
            s->repaired.data[y * w + x] = (around[AROUND / 2 - 1] + around[AROUND / 2]) / 2;
            s->found[y]++;
        }
    }
}

void pel_repair_stuck_pixels(pel_job *job, const pel_noise *noise, bool counted)
{
    const pel_plan *plan = &job->plan;
    const size_t h = plan->y.shape.h;
    if (pel_min(h, plan->y.shape.w) < 3 || !pel_run_ok(&job->run))
        return;
    const pel_mark mark = pel_run_mark(&job->run);
    search s = {pel_vec_like(pel_vec_plane(plan->y, 0)), plan->known, &noise->model,
                .photon = fmax(noise->slope, plan->photons.gain),
                .found = pel_run_alloc(&job->run, h, sizeof(size_t))};
    for (size_t rank = 0; rank < RANKS; rank++) /* On a coarser grid a Gaussian falls off with that power. */
        s.spread[rank] = plan->kernel.data ? pow(spread_of(plan->kernel, rank), pow((double)plan->scale, 2))
                         : counted         ? LEAST_SPREAD
                                           : 0;
    for (; s.channel < plan->y.shape.c; s.channel++) {
        s.repaired = pel_vec_plane(plan->y, s.channel);
        pel_vec_copy(s.y, s.repaired);
        pel_run_parallel(&job->run, h, 256, repair_row, &s);
    }
    size_t found = 0;
    for (size_t y = 0; y < h && s.found; y++)
        found += s.found[y];
    if (found)
        pel_note(job, "repaired %zu hot or dead pixels", found);
    pel_run_release(&job->run, mark);
}
