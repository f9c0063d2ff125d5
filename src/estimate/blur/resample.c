#include "estimate/blur/resample.h"

#include "base/cpu.h"

/* Keys (1981), with a = -1/2. */
static double cubic(double t)
{
    t = fabs(t);
    return t < 1 ? (1.5 * t - 2.5) * t * t + 1 : t < 2 ? ((2.5 - 0.5 * t) * t - 4) * t + 2 : 0;
}

PEL_VECTORISED static void add_row(float *restrict out, const float *in, float weight, size_t count)
{
    for (size_t x = 0; x < count; x++)
        out[x] += weight * in[x];
}

/* Along the columns, from column `first` on. */
static void resample_down(pel_vec out, pel_vec in, double top, size_t first, double step, pel_edge edge)
{
    const double width = fmax(step, 1);
    pel_vec_fill(out, 0);
    for (size_t y = 0; y < out.shape.h && pel_run_poll(out.run); y++) {
        const double centre = top + step * (double)y;
        const ptrdiff_t from = lround(ceil(centre - 2 * width)), to = lround(floor(centre + 2 * width));
        double total = 0;
        for (ptrdiff_t i = from; i <= to; i++)
            total += cubic(((double)i - centre) / width);
        for (ptrdiff_t i = from; i <= to; i++) {
            const ptrdiff_t row = pel_edge_index(i, (ptrdiff_t)in.shape.h, edge);
            const float weight = (float)(cubic(((double)i - centre) / width) / total);
            if (row >= 0 && weight != 0)
                add_row(out.data + y * out.shape.w, in.data + (size_t)row * in.shape.w + first, weight,
                        out.shape.w);
        }
    }
}

void pel_resample(pel_vec out, pel_vec in, double top, double left, double step, pel_edge edge)
{
    const pel_mark mark = pel_run_mark(out.run);
    const double reach = 2 * fmax(step, 1) + 1, last_column = (double)in.shape.w - 1;
    const size_t first = (size_t)fmin(fmax(left - reach, 0), last_column);
    const size_t last = (size_t)fmin(fmax(left + step * (double)out.shape.w + reach, 0), last_column);
    const pel_vec rows = pel_vec_resized(out, out.shape.h, last + 1 - first);
    const pel_vec columns = pel_vec_resized(out, rows.shape.w, rows.shape.h);
    const pel_vec turned = pel_vec_resized(out, out.shape.w, out.shape.h);
    resample_down(rows, in, top, first, step, edge);
    pel_vec_transpose(columns, rows);
    resample_down(turned, columns, left - (double)first, 0, step, edge);
    pel_vec_transpose(out, turned);
    pel_run_release(out.run, mark);
}
