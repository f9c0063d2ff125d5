#include "priors/adapters/exposure.h"

#include "base/filter.h"
#include "base/sample.h"

/* An amplitude as below. Photographs have about 0.7. */
static const double LEAST_USUAL = 0.3, LEAST_CONTRAST = 1e-3;

/* The built-in prior has seen scenes up to four times as bright as white, and ringing below black. */
static const double DARKEST = -3, BRIGHTEST = 7;

/* The square root of E d^4 / E d^2, for deviations d from the centre. For a photograph it is near twice the
 * standard deviation, but unlike that it stays large for a few bright things on a dark ground, which need no
 * stretching. */
static double amplitude_of(double *centre, pel_vec y, pel_vec known)
{
    const pel_mark mark = pel_run_mark(y.run);
    *centre = pel_vec_mean(y) / (known.data ? pel_vec_mean(known) : 1); /* What is not known is 0. */
    const pel_vec squares = pel_vec_like(pel_vec_plane(y, 0));
    double second = 0, fourth = 0;
    for (size_t i = 0; i < pel_vec_planes(y); i++) {
        PEL_MAP(squares, AFFINE, .a = pel_vec_plane(y, i), .p = 1, .q = -*centre);
        PEL_MAP(squares, CLAMP, .a = squares, .p = -1e6, .q = 1e6); /* So that its powers stay finite. */
        if (known.data)
            pel_vec_multiply(squares, squares, known);
        second += pel_vec_dot(squares, squares);
        pel_vec_multiply(squares, squares, squares);
        fourth += pel_vec_dot(squares, squares);
    }
    pel_run_release(y.run, mark);
    return second > 0 ? sqrt(fourth / second) : 0;
}

/* Where bright things set the range and most of the picture is a faint ground, that ground is stretched until
 * its noise is within the prior's levels. A ground without any noise needs nothing. */
static void show_faint_noise(pel_exposure *e, pel_vec y, pel_vec known, double sigma, double tau_min)
{
    const pel_mark mark = pel_run_mark(y.run);
    const pel_sample sample = pel_sample_of(y, known);
    const double low = pel_sample_at(sample, 0.001), ground = pel_sample_at(sample, 0.75) - low;
    const double contrast = fmax(sigma / (5 * tau_min), ground / 1.6);
    if (ground > sigma && contrast < e->contrast / 2)
        *e = (pel_exposure){low + 0.8 * contrast, contrast};
    pel_run_release(y.run, mark);
}

static bool reaches_past(pel_vec y, pel_vec known, double low, double high)
{
    const pel_mark mark = pel_run_mark(y.run);
    const pel_vec excess = pel_vec_like(pel_vec_plane(y, 0));
    bool found = false;
    for (size_t i = 0; i < pel_vec_planes(y) && !found; i++) {
        PEL_MAP(excess, EXCESS, .a = pel_vec_plane(y, i), .p = low, .q = high);
        if (known.data)
            pel_vec_multiply(excess, excess, known);
        found = pel_vec_norm(excess) > 0;
    }
    pel_run_release(y.run, mark);
    return found;
}

pel_exposure pel_exposure_for(pel_vec y, pel_vec known, double sigma, double tau_min)
{
    pel_exposure e = {0};
    e.contrast = fmax(amplitude_of(&e.centre, y, known) / LEAST_USUAL, LEAST_CONTRAST);
    if (e.contrast >= 1)
        e = (pel_exposure){0, 1};
    if (sigma > 0 && sigma < tau_min * e.contrast)
        show_faint_noise(&e, y, known, sigma, tau_min);
    const double reach = 2 * e.contrast + 5 * sigma;
    e.wide = reaches_past(y, known, e.centre - reach, e.centre + reach);
    return e;
}

typedef struct exposed_prior {
    pel_prior base;
    const pel_prior *inner;
    pel_exposure exposure;
} exposed_prior;

/* A bright area is lowered as a whole, so that its detail stays in view, and what still stands out is cut
 * off. The area's level is a mean of asinh z, which a bright point hardly sways. `level` is scratch. */
static void bring_into_range(pel_vec z, pel_vec level, double tau)
{
    enum { AREA_RADIUS = 8 };
    PEL_MAP(level, ASINH, .a = z, .p = 1);
    pel_vec_box_mean(level, level, AREA_RADIUS);
    PEL_MAP(level, SINH, .a = level);
    PEL_MAP(level, EXCESS, .a = level, .p = DARKEST / 2, .q = BRIGHTEST / 2);
    pel_vec_combine(z, 1, z, -1, level);
    PEL_MAP(z, CLAMP, .a = z, .p = DARKEST - 4 * tau, .q = BRIGHTEST + 4 * tau);
}

static void exposed_denoise(const pel_prior *prior, pel_vec x, pel_vec z, double tau, pel_request request)
{
    const exposed_prior *p = (const exposed_prior *)prior;
    const pel_exposure e = p->exposure;
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec seen = pel_vec_like(z);
    PEL_MAP(seen, RESCALE, .a = z, .p = e.centre, .q = 1 / e.contrast);
    if (e.wide)
        bring_into_range(seen, x, tau / e.contrast);
    p->inner->ops->denoise(p->inner, x, seen, tau / e.contrast, request);
    pel_vec_combine(x, 1, x, -1, seen); /* Only the change is taken over, so what was left out comes back. */
    pel_vec_combine(x, e.contrast, x, 1, z);
    pel_run_release(x.run, mark);
}

const pel_prior *pel_exposed_prior(pel_run *run, const pel_prior *inner, pel_exposure exposure)
{
    static const pel_prior_ops ops = {.denoise = exposed_denoise};
    exposed_prior *p = exposure.contrast < 1 || exposure.wide ? pel_run_alloc(run, 1, sizeof *p) : NULL;
    if (!p)
        return inner;
    *p = (exposed_prior){*inner, inner, exposure};
    p->base.ops = &ops;
    p->base.tau_min *= exposure.contrast;
    p->base.tau_max *= exposure.contrast;
    return &p->base;
}
