/* Levels are a factor of sqrt(2) apart. On the first, the widest blur that is looked for spans a few pixels.
 * Each hands on a kernel with just enough room to grow, so no size has to be known. */
#include "estimate/blur/pyramid.h"

#include "base/memory.h"
#include "estimate/blur/canvas.h"
#include "estimate/blur/cartoon.h"
#include "estimate/blur/kernel_fit.h"
#include "estimate/blur/support.h"

/* How far the kernel reaches on the first level, and the room that it gets on the others: so many pixels, and
 * a share of its size. */
static const double FIRST_REACH = 8;
static const double ROOM = 3;
static const double ROOM_SHARE = 0.08;

/* The window's side: a multiple of the kernel's, within limits. */
static const double WINDOW_IN_KERNELS = 7;
static const double LEAST_WINDOW = 200;
static const double MOST_WINDOW = 512;

/* The price of an edge, in the picture's variances. It falls over a level's rounds, so that the boldest edges
 * speak first, but not so far that noise would make edges. */
static const int ROUNDS = 5;
static const double FIRST_PRICE = 0.1;
static const double LAST_PRICE = 0.012;
static const double PRICE_IN_NOISE = 3;

/* A cartoon explains part of the blur away, so each step towards the kernel is too short. */
static const double OVERSHOOT = 0.7;
static const double RIDGE = 0.02;

/* A level finer than this step is left to the prior if its gradients have less than so many times the noise's
 * power. */
static const double FINE_STEP = 2.1;
static const double DROWNED = 3;

/* See pel_prune_kernel. */
static const double FAINT = 0.06;
static const double SMALL = 0.03;

static double variance_of(const pel_blur_view *view)
{
    const pel_vec window = pel_vec_resized(view->y, view->h, view->w);
    pel_vec_window(window, view->seen, 0, 0, PEL_EDGE_ZERO);
    PEL_MAP(window, AFFINE, .a = window, .p = 1, .q = -pel_vec_mean(window));
    return pel_vec_dot(window, window) / (double)pel_vec_size(window);
}

static bool is_drowned(const pel_blur_view *view)
{
    const pel_vec g = pel_gradient_for(view->seen);
    pel_gradient(g, view->seen);
    return pel_vec_dot(g, g) < DROWNED * 4 * view->noise * view->noise * (double)(view->h * view->w);
}

pel_kernel_cost pel_cartoon_cost(const pel_blur_view *view, pel_vec kernel, double progress)
{
    const pel_vec edges = pel_gradient_for(view->y);
    const double price = FIRST_PRICE * pow(LAST_PRICE / FIRST_PRICE, progress);
    const double least = PRICE_IN_NOISE * view->noise * view->noise + 1e-8;
    pel_cartoon_edges(edges, view, kernel, fmax(price * variance_of(view), least));
    return pel_kernel_cost_of(kernel, edges, view->y, (pel_vec){0}, RIDGE, view->noise);
}

static void improve(pel_vec kernel, const pel_photo *photo, double step)
{
    const pel_mark mark = pel_run_mark(kernel.run);
    const double side =
        fmin(fmax(WINDOW_IN_KERNELS * sqrt((double)pel_vec_size(kernel)), LEAST_WINDOW), MOST_WINDOW);
    const pel_blur_view view = pel_blur_view_of(photo, step, (size_t)side, kernel.shape.h, kernel.shape.w);
    const pel_vec before = pel_vec_like(kernel);
    const int rounds = step < FINE_STEP && is_drowned(&view) ? 0 : ROUNDS;
    const pel_mark each_round = pel_run_mark(kernel.run);
    for (int round = 0; round < rounds; round++) {
        const double overshoot = round + 1 < ROUNDS ? OVERSHOOT : 0;
        pel_vec_copy(before, kernel);
        const pel_kernel_cost cost = pel_cartoon_cost(&view, kernel, round / (ROUNDS - 1.));
        pel_fit_kernel(kernel, &cost);
        pel_prune_kernel(kernel, 0, 0);
        pel_vec_combine(kernel, 1 + overshoot, kernel, -overshoot, before);
        pel_prune_kernel(kernel, FAINT, SMALL);
        pel_run_release(kernel.run, each_round);
    }
    pel_run_release(kernel.run, mark);
}

static bool has_edges(const pel_photo *photo, double step)
{
    const pel_mark mark = pel_run_mark(photo->grey.run);
    const pel_blur_view view = pel_blur_view_of(photo, step, (size_t)LEAST_WINDOW, 1, 1);
    const bool drowned = is_drowned(&view);
    pel_run_release(photo->grey.run, mark);
    return !drowned;
}

pel_vec pel_trace_kernel(const pel_photo *photo, size_t most)
{
    pel_vec kernel = pel_point_kernel(photo->grey.run);
    const int first = (int)fmax(ceil(2 * log2((double)most / FIRST_REACH)), 0);
    if (!has_edges(photo, pow(2, first / 2.))) /* Noise alone would spread the kernel over all its room. */
        return kernel;
    for (int level = first; level >= 0 && pel_run_ok(kernel.run); level--) {
        const double step = pow(2, level / 2.);
        const double room = level == first
                                ? FIRST_REACH
                                : ROOM + ROOM_SHARE * (double)pel_max(kernel.shape.h, kernel.shape.w);
        kernel = pel_resize_kernel(kernel, level == first ? 1 : M_SQRT2, (size_t)room,
                                   (size_t)ceil((double)most / step));
        improve(kernel, photo, step);
    }
    return kernel;
}
