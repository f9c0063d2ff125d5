/* A lamp many times brighter than white is outside both the prior's range and, where its streak is clipped,
 * the linear model. So the scene is split into a picture up to white and an excess above it. Richardson-Lucy
 * iteration, in which a clipped value only says "at least white" (Whyte, Sivic and Zisserman 2014), is good
 * at just such bright points and finds the excess. Its blur is then subtracted, and what lay under it is
 * trusted less. */
#include "likelihood/clipped.h"

#include "base/filter.h"
#include "likelihood/camera.h"
#include "likelihood/fill.h"
#include "likelihood/likelihood.h"
#include "operators/operators.h"
#include "operators/richardson_lucy.h"
#include "operators/varying.h"

enum { ITERATIONS = 16, WIDEST_LAMP = 8 /* Its radius. */, FADE_RADIUS = 16 };

static const double CLIPPED_FROM =
    0.96; /* On [-1, 1]. Noise and JPEG leave a clipped area a little uneven. */

static const double LAMP_FROM = 1.5; /* Of the excess, in units of white. */

/* From [-1, 1] to the values that the blur acted on, with white at 1, and back. */
static void to_light(pel_vec out, pel_vec in, pel_light light)
{
    if (light == PEL_LIGHT_LINEAR)
        PEL_MAP(out, DECODE, .a = in);
    else
        PEL_MAP(out, AFFINE, .a = in, .p = 0.5, .q = 0.5);
}

static void from_light(pel_vec out, pel_vec in, pel_light light)
{
    if (light == PEL_LIGHT_LINEAR)
        PEL_MAP(out, ENCODE, .a = in);
    else
        PEL_MAP(out, AFFINE, .a = in, .p = 2, .q = -1);
}

/* 1 within `radius` of where v is above `level`. */
static void widen(pel_vec out, pel_vec v, double level, size_t radius)
{
    PEL_MAP(out, ABOVE, .a = v, .p = level);
    pel_vec_box_mean(out, out, radius);
    PEL_MAP(out, ABOVE, .a = out, .p = 1e-7);
}

/* Noise alone clips single values, and a light clips a patch of them. One plane, for all the image's. */
static pel_vec clipped_patches(pel_vec image)
{
    const pel_vec clipped = pel_vec_clone(pel_vec_plane(image, 0));
    for (size_t i = 1; i < image.shape.c; i++)
        PEL_MAP(clipped, MAXIMUM, .a = clipped, .b = pel_vec_plane(image, i));
    PEL_MAP(clipped, ABOVE, .a = clipped, .p = CLIPPED_FROM);
    pel_vec_box_mean(clipped, clipped, 1);
    PEL_MAP(clipped, ABOVE, .a = clipped, .p = 0.6);
    return clipped;
}

/* Towards the local mean of what is kept, so that the fading makes no edges of its own. */
static void fade(pel_vec picture, pel_vec kept)
{
    const pel_vec weight = pel_vec_like(kept), total = pel_vec_like(kept), mean = pel_vec_like(kept);
    PEL_MAP(weight, AFFINE, .a = kept, .p = 1, .q = 1e-3);
    pel_vec_box_mean(total, weight, FADE_RADIUS);
    for (size_t i = 0; i < picture.shape.c; i++) {
        const pel_vec plane = pel_vec_plane(picture, i);
        pel_vec_multiply(mean, plane, weight);
        pel_vec_box_mean(mean, mean, FADE_RADIUS);
        PEL_MAP(mean, QUOTIENT, .a = mean, .b = total, .p = 1);
        pel_vec_box_mean(mean, mean, FADE_RADIUS / 4);
        PEL_MAP(plane, MIX, .a = mean, .b = plane, .c = kept);
    }
}

pel_vec pel_fade_clipped(pel_vec *picture)
{
    pel_run *run = picture->run;
    const pel_vec patches = clipped_patches(*picture);
    const pel_regions regions = pel_regions_around(patches, FADE_RADIUS, 2 * FADE_RADIUS);
    if (regions.count == 0)
        return (pel_vec){0};
    const pel_vec kept = pel_vec_like(patches), faded = pel_vec_clone(*picture);
    pel_vec_fill(kept, 1);
    const pel_mark mark = pel_run_mark(run);
    for (const pel_region *r = regions.at; r < regions.at + regions.count; r++) {
        const pel_vec own = pel_vec_part(patches, r->window), part = pel_vec_part(*picture, r->window);
        widen(own, own, 0, 9);
        PEL_MAP(own, AFFINE, .a = own, .p = -1, .q = 1);
        pel_vec_box_mean(own, own, 3);
        pel_vec_box_mean(own, own, 3);
        fade(part, own);
        pel_region_put(kept, own, *r);
        pel_region_put(faded, part, *r);
        pel_run_release(run, mark);
    }
    if (pel_vec_mean(kept) < 0.55) /* A white page, of which too little would be left. */
        return (pel_vec){0};
    *picture = faded;
    return kept;
}

static size_t kernel_side(const pel_plan *plan)
{
    return pel_max(plan->kernel.shape.h, plan->kernel.shape.w);
}

/* Keeps the clipped patches that a lamp may have made. A wide one, such as a window or a sky, is left to the
 * prior: the iteration cannot tell how bright it is, and would guess differently in each colour. */
static void keep_narrow(pel_vec patches, pel_vec kernel)
{
    const pel_vec wide = pel_vec_like(patches);
    pel_convolve(wide, patches, kernel, PEL_BOUNDARY_MIRROR);
    pel_vec_box_mean(wide, wide, WIDEST_LAMP);
    widen(wide, wide, 0.97, 4 * WIDEST_LAMP);
    PEL_MAP(patches, BLEND, .a = patches, .b = wide, .p = 0);
}

static pel_vec streaks(const pel_plan *plan)
{
    pel_run *run = plan->y.run;
    const pel_vec narrow = pel_vec_like(pel_vec_plane(plan->y, 0));
    pel_vec_fill(narrow, 0);
    const pel_mark start = pel_run_mark(run);
    const pel_vec patches = clipped_patches(plan->y);
    const pel_regions regions = pel_regions_around(patches, 0, kernel_side(plan) / 2 + 5 * WIDEST_LAMP);
    const pel_mark mark = pel_run_mark(run);
    for (const pel_region *r = regions.at; r < regions.at + regions.count; r++) {
        const pel_vec part = pel_vec_part(patches, r->window);
        keep_narrow(part, pel_vec_plane(plan->kernel, 0));
        pel_region_put(narrow, part, *r);
        pel_run_release(run, mark);
    }
    if (plan->field.cover.data) { /* A lamp that is sharp has no streak. */
        PEL_MAP(patches, ABOVE, .a = plan->field.cover, .p = 0.5);
        pel_vec_multiply(narrow, narrow, patches);
    }
    pel_run_release(run, start);
    return narrow;
}

/* A lamp lies within half a kernel of its clipped streak, and spills as far again. */
static pel_regions regions_of(const pel_plan *plan, pel_vec narrow)
{
    return pel_regions_around(narrow, kernel_side(plan) + 4, kernel_side(plan) / 2 + 4);
}

/* The blur of one plane, and where the frame lies in its scene. */
typedef struct stage {
    const pel_linop *blur;
    ptrdiff_t top, left;
    pel_light light;
} stage;

static const pel_linop *blur_of(const pel_plan *plan, size_t plane)
{
    const pel_shape frame = pel_vec_plane(plan->y, 0).shape;
    if (!pel_field_varies(&plan->field))
        return pel_convolution(plan->y.run, frame, pel_vec_plane(plan->kernel, plane % plan->kernel.shape.c),
                               plan->boundary);
    const pel_blur_field field = pel_field_of_plane(&plan->field, plane);
    return pel_varying_blur(plan->y.run, frame, &field, plan->boundary);
}

static stage stage_of(const pel_plan *plan, size_t plane)
{
    const pel_vec kernel = plan->kernel;
    const bool framed = plan->boundary == PEL_BOUNDARY_UNKNOWN;
    return (stage){blur_of(plan, plane), framed ? (ptrdiff_t)pel_blur_margin(kernel.shape.h) : 0,
                   framed ? (ptrdiff_t)pel_blur_margin(kernel.shape.w) : 0, plan->light};
}

/* In a scene that is nowhere above white, a value can only be clipped if all that the kernel gathers there is
 * white. So much white would spill into the values around it. Returns whether some of those are far too dark
 * for that. */
static bool contradicts_white(const stage *s, pel_vec stored, double sigma)
{
    const pel_mark mark = pel_run_mark(stored.run);
    const pel_vec least = pel_vec_like(stored), measured = pel_vec_like(stored),
                  white = pel_vec_shaped(stored, s->blur->domain);
    PEL_MAP(least, ABOVE, .a = stored, .p = CLIPPED_FROM);
    pel_linop_adjoint(s->blur, white, least);
    PEL_MAP(white, ABOVE, .a = white, .p = 0.2);
    pel_linop_forward(s->blur, least, white);
    to_light(measured, stored, s->light);
    pel_vec_combine(least, 1, least, -1, measured);
    pel_vec_box_mean(least, least, 1);
    PEL_MAP(least, ABOVE, .a = least, .p = 0.15 + 2 * sigma);
    const bool found = pel_vec_dot(least, least) >= 8;
    pel_run_release(stored.run, mark);
    return found;
}

static void deconvolve(pel_vec scene, const stage *s, pel_vec stored, pel_vec suspect)
{
    const pel_mark mark = pel_run_mark(scene.run);
    const pel_vec measured = pel_vec_like(stored), ratio = pel_vec_like(stored), update = pel_vec_like(scene);
    to_light(measured, stored, s->light);
    PEL_MAP(measured, CLAMP, .a = measured, .p = PEL_LEAST_LIGHT, .q = 1);
    pel_vec_window(scene, measured, -s->top, -s->left, PEL_EDGE_SYMMETRIC);

    /* Clipped values cannot push a light up, so it starts high: wherever its whole streak would
     * be clipped. */
    PEL_MAP(ratio, ABOVE, .a = stored, .p = CLIPPED_FROM);
    pel_linop_adjoint(s->blur, update, ratio);
    pel_vec_multiply(update, update, suspect);
    for (int squarings = 0; squarings < 3; squarings++)
        pel_vec_multiply(update, update, update);
    pel_vec_combine(scene, 1, scene, 10, update);

    pel_lucy_iterate(scene, &(pel_lucy){s->blur, ITERATIONS, measured, .stored = stored,
                                        .clipped_from = CLIPPED_FROM, .accelerated = true});
    pel_run_release(scene.run, mark);
}

/* A mild excess is the iteration's own overshoot, or a bright surface that the prior can restore. Taken out
 * of one colour alone, it would leave a tint. */
static void keep_only_lamps(pel_vec excess)
{
    const pel_mark mark = pel_run_mark(excess.run);
    const pel_vec near_a_lamp = pel_vec_like(excess);
    widen(near_a_lamp, excess, LAMP_FROM, 3);
    pel_vec_multiply(excess, excess, near_a_lamp);
    pel_run_release(excess.run, mark);
}

/* Takes the blur of the excess out of `stored`, raises `spill` to at least that change, and marks
 * the lights. */
static void separate(pel_vec lights, pel_vec spill, pel_vec stored, const stage *s, pel_vec suspect)
{
    const pel_vec scene = pel_vec_like(suspect), predicted = pel_vec_like(stored), own = pel_vec_like(stored);
    deconvolve(scene, s, stored, suspect);
    pel_linop_forward(s->blur, predicted, scene);
    PEL_MAP(scene, CLAMP, .a = scene, .p = 1, .q = INFINITY);
    PEL_MAP(scene, RESCALE, .a = scene, .p = 1, .q = 1);
    pel_vec_multiply(scene, scene, suspect);
    keep_only_lamps(scene);
    pel_linop_forward(s->blur, own, scene);

    pel_vec_window(lights, scene, s->top, s->left, PEL_EDGE_ZERO);
    PEL_MAP(lights, RESCALE, .a = lights, .p = LAMP_FROM, .q = 0.2);
    PEL_MAP(lights, CLAMP, .a = lights, .p = 0, .q = 1);

    /* Under the clipping, the iteration's own prediction stands in for the measurement. */
    const pel_vec rest = pel_vec_like(stored);
    to_light(rest, stored, s->light);
    PEL_MAP(predicted, SELECT, .a = own, .p = 0.02, .b = predicted, .c = rest);
    PEL_MAP(rest, SELECT, .a = stored, .p = CLIPPED_FROM, .b = predicted, .c = rest);
    pel_vec_combine(rest, 1, rest, -1, own);
    PEL_MAP(rest, CLAMP, .a = rest, .p = -0.05, .q = 1.05);
    from_light(rest, rest, s->light);
    pel_vec_combine(own, 1, stored, -1, rest);
    PEL_MAP(spill, MAXIMUM, .a = spill, .b = own);
    pel_vec_copy(stored, rest);
}

/* The part of the scene whose blur could have reached a clipped patch, as 0 and 1. */
static pel_vec find_suspects(const stage *s, pel_vec patches)
{
    const pel_vec suspect = pel_vec_shaped(patches, s->blur->domain);
    pel_linop_adjoint(s->blur, suspect, patches);
    widen(suspect, suspect, 0.1, 2);
    return suspect;
}

/* The iteration takes every value as measured, so holes get a smooth fill. */
static pel_plan part_without_holes(const pel_plan *plan, pel_rect window)
{
    const pel_plan part = pel_plan_part(plan, window);
    if (part.known.data)
        pel_fill_holes(part.y, part.known);
    return part;
}

static bool proves_lamps(const pel_plan *plan, pel_light light, double sigma)
{
    stage s = stage_of(plan, plan->y.shape.c / 2);
    s.light = light;
    for (size_t i = 0; i < plan->y.shape.c && s.blur; i++)
        if (contradicts_white(&s, pel_vec_plane(plan->y, i), sigma))
            return true;
    return false;
}

bool pel_has_highlights(const pel_plan *plan, pel_light light, double sigma)
{
    const pel_mark start = pel_run_mark(plan->y.run);
    const pel_regions regions = regions_of(plan, streaks(plan));
    const pel_mark mark = pel_run_mark(plan->y.run);
    bool found = false;
    for (size_t i = 0; i < regions.count && !found; i++) {
        const pel_plan part = part_without_holes(plan, regions.at[i].window);
        found = proves_lamps(&part, light, sigma);
        pel_run_release(plan->y.run, mark);
    }
    pel_run_release(plan->y.run, start);
    return found;
}

/* Sets the plan's y, lights and weights. It uses up `narrow`. */
static void separate_lamps(const pel_plan *plan, pel_vec narrow)
{
    stage s = stage_of(plan, plan->y.shape.c / 2);
    if (!s.blur)
        return;
    const pel_vec suspect = find_suspects(&s, narrow), spill = narrow;
    pel_vec_fill(spill, 0);
    const pel_mark mark = pel_run_mark(plan->y.run);
    for (size_t i = 0; i < plan->y.shape.c && pel_run_ok(plan->y.run); i++) {
        if (plan->kernel.shape.c > 1)
            s = stage_of(plan, i);
        if (s.blur)
            separate(pel_vec_plane(plan->lights, i), spill, pel_vec_plane(plan->y, i), &s, suspect);
        pel_run_release(plan->y.run, mark);
    }
    /* What was taken out may be wrong by as much as itself, and its edges by a pixel. */
    pel_vec_box_mean(spill, spill, 1);
    PEL_MAP(plan->weights, TRUST, .a = spill, .p = 1 / plan->sigma);
}

void pel_separate_highlights(pel_plan *plan)
{
    pel_run *run = plan->y.run;
    plan->kind = PEL_LIKELIHOOD_CLIPPED;
    plan->lights = pel_vec_like(plan->y);
    plan->weights = pel_vec_like(pel_vec_plane(plan->y, 0));
    pel_vec_fill(plan->lights, 0);
    pel_vec_fill(plan->weights, 1);
    const pel_mark start = pel_run_mark(run);
    pel_plan measured = *plan;
    measured.y = pel_vec_clone(plan->y);
    const pel_vec narrow = streaks(plan);
    const pel_regions regions = regions_of(plan, narrow);
    const pel_mark mark = pel_run_mark(run);
    for (const pel_region *r = regions.at; r < regions.at + regions.count; r++) {
        const pel_plan part = part_without_holes(&measured, r->window);
        separate_lamps(&part, pel_vec_part(narrow, r->window));
        if (part.known.data)
            pel_vec_multiply(part.y, part.y, part.known);
        pel_region_put(plan->y, part.y, *r);
        pel_region_put(plan->lights, part.lights, *r);
        pel_region_put(plan->weights, part.weights, *r);
        pel_run_release(run, mark);
    }
    pel_run_release(run, start);
}

/* x + lights (white - x) */
static void decode(const pel_likelihood *l, pel_vec x)
{
    PEL_MAP(x, BLEND, .a = x, .b = pel_vec_on_device(l->plan.lights), .p = 1);
}

static void pose(pel_likelihood *l, pel_run *run)
{
    pel_model_of(pel_kind_for_light(&l->plan))->pose(l, run);
    l->decode = decode;
}

/* It is a camera that clips. */
static pel_vec simulate(const pel_plan *plan, pel_vec x)
{
    PEL_MAP(x, DECODE, .a = x);
    const pel_vec y = pel_gaussian_likelihood.simulate(plan, x);
    pel_simulate_sensor(y);
    PEL_MAP(y, ENCODE, .a = y);
    return y;
}

const pel_likelihood_model pel_clipped_likelihood = {pose, simulate, .planes = 7};
