/* Clipping leaves a kink around each patch, which no blurred picture has, and which a deblurring turns into
 * ripples. A blurred picture has the spectrum S = |H|^2 (scene's power) + sigma^2, so the likeliest values
 * under the patches are those that minimise y^T S^-1 y. What lies beyond the frame is found with them. */
#include "estimate/overexposure.h"

#include "base/filter.h"
#include "likelihood/fill.h"
#include "operators/operators.h"

/* They settle a patch's rim, which is what rings. Its middle stays near white. */
enum { ITERATIONS = 16 };

/* Beyond a kernel's length: how far around a patch the picture is consulted. */
enum { HALO = 16 };

/* On [-1, 1], a photograph's amplitude at the frequency f is about AMPLITUDE / (f + LOWEST_FREQUENCY). */
static const double AMPLITUDE = 0.04, LOWEST_FREQUENCY = 0.01;

/* Noise and JPEG leave a clipped patch uneven, by this many sigma or by one level of 8 bits. */
static const double UNEVEN_SIGMAS = 1.5, LEVEL = 2. / 255;

/* 1 in the patches. Noise alone clips single values. */
static void find_patches(pel_vec patches, pel_vec plane, double from)
{
    const pel_mark mark = pel_run_mark(plane.run);
    const pel_vec share = pel_vec_like(plane);
    PEL_MAP(patches, ABOVE, .a = plane, .p = from);
    pel_vec_box_mean(share, patches, 1);
    PEL_MAP(share, ABOVE, .a = share, .p = 0.5);
    pel_vec_multiply(patches, patches, share);
    pel_run_release(plane.run, mark);
}

static pel_vec spectrum_of_blurred(pel_vec kernel, pel_shape canvas, double sigma)
{
    const pel_vec s = pel_transfer_function(kernel, canvas.h, canvas.w);
    pel_squared_magnitude(s, s);
    for (size_t y = 0; y < canvas.h && pel_run_ok(s.run); y++) {
        const float down = (float)(y < canvas.h - y ? y : canvas.h - y) / (float)canvas.h;
        for (size_t x = 0; x < s.shape.w; x++) {
            const float across = (float)(x >> 1) / (float)canvas.w;
            const float scene =
                (float)AMPLITUDE / (sqrtf(down * down + across * across) + (float)LOWEST_FREQUENCY);
            float *at = &s.data[y * s.shape.w + x];
            *at = *at * scene * scene + (float)(sigma * sigma);
        }
    }
    return s;
}

/* out = free S^-1 v */
static void weigh(pel_vec out, pel_vec v, pel_vec spectrum, pel_vec free)
{
    const pel_mark mark = pel_run_mark(v.run);
    const pel_vec modes = pel_vec_like(spectrum);
    pel_vec_fft(modes, v);
    PEL_MAP(modes, QUOTIENT, .a = modes, .b = spectrum, .p = 1);
    pel_vec_ifft(out, modes);
    pel_vec_multiply(out, out, free);
    pel_run_release(v.run, mark);
}

/* By conjugate gradients, over the values where `free` is 1. */
static void minimise(pel_vec y, pel_vec spectrum, pel_vec free)
{
    const pel_vec gradient = pel_vec_like(y), direction = pel_vec_like(y), change = pel_vec_like(y);
    weigh(gradient, y, spectrum, free);
    pel_vec_fill(direction, 0);
    double previous = INFINITY;
    for (int i = 0; i < ITERATIONS; i++) {
        const double rho = pel_vec_dot(gradient, gradient);
        pel_vec_combine(direction, -1, gradient, rho / previous, direction);
        weigh(change, direction, spectrum, free);
        const double step = rho / pel_vec_dot(direction, change);
        if (!(step > 0 && isfinite(step)))
            break;
        pel_vec_combine(y, 1, y, step, direction);
        pel_vec_combine(gradient, 1, gradient, step, change);
        previous = rho;
    }
}

/* The plan has one channel. */
static void raise_patches(const pel_plan *plan, pel_vec patches)
{
    const pel_vec plane = plan->y, kernel = plan->kernel, work = pel_vec_like(plane);
    const ptrdiff_t top = (ptrdiff_t)pel_blur_margin(kernel.shape.h),
                    left = (ptrdiff_t)pel_blur_margin(kernel.shape.w);
    const pel_vec y = pel_vec_resized(plane, pel_blur_scene_side(plane.shape.h, kernel.shape.h),
                                      pel_blur_scene_side(plane.shape.w, kernel.shape.w)),
                  free = pel_vec_like(y);
    PEL_MAP(work, AFFINE, .a = patches, .p = -1, .q = 1);
    if (plan->known.data)
        pel_vec_multiply(work, work, plan->known);
    pel_vec_window(free, work, -top, -left, PEL_EDGE_ZERO);
    PEL_MAP(free, AFFINE, .a = free, .p = -1, .q = 1);

    /* Light runs from 0 to 1 with a slope near 1 at white, so it has about the same noise there. */
    const bool linear = plan->light == PEL_LIGHT_LINEAR;
    pel_vec_window(y, pel_without_holes(plane, plan->known), -top, -left, PEL_EDGE_SYMMETRIC);
    if (linear)
        PEL_MAP(y, DECODE, .a = y);
    PEL_MAP(y, AFFINE, .a = y, .p = 1, .q = -1); /* Where nothing speaks for more, white is likeliest. */
    minimise(y, spectrum_of_blurred(kernel, y.shape, plan->sigma), free);
    pel_vec_window(work, y, top, left, PEL_EDGE_ZERO);
    PEL_MAP(work, AFFINE, .a = work, .p = 1, .q = 1);
    if (linear)
        PEL_MAP(work, ENCODE, .a = work);
    PEL_MAP(work, CLAMP, .a = work, .p = 1 - 2 * plan->sigma, .q = INFINITY);
    PEL_MAP(plane, SELECT, .a = patches, .p = 0, .b = work, .c = plane);
}

/* Values above white prove that nothing was clipped there, unless lamps were taken out of them. */
static bool stops_at_white(const pel_plan *plan, pel_vec plane, pel_vec scratch)
{
    PEL_MAP(scratch, ABOVE, .a = plane, .p = 1 + 1e-4);
    return plan->kind == PEL_LIKELIHOOD_CLIPPED || pel_vec_norm(scratch) == 0;
}

static void unclip_channel(const pel_plan *plan, size_t channel)
{
    const pel_vec plane = pel_vec_plane(plan->y, channel), patches = pel_vec_like(plane);
    if (!stops_at_white(plan, plane, patches))
        return;
    find_patches(patches, plane, 1 - fmax(UNEVEN_SIGMAS * plan->sigma, LEVEL));
    const pel_vec kernel = pel_vec_plane(plan->kernel, channel % plan->kernel.shape.c);
    const pel_regions regions =
        pel_regions_around(patches, 0, HALO + pel_max(kernel.shape.h, kernel.shape.w));
    if (regions.count == 0)
        return;
    pel_plan measured = pel_plan_of(pel_vec_clone(plane), kernel, plan->sigma);
    measured.known = plan->known;
    measured.light = plan->light;
    const pel_mark mark = pel_run_mark(plane.run);
    for (const pel_region *r = regions.at; r < regions.at + regions.count; r++) {
        const pel_plan part = pel_plan_part(&measured, r->window);
        raise_patches(&part, pel_vec_part(patches, r->window));
        pel_region_put(plane, part.y, *r);
        pel_run_release(plane.run, mark);
    }
}

void pel_unclip(pel_plan *plan)
{
    const pel_mark mark = pel_run_mark(plan->y.run);
    for (size_t c = 0; c < plan->y.shape.c; c++) {
        unclip_channel(plan, c);
        pel_run_release(plan->y.run, mark);
    }
}
