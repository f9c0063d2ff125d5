#include "restore/ghosts.h"

#include "base/filter.h"
#include "estimate/blur/marks.h"

enum { LEAST_CELL = 16 };

/* Detail is the mean of 3x3 pixels less that of 9x9, and has this share of white noise's power. */
static const double NOISE_SHARE = 1. / 9 - 1. / 81;

/* A place is empty if its detail has at most so many times that power. */
static const double EMPTY_WITHIN = 2.5;

/* The mean square of the detail, in each cell. */
static pel_vec detail_power(pel_vec plane, size_t cell)
{
    const pel_vec cells = pel_vec_resized(plane, plane.shape.h / cell, plane.shape.w / cell);
    const pel_mark mark = pel_run_mark(plane.run);
    const pel_vec fine = pel_vec_like(plane), coarse = pel_vec_like(plane);
    PEL_MAP(fine, CLAMP, .a = plane, .p = -1, .q = 1);
    pel_vec_box_mean(coarse, fine, 4);
    pel_vec_box_mean(fine, fine, 1);
    pel_vec_combine(fine, 1, fine, -1, coarse);
    pel_vec_multiply(fine, fine, fine);
    pel_take_means(cells, fine, cell);
    pel_run_release(plane.run, mark);
    return cells;
}

/* 1 in each cell that has detail or a value that is not trusted, or whose neighbour has. A kernel reaches no
 * further than that. */
static pel_vec occupied_cells(const pel_likelihood *l, size_t channel, size_t cell, double noise)
{
    const pel_plan *plan = &l->plan;
    const pel_vec occupied = detail_power(pel_vec_plane(plan->y, channel), cell);
    PEL_MAP(occupied, ABOVE, .a = occupied, .p = EMPTY_WITHIN * NOISE_SHARE * noise * noise);
    if (l->weights.data) {
        const pel_vec distrusted = pel_vec_like(occupied);
        pel_take_means(distrusted, pel_vec_on_host(pel_vec_plane(l->weights, channel % l->weights.shape.c)),
                       cell);
        pel_invert(distrusted);
        PEL_MAP(distrusted, ABOVE, .a = distrusted, .p = 0.01);
        PEL_MAP(occupied, MAXIMUM, .a = occupied, .b = distrusted);
    }
    pel_widen(occupied, 1);
    return occupied;
}

double pel_ghost_strength(const pel_likelihood *l, pel_vec x, double noise)
{
    const pel_plan *plan = &l->plan;
    const size_t channel = plan->y.shape.c / 2,
                 cell = pel_max(pel_max(plan->kernel.shape.h, plan->kernel.shape.w) / 2, LEAST_CELL);
    if (plan->scale > 1 || pel_min(plan->y.shape.h, plan->y.shape.w) < 3 * cell)
        return 0;
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec power =
        detail_power(pel_vec_on_host(pel_likelihood_frame(l, pel_vec_plane(x, channel))), cell);
    PEL_MAP(power, BLEND, .a = power, .b = occupied_cells(l, channel, cell, noise), .p = 0);
    float most = 0;
    for (size_t i = 0; i < pel_vec_size(power) && pel_run_ok(x.run); i++)
        most = fmaxf(most, power.data[i]);
    pel_run_release(x.run, mark);
    return sqrtf(most);
}
