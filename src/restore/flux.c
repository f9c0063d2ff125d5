/* As CLEAN adds its residual to its model (Hogbom 1974). But only what stands out from the noise is added, so
 * an empty sky stays smooth. */
#include "restore/flux.h"

#include "base/filter.h"
#include "estimate/points/points.h"
#include "likelihood/fill.h"

/* Each step returns the share |H|^2 of what is missing at a frequency that the blur passes with H. */
enum { STEPS = 4, AREA_RADIUS = 1 };

/* In pixels: how far the sky is looked for, and how far light is moved to fill a ring. */
enum { SKY_RADIUS = 6, FURTHEST = 16 };

/* The power, over that of noise, from which anything is returned. */
static const double SIGNIFICANT = 4;

static void add_residual(const pel_restoration *r, pel_vec x)
{
    /* The sensor's own noise, without any allowance, as A^T passes it. */
    const pel_likelihood *l = r->posterior.likelihood;
    const double own = l->plan.kind == PEL_LIKELIHOOD_PHOTON ? r->findings.noise.white
                                                             : l->plan.sigma * exp(-l->plan.misfit);
    const double noise = own * pel_vec_norm(pel_vec_plane(l->plan.kernel, 0));
    const double least = SIGNIFICANT * noise * noise;
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec residual = pel_vec_like(l->y), lack = pel_vec_like(x), share = pel_vec_like(x);
    for (int step = 0; step < STEPS; step++) {
        l->residual(l, residual, x);
        if (l->weights.data)
            pel_vec_multiply(residual, residual, l->weights);
        pel_linop_adjoint(l->a, lack, residual);

        /* share = 1 - least / (the power nearby), from 0 up */
        pel_vec_multiply(share, lack, lack);
        pel_vec_box_mean(share, share, AREA_RADIUS);
        PEL_MAP(share, AFFINE, .a = share, .p = 1 / least, .q = -1);
        PEL_MAP(share, CLAMP, .a = share, .p = 0, .q = INFINITY);
        PEL_MAP(share, QUOTIENT, .a = share, .b = share, .p = 1, .q = 1);
        PEL_MAP(x, ADD_PRODUCT, .a = x, .b = share, .c = lack);
    }
    pel_run_release(x.run, mark);
}

/* ---- The floor. ---- */

/* Beside a bright thing lies the sky, which is no darker than the darkest value that was measured nearby. But
 * a lane of dust dips below that sky, and is deeper than the blur lets it look. */
static void find_sky(pel_vec y)
{
    const pel_vec lanes = pel_vec_like(y);
    pel_vec_spread_extreme(y, SKY_RADIUS, -1);
    pel_vec_copy(lanes, y);
    pel_vec_spread_extreme(lanes, 2 * SKY_RADIUS, 1);
    pel_vec_spread_extreme(lanes, 2 * SKY_RADIUS, -1);
    pel_vec_combine(y, 2, y, -1, lanes); /* As far again below the sky without its dips. */
    pel_vec_box_mean(y, y, SKY_RADIUS);
}

/* No light at all, or the darkest value if the background was subtracted. Among stars, the sky. */
static void find_floor(pel_vec floor, const pel_job *job, const pel_likelihood *l)
{
    const pel_mark mark = pel_run_mark(floor.run);
    const pel_vec y = pel_vec_clone(pel_without_holes(l->plan.y, l->plan.known));
    if (l->decode)
        l->decode(l, y);
    double least = pel_scaled_photons(job->problem).offset;
    for (size_t i = 0; i < pel_vec_size(y) && pel_run_ok(y.run); i++)
        least = y.data[i] < least ? y.data[i] : least;
    pel_vec_fill(floor, least);
    if (l->plan.starry) {
        find_sky(y);
        PEL_MAP(y, CLAMP, .a = y, .p = least, .q = INFINITY);
        pel_vec_window(floor, pel_vec_on_device(y), -(ptrdiff_t)l->top, -(ptrdiff_t)l->left,
                       PEL_EDGE_SYMMETRIC);
    }
    pel_run_release(floor.run, mark);
}

/* Fills what lies below the floor with light from above it nearby, or failing that from further off. */
static void fill_to_floor(pel_vec x, pel_vec floor)
{
    const pel_vec above = x, debt = pel_vec_like(x), share = pel_vec_like(x);
    pel_vec_combine(above, 1, x, -1, floor);
    for (size_t radius = 1; radius <= FURTHEST; radius *= 2) {
        PEL_MAP(debt, CLAMP, .a = above, .p = -INFINITY, .q = 0);
        if (pel_vec_norm(debt) == 0)
            break;
        pel_vec_combine(above, 1, above, -1, debt);

        /* A debt d is shared among the light S within the radius. It keeps d^2 / (S + |d|) for the next
         * round. */
        pel_vec_box_mean(share, above, radius);
        pel_vec_combine(share, 1, share, -1 / pow(2 * (double)radius + 1, 2), debt);
        PEL_MAP(share, QUOTIENT, .a = debt, .b = share, .p = 1, .q = 1e-20);
        PEL_MAP(debt, PRODUCT, .a = share, .b = debt);
        pel_vec_box_mean(share, share, radius);
        PEL_MAP(above, ADD_PRODUCT, .a = above, .b = above, .c = share);
        pel_vec_combine(above, 1, above, -1 / pow(2 * (double)radius + 1, 2), debt);
    }
    PEL_MAP(above, CLAMP, .a = above, .p = 0, .q = INFINITY);
    pel_vec_combine(x, 1, above, 1, floor);
}

void pel_return_flux(pel_restoration *r, pel_vec x)
{
    const pel_likelihood *l = r->posterior.likelihood;
    if (!pel_deblurs_measurement(&r->job))
        return;
    add_residual(r, x);
    if (l->decode && !l->plan.starry) /* Counts have their floor already. */
        return;
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec floor = pel_vec_like(x);
    find_floor(floor, &r->job, l);
    if (l->decode)
        l->decode(l, x);
    fill_to_floor(x, floor);
    if (l->encode)
        l->encode(l, x);
    pel_run_release(x.run, mark);
}
