/* A roll at an even speed is read from the echoes alone: methods that go by edges shrink an even smear.
 *
 * For any other, windows all over the picture each have a cost for their own kernel, as in the search for a
 * single one. Every kernel is linear in the time that the camera spent in each pose, so one non-negative fit
 * of those times serves them all (Whyte et al. 2012; Hirsch et al. 2011). That goes from coarse to fine and
 * finds the path. The echoes then share the time along it. bench/varying.py tries other values of the
 * constants. */
#include "estimate/blur/rigid.h"

#include "base/memory.h"
#include "estimate/blur/clarity.h"
#include "estimate/blur/echoes.h"
#include "estimate/blur/motion.h"
#include "estimate/blur/pyramid.h"
#include "estimate/blur/support.h"

/* About so many windows. Each overlaps its neighbours, within limits, and is some times its kernel's size. */
static const double WINDOWS = 16;
static const double OVERLAP = 1.2;
static const double LEAST_WINDOW = 48;
static const double MOST_WINDOW = 128;
static const double WINDOW_IN_KERNELS = 2.5;
enum { MOST_ALONG = 8 };

/* Levels are a factor of sqrt(2) apart. On the first, the corners are at most this far from the middle. */
static const double FIRST_RADIUS = 110;

/* The room for a motion to grow on each level. It reaches that room and so many of the picture's pixels
 * further than a single kernel is likely to. The time grows as the cube of that, so a long shake keeps its
 * one kernel. */
enum { SHIFT_ROOM = 2, ROLL_ROOM = 4 };
static const double FURTHER = 12;
static const double MOST_SPREAD = 7;

/* As in pyramid.c. */
static const int TRACE_ROUNDS = 4;
static const int TRACE_STEPS = 60;
static const double TRACE_OVERSHOOT = 0.7;
static const double FAINT_POSE = 0.06;

/* A single kernel that matches the echoes less is no better a start than none. Where opposite parts of the
 * picture share this much of their echoes, one kernel serves. */
static const double LEAST_START = 5;
static const double ALIKE_FROM = 0.4;

/* A motion must match the echoes this well, and so many times better than one kernel. */
static const double LEAST_MATCH = 25;
static const double BETTER_MATCH = 1.4;

/* Scenes have echoes of their own, and a free motion can mimic them. So it must gather edges too, by this
 * much, and scatter them by no more than that on any level. */
static const double LEAST_CLARITY = 0.002;
static const double SCATTERED = -0.002;

typedef struct window {
    pel_blur_view view;
    pel_offset at;
    pel_vec kernel;
    pel_kernel_cost cost;
    double weight;
} window;

typedef struct survey {
    window windows[MOST_ALONG * MOST_ALONG];
    size_t count;
    double steepest; /* The greatest curvature of the windows' costs together, over the poses. */
} survey;

static double radius_of(const pel_photo *photo)
{
    return hypot((double)photo->grey.shape.h, (double)photo->grey.shape.w) / 2;
}

static window window_at(const pel_photo *photo, pel_vec motion, double step, double cell, double y, double x)
{
    const double h = (double)photo->grey.shape.h, w = (double)photo->grey.shape.w, radius = radius_of(photo);
    const size_t rolls = motion.shape.c / 2;
    const size_t rows = motion.shape.h + 2 * (size_t)ceil((double)rolls * fabs(x - w / 2) / radius),
                 columns = motion.shape.w + 2 * (size_t)ceil((double)rolls * fabs(y - h / 2) / radius);
    const double side = fmax(fmin(fmax(OVERLAP * cell / step, LEAST_WINDOW), MOST_WINDOW),
                             WINDOW_IN_KERNELS * sqrt((double)(rows * columns)));
    const pel_blur_view view = pel_blur_view_at(photo, step, (size_t)side, rows, columns, &y, &x);
    return (window){
        view, {(y - h / 2) / radius, (x - w / 2) / radius}, pel_vec_resized(view.y, rows, columns)};
}

/* NULL if the run fails. */
static survey *survey_of(const pel_photo *photo, pel_vec motion, double step)
{
    const double h = (double)photo->grey.shape.h, w = (double)photo->grey.shape.w,
                 cell = sqrt(h * w / WINDOWS);
    const double rows = fmin(fmax(round(h / cell), 2), MOST_ALONG),
                 columns = fmin(fmax(round(w / cell), 2), MOST_ALONG);
    survey *s = pel_run_alloc(motion.run, 1, sizeof *s);
    for (int y = 0; y < rows && s; y++)
        for (int x = 0; x < columns; x++)
            s->windows[s->count++] =
                window_at(photo, motion, step, cell, (y + 0.5) * h / rows, (x + 0.5) * w / columns);
    return pel_run_ok(motion.run) ? s : NULL;
}

/* ---- The fit. ---- */

static void step_motion(pel_vec next, pel_vec motion, const void *context)
{
    const survey *s = context;
    pel_vec_copy(next, motion);
    for (const window *w = s->windows; w < s->windows + s->count; w++) {
        pel_turn_kernel(w->kernel, motion, w->at);
        pel_kernel_curvature(w->kernel, &w->cost, w->kernel);
        pel_vec_combine(w->kernel, -w->weight / s->steepest, w->kernel, w->weight / s->steepest, w->cost.b);
        pel_turn_gather(next, w->kernel, w->at);
    }
}

/* A window counts by its contrast, not the square of it, so that one bold corner does not decide alone. */
static void fit(pel_vec motion, survey *s)
{
    s->steepest = 0;
    for (window *w = s->windows; w < s->windows + s->count; w++) {
        w->weight = 1 / sqrt(w->cost.steepest + 1e-9);
        s->steepest += w->weight * w->cost.steepest * (double)motion.shape.c;
    }
    if (s->steepest > 1e-12)
        pel_descend(motion, TRACE_STEPS, step_motion, s);
    pel_prune_motion(motion, 0);
}

static void improve(pel_vec motion, survey *s)
{
    const pel_mark mark = pel_run_mark(motion.run);
    for (int round = 0; round < TRACE_ROUNDS && pel_run_ok(motion.run); round++) {
        const pel_vec before = pel_vec_clone(motion);
        for (window *w = s->windows; w < s->windows + s->count; w++) {
            pel_turn_kernel(w->kernel, motion, w->at);
            w->cost = pel_cartoon_cost(&w->view, w->kernel, round / (TRACE_ROUNDS - 1.));
        }
        fit(motion, s);
        const double overshoot = round + 1 < TRACE_ROUNDS ? TRACE_OVERSHOOT : 0;
        pel_vec_combine(motion, 1 + overshoot, motion, -overshoot, before);
        pel_prune_motion(motion, FAINT_POSE);
        pel_run_release(motion.run, mark);
    }
}

/* ---- The search. ---- */

/* In the mean over the windows. See clarity.h. */
static double clarity_of(const pel_photo *photo, pel_vec motion, double step)
{
    const pel_mark mark = pel_run_mark(motion.run);
    const survey *s = survey_of(photo, motion, step);
    double mean = 0;
    for (size_t i = 0; s && i < s->count; i++) {
        const window *w = &s->windows[i];
        const pel_judge judge = pel_judge_of(&w->view);
        pel_turn_kernel(w->kernel, motion, w->at);
        mean += pel_clarity(&judge, w->kernel) / (double)s->count;
    }
    pel_run_release(motion.run, mark);
    return mean;
}

/* No data as soon as it is plain that the picture has no such motion. */
static pel_vec trace(const pel_photo *photo, pel_vec start)
{
    const int first = (int)fmax(ceil(2 * log2(radius_of(photo) / FIRST_RADIUS)), 1);
    const double reach = FURTHER + 1.5 * pel_kernel_spread(start);
    pel_vec motion = start;
    for (int level = first; level >= 0; level--) {
        const double step = pow(2, level / 2.);
        motion = pel_resize_motion(motion, level == first ? 1 / step : M_SQRT2, SHIFT_ROOM, ROLL_ROOM,
                                   ROLL_ROOM + (size_t)(reach / step));
        const pel_mark mark = pel_run_mark(motion.run);
        survey *s = survey_of(photo, motion, step);
        if (!s)
            return (pel_vec){0};
        improve(motion, s);
        pel_run_release(motion.run, mark);
        if (clarity_of(photo, motion, step) < (level > 1 ? SCATTERED : LEAST_CLARITY / (level + 1)))
            return (pel_vec){0};
    }
    return motion;
}

static pel_vec free_turn(const pel_photo *photo, const pel_echoes *echoes, pel_vec start)
{
    const pel_vec traced = trace(photo, start);
    if (!traced.data || clarity_of(photo, traced, 1) < clarity_of(photo, start, 1))
        return (pel_vec){0};
    const pel_vec motion = pel_loosened_motion(traced), middle = pel_vec_like(pel_vec_plane(motion, 0));
    pel_turn_kernel(middle, motion, (pel_offset){0});
    const double match = pel_balance_motion(motion, echoes);
    const bool believed = match > fmax(LEAST_MATCH, BETTER_MATCH * pel_balance_motion(middle, echoes)) &&
                          clarity_of(photo, motion, 1) > LEAST_CLARITY;
    return believed ? motion : (pel_vec){0};
}

pel_vec pel_find_turn(const pel_photo *photo, pel_vec single)
{
    if (pel_min(photo->grey.shape.h, photo->grey.shape.w) < PEL_LEAST_ECHO_SIDE)
        return (pel_vec){0};
    const pel_echoes echoes = pel_echoes_of(photo);
    const double match = pel_match_echoes(&echoes, single);
    const pel_vec steady = pel_steady_turn(&echoes);
    if (steady.data && pel_match_echoes(&echoes, steady) > fmax(LEAST_MATCH, BETTER_MATCH * match))
        return steady;
    if (pel_echoes_alike(&echoes) > ALIKE_FROM ||
        (match > LEAST_START && pel_kernel_spread(single) > MOST_SPREAD))
        return (pel_vec){0};
    const bool sound = match > LEAST_START && clarity_of(photo, single, 1) > SCATTERED;
    return free_turn(photo, &echoes, sound ? single : pel_point_kernel(single.run));
}
