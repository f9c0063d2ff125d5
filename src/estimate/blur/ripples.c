#include "estimate/blur/ripples.h"

#include "base/cpu.h"
#include "base/filter.h"
#include "estimate/blur/canvas.h"
#include "estimate/periodogram.h"
#include "operators/operators.h"

enum { CELLS = PEL_RINGS * PEL_RAYS };

/* In cycles a pixel: from below the first zero of the widest blur to where JPEG leaves little. */
static const double LOWEST = 0.005, HIGHEST = 0.42;

/* The variance of the logarithm of one frequency's power, and of a scene's own ripples. */
static const double SCATTER = M_PI * M_PI / 6;
static const double LUMPINESS = 0.05;

/* Noise and the kernel's own error fill its zeros to about this much of the power. */
static const double FLOOR = 0.002;

/* The share of the trend that carries over to the next ring. It falls by e in a third of an octave. */
static const float KEPT = 0.87F;

static double radius_of(size_t ring)
{
    return LOWEST * pow(HIGHEST / LOWEST, (double)ring / (PEL_RINGS - 1));
}

/* Rays turn anticlockwise, and rows run downwards. */
static int cell_at(double fy, double fx)
{
    const double ring = round((PEL_RINGS - 1) * log(hypot(fy, fx) / LOWEST) / log(HIGHEST / LOWEST));
    const long ray = (lround(atan2(-fy, fx) / M_PI * PEL_RAYS) + PEL_RAYS) % PEL_RAYS;
    return 0 <= ring && ring < PEL_RINGS ? (int)ring * PEL_RAYS + (int)ray : -1;
}

static void lay_cells(pel_ripples *r)
{
    const size_t h = r->canvas.h, w = r->canvas.w;
    pel_vec_fill(r->modes, 0);
    for (size_t y = 0, i = 0; y < h && pel_run_poll(r->modes.run); y++) {
        for (size_t x = 0; x <= w / 2; x++, i++) {
            r->cell[i] = cell_at((double)y / (double)h - (2 * y > h), (double)x / (double)w);
            if (r->cell[i] >= 0)
                r->modes.data[r->cell[i]]++;
        }
    }
}

PEL_VECTORISED void pel_smooth_rays(pel_vec v, float kept)
{
    for (int pass = 0; pass < 2 && pel_run_ok(v.run); pass++) {
        const ptrdiff_t back = pass ? PEL_RAYS : -PEL_RAYS;
        for (size_t ring = 1; ring < PEL_RINGS; ring++) {
            float *row = v.data + (pass ? PEL_RINGS - 1 - ring : ring) * PEL_RAYS;
            for (ptrdiff_t i = 0; i < PEL_RAYS; i++)
                row[i] += kept * row[i + back];
        }
    }
}

/* Twice, so that a slope goes as well as a level. */
static void remove_trend(pel_vec ripple, pel_vec weight)
{
    const pel_mark mark = pel_run_mark(ripple.run);
    const pel_vec trend = pel_vec_like(ripple), total = pel_vec_clone(weight);
    pel_smooth_rays(total, KEPT);
    for (int pass = 0; pass < 2; pass++) {
        pel_vec_multiply(trend, ripple, weight);
        pel_smooth_rays(trend, KEPT);
        PEL_MAP(trend, QUOTIENT, .a = trend, .b = total, .p = 1, .q = 1e-9);
        pel_vec_combine(ripple, 1, ripple, -1, trend);
    }
    pel_run_release(ripple.run, mark);
}

/* From |X|^2, as pel_squared_magnitude leaves it. */
static void pool(pel_vec ripple, const pel_ripples *r, pel_vec power, double least)
{
    PEL_MAP(power, LOGARITHM, .a = power, .p = least);
    pel_vec_fill(ripple, 0);
    for (size_t i = 0; i < pel_vec_size(power) / 2 && pel_run_ok(ripple.run); i++)
        if (r->cell[i] >= 0)
            ripple.data[r->cell[i]] += power.data[2 * i];
    PEL_MAP(ripple, QUOTIENT, .a = ripple, .b = r->modes, .p = 1, .q = 1e-9);
    remove_trend(ripple, r->weight);
}

/* Of the gradients, so that the strong low frequencies do not leak; faded at the frame, at holes and at
 * clipped lights, whose edges were never blurred. */
static void measure_power(pel_ripples *r, const pel_blur_view *view)
{
    const pel_vec g = pel_gradient_for(view->seen), fade = pel_vec_like(view->seen),
                  power = pel_spectrum_for(g);
    pel_gradient(g, view->seen);
    PEL_MAP(fade, BLEND, .a = view->known, .b = view->clipped, .p = 0);
    for (int pass = 0; pass < 2; pass++)
        pel_vec_box_mean(fade, fade, 4);
    pel_vec_multiply(fade, fade, fade);
    const pel_vec frame = pel_vec_like(fade);
    pel_vec_window(frame, pel_tapered_window(g.run, view->h, view->w, 0.3), 0, 0, PEL_EDGE_ZERO);
    pel_vec_multiply(fade, fade, frame);
    pel_vec_multiply(g, g, fade);
    pel_vec_fft(power, g);
    pel_squared_magnitude(power, power);
    pel_vec_combine(r->power, 1, pel_vec_plane(power, 0), 1, pel_vec_plane(power, 1));
    pel_unscale_spectrum(r->power, g.shape.w); /* Twice, for a square. */
    pel_unscale_spectrum(r->power, g.shape.w);
    r->noise = view->noise * view->noise * pel_vec_dot(fade, fade) + 1e-12;
}

pel_ripples pel_ripples_of(const pel_blur_view *view)
{
    const pel_vec seen = pel_vec_resized(view->seen, PEL_RINGS, PEL_RAYS),
                  power = pel_spectrum_for(view->seen);
    pel_ripples r = {seen,
                     pel_vec_like(seen),
                     pel_vec_like(seen),
                     view->seen.shape,
                     power,
                     view->roughness,
                     .cell = pel_run_alloc(seen.run, pel_vec_size(power) / 2, sizeof(int))};
    const pel_mark mark = pel_run_mark(seen.run);
    lay_cells(&r);
    PEL_MAP(r.weight, QUOTIENT, .a = r.modes, .b = r.modes, .p = LUMPINESS, .q = SCATTER);
    measure_power(&r, view);
    pool(seen, &r, pel_vec_clone(power), 1e-12);
    pel_run_release(seen.run, mark);
    return r;
}

pel_vec pel_ripple_of_kernel(const pel_ripples *ripples, pel_vec kernel)
{
    const pel_vec ripple = pel_vec_like(ripples->seen);
    const pel_mark mark = pel_run_mark(ripple.run);
    const pel_vec power = pel_transfer_function(kernel, ripples->canvas.h, ripples->canvas.w);
    pel_squared_magnitude(power, power);
    pool(ripple, ripples, power, FLOOR);
    pel_run_release(ripple.run, mark);
    return ripple;
}

/* A disk passes 2 J1(t) / t, with t = 2 pi radius |f|, and a line sin(t) / t, with t = pi length (f along
 * it). */
pel_vec pel_ripple_of_shape(const pel_ripples *ripples, const pel_blur *shape)
{
    const pel_vec ripple = pel_vec_like(ripples->seen);
    float along[PEL_RAYS];
    for (size_t ray = 0; ray < PEL_RAYS; ray++)
        along[ray] = (float)fabs(cos(M_PI * ((double)ray / PEL_RAYS - shape->angle / 180))) + 1e-6F;
    for (size_t ring = 0; ring < PEL_RINGS && pel_run_ok(ripple.run); ring++) {
        const float t = (float)(M_PI * shape->size * radius_of(ring)), disk = (float)j1(2 * t) / t;
        for (size_t ray = 0; ray < PEL_RAYS; ray++)
            ripple.data[ring * PEL_RAYS + ray] =
                shape->kind == PEL_BLUR_DISK ? disk : sinf(t * along[ray]) / (t * along[ray]);
    }
    pel_vec_multiply(ripple, ripple, ripple);
    PEL_MAP(ripple, LOGARITHM, .a = ripple, .p = FLOOR);
    remove_trend(ripple, ripples->weight);
    return ripple;
}

/* Adds a ring's terms to the sums of weight expected seen, and of weight expected^2. */
PEL_INLINE void add_terms(float *restrict shared, float *restrict own, const float *weight, const float *seen,
                          const float *expected)
{
    for (size_t i = 0; i < PEL_RAYS; i++) {
        shared[i] += weight[i] * expected[i] * seen[i];
        own[i] += weight[i] * expected[i] * expected[i];
    }
}

/* With the best depth d from 0 to 1 in seen = d expected + error. */
PEL_VECTORISED pel_match pel_match_ripples(const pel_ripples *ripples, pel_vec expected, size_t turn)
{
    float shares[PEL_RAYS] = {0}, squares[PEL_RAYS] = {0}, twice[2 * PEL_RAYS];
    for (size_t i = 0; i < CELLS && pel_run_ok(expected.run); i += PEL_RAYS) {
        memcpy(twice, expected.data + i, sizeof shares);
        memcpy(twice + PEL_RAYS, expected.data + i, sizeof shares);
        add_terms(shares, squares, ripples->weight.data + i, ripples->seen.data + i, twice + PEL_RAYS - turn);
    }
    double shared = 0, own = 1e-9;
    for (size_t i = 0; i < PEL_RAYS; i++) {
        shared += shares[i];
        own += squares[i];
    }
    const double depth = fmin(fmax(shared / own, 0), 1);
    return (pel_match){depth * (shared - depth * own / 2), shared / own};
}
