#include "estimate/blur/support.h"

#include "base/memory.h"
#include "estimate/blur/marks.h"
#include "estimate/blur/resample.h"

static double from_middle(size_t index, size_t side)
{
    return (double)index - ((double)side - 1) / 2;
}

pel_moments pel_moments_of(pel_vec kernel)
{
    pel_moments m = {0};
    const size_t h = kernel.shape.h, w = kernel.shape.w;
    for (size_t i = 0; i < h * w && pel_run_ok(kernel.run); i++) {
        const double k = kernel.data[i], y = from_middle(i / w, h), x = from_middle(i % w, w);
        m = (pel_moments){m.sum + k,        fmax(m.peak, k),  m.y + k * y,     m.x + k * x,
                          m.yy + k * y * y, m.xy + k * x * y, m.xx + k * x * x};
    }
    if (!(m.sum > 0))
        return (pel_moments){0};
    const double y = m.y / m.sum, x = m.x / m.sum;
    return (pel_moments){
        m.sum, m.peak, y, x, m.yy / m.sum - y * y, m.xy / m.sum - x * y, m.xx / m.sum - x * x};
}

double pel_spread_of(pel_vec kernel)
{
    const pel_moments m = pel_moments_of(kernel);
    return sqrt(fmax(m.xx + m.yy, 0) / 2);
}

pel_vec pel_point_kernel(pel_run *run)
{
    const pel_vec kernel = pel_vec_host(run, (pel_shape){.n = 1, .c = 1, .h = 1, .w = 1});
    pel_vec_fill(kernel, 1);
    return kernel;
}

/* A hand moves fast in places, and leaves gaps of this many pixels less one in its trace. */
enum { LEAP = 2 };

static void drop_islands(pel_vec kernel, double least)
{
    const pel_vec rest = pel_vec_clone(kernel);
    size_t *pixels = pel_run_alloc(kernel.run, pel_vec_size(kernel), sizeof *pixels);
    for (size_t start = 0; start < pel_vec_size(kernel) && pixels; start++) {
        const size_t count = rest.data[start] > 0 ? pel_take_island(pixels, rest, start, LEAP) : 0;
        double mass = 0;
        for (size_t i = 0; i < count; i++)
            mass += kernel.data[pixels[i]];
        for (size_t i = 0; i < count && mass < least; i++)
            kernel.data[pixels[i]] = 0;
    }
}

/* A kernel of which nothing is left becomes a point. */
static void normalise(pel_vec kernel)
{
    const double sum = pel_moments_of(kernel).sum;
    if (sum > 0) {
        pel_vec_scale(kernel, 1 / sum, kernel);
    } else if (pel_run_ok(kernel.run)) {
        pel_vec_fill(kernel, 0);
        kernel.data[pel_vec_size(kernel) / 2] = 1;
    }
}

void pel_prune_kernel(pel_vec kernel, double faint, double small)
{
    const pel_mark mark = pel_run_mark(kernel.run);
    const pel_vec kept = pel_vec_like(kernel);
    PEL_MAP(kept, ABOVE, .a = kernel, .p = faint * pel_moments_of(kernel).peak);
    pel_vec_multiply(kernel, kernel, kept);
    drop_islands(kernel, small * pel_moments_of(kernel).sum);
    normalise(kernel);
    pel_run_release(kernel.run, mark);
}

/* Magnified about the place (y, x), which becomes the middle. */
static pel_vec move(pel_vec kernel, double y, double x, double factor, size_t room, size_t most)
{
    const size_t h = kernel.shape.h, w = kernel.shape.w;
    double down = 0, across = 0;
    for (size_t i = 0; i < h * w && pel_run_ok(kernel.run); i++) {
        down = fmax(down, kernel.data[i] > 0 ? fabs(from_middle(i / w, h) - y) : 0);
        across = fmax(across, kernel.data[i] > 0 ? fabs(from_middle(i % w, w) - x) : 0);
    }
    const size_t rows = pel_min((size_t)ceil(factor * down) + room, most);
    const size_t columns = pel_min((size_t)ceil(factor * across) + room, most);
    const pel_vec out = pel_vec_resized(kernel, 2 * rows + 1, 2 * columns + 1);
    pel_resample(out, kernel, y - from_middle(0, h) - (double)rows / factor,
                 x - from_middle(0, w) - (double)columns / factor, 1 / factor, PEL_EDGE_ZERO);
    PEL_MAP(out, CLAMP, .a = out, .p = 0, .q = INFINITY);
    normalise(out);
    return out;
}

pel_vec pel_resize_kernel(pel_vec kernel, double factor, size_t room, size_t most)
{
    const pel_moments m = pel_moments_of(kernel);
    return move(kernel, m.y, m.x, factor, room, most);
}

pel_vec pel_trim_kernel(pel_vec kernel)
{
    const pel_moments m = pel_moments_of(kernel);
    return move(kernel, round(m.y), round(m.x), 1, 0, SIZE_MAX);
}
