#include "base/filter.h"

pel_vec pel_vec_taps(pel_vec like, const float *taps, size_t count)
{
    const pel_vec row = pel_vec_shaped(like, (pel_shape){1, 1, 1, count});
    pel_vec_copy(row, pel_vec_wrap(like.run, taps, row.shape));
    return row;
}

/* All that the taps touch when they make `small`. */
static pel_vec new_padded(pel_vec small, pel_vec taps, size_t stride)
{
    return pel_vec_resized(small, stride * (small.shape.h - 1) + taps.shape.w,
                           stride * (small.shape.w - 1) + taps.shape.w);
}

void pel_vec_filter(pel_vec out, pel_vec in, pel_vec taps, size_t stride)
{
    const ptrdiff_t reach = (ptrdiff_t)(taps.shape.w - stride) / 2;
    const pel_mark mark = pel_run_mark(out.run);
    const pel_vec padded = new_padded(out, taps, stride);
    pel_vec_window(padded, in, -reach, -reach, PEL_EDGE_SYMMETRIC);
    pel_vec_decimate(out, padded, taps, stride);
    pel_run_release(out.run, mark);
}

void pel_vec_enlarge(pel_vec out, pel_vec in, pel_vec taps, size_t stride)
{
    /* Continuing the small image, rather than folding the large one, also suits sides that the stride does
     * not divide. */
    const size_t reach = (taps.shape.w - stride) / 2, extra = reach / stride + 1;
    const pel_mark mark = pel_run_mark(out.run);
    const pel_vec padded = pel_vec_resized(out, in.shape.h + 2 * extra, in.shape.w + 2 * extra);
    const pel_vec large = new_padded(padded, taps, stride);
    pel_vec_window(padded, in, -(ptrdiff_t)extra, -(ptrdiff_t)extra, PEL_EDGE_SYMMETRIC);
    pel_vec_scale(padded, (double)(stride * stride), padded);
    pel_vec_interpolate(large, padded, taps, stride);
    const ptrdiff_t start = (ptrdiff_t)(reach + extra * stride);
    pel_vec_window(out, large, start, start, PEL_EDGE_ZERO);
    pel_run_release(out.run, mark);
}

void pel_vec_box_mean(pel_vec out, pel_vec in, size_t radius)
{
    const pel_mark mark = pel_run_mark(out.run);
    const pel_vec taps = pel_vec_shaped(out, (pel_shape){1, 1, 1, 2 * radius + 1});
    pel_vec_fill(taps, 1 / (double)taps.shape.w);
    pel_vec_filter(out, in, taps, 1);
    pel_run_release(out.run, mark);
}

void pel_vec_spread_extreme(pel_vec v, size_t radius, double sign)
{
    const pel_mark mark = pel_run_mark(v.run);
    const pel_vec before = pel_vec_like(v), after = pel_vec_like(v);
    pel_vec_scale(v, sign, v);
    for (size_t reached = 0, step; reached < radius; reached += step) {
        step = pel_min(2 * reached + 1, radius - reached); /* The longest that leaves no gap. */
        for (size_t down = 0; down <= step; down += step) {
            const ptrdiff_t y = (ptrdiff_t)down, x = (ptrdiff_t)(step - down);
            pel_vec_window(before, v, -y, -x, PEL_EDGE_SYMMETRIC);
            pel_vec_window(after, v, y, x, PEL_EDGE_SYMMETRIC);
            PEL_MAP(v, MAXIMUM, .a = v, .b = before);
            PEL_MAP(v, MAXIMUM, .a = v, .b = after);
        }
    }
    pel_vec_scale(v, sign, v);
    pel_run_release(v.run, mark);
}

/* Six steps of the heat equation, each of which is the mean of a voxel and its neighbours. */
void pel_vec_soften(pel_vec v)
{
    const pel_mark mark = pel_run_mark(v.run);
    const pel_vec other = pel_vec_like(pel_vec_channel(v, 0));
    for (size_t c = 0; c < v.shape.c; c++) {
        const pel_vec channel = pel_vec_channel(v, c);
        for (int pair = 0; pair < 3; pair++) {
            pel_vec_stencil(other, PEL_STENCIL_LAPLACIAN, channel, channel, 1, 1.0 / 7);
            pel_vec_stencil(channel, PEL_STENCIL_LAPLACIAN, other, other, 1, 1.0 / 7);
        }
    }
    pel_run_release(v.run, mark);
}
