#include "operators/field.h"

#include "base/memory.h"

pel_blur_field pel_field_of_grid(pel_vec kernels, size_t rows, size_t columns, double h, double w)
{
    return (pel_blur_field){kernels, {rows, 0, h / (double)rows}, {columns, 0, w / (double)columns}};
}

pel_blur_field pel_field_part(const pel_blur_field *field, pel_rect frame)
{
    pel_blur_field part = *field;
    part.rows.start -= (double)frame.y;
    part.columns.start -= (double)frame.x;
    part.level = pel_vec_part(field->level, frame);
    part.cover = pel_vec_part(field->cover, frame);
    return part;
}

pel_blur_field pel_field_of_plane(const pel_blur_field *field, size_t plane)
{
    const pel_shape all = field->kernels.shape;
    pel_blur_field own = *field;
    if (all.c <= 1)
        return own;
    own.kernels = pel_vec_shaped(field->kernels, (pel_shape){all.n, 1, all.h, all.w});
    for (size_t k = 0; k < all.n; k++)
        pel_vec_copy(pel_vec_item(own.kernels, k), pel_vec_plane(field->kernels, k * all.c + plane));
    return own;
}

/* Two neighbours in a list, and the second one's share. */
typedef struct pair {
    size_t first, second;
    float share;
} pair;

static pair pair_at(float place, size_t count)
{
    place = pel_clampf(place, 0, (float)(count - 1));
    const size_t first = (size_t)place;
    return (pair){first, pel_min(first + 1, count - 1), place - (float)first};
}

static pair cells_at(pel_cells cells, size_t pixel)
{
    return pair_at((float)(((double)pixel + 0.5 - cells.start) / cells.side - 0.5), cells.count);
}

pel_mix pel_field_mix(const pel_blur_field *field, size_t y, size_t x)
{
    const float cover = field->cover.data ? field->cover.data[y * field->cover.shape.w + x] : 1;
    if (field->level.data) {
        const pair p = pair_at(field->level.data[y * field->level.shape.w + x], field->kernels.shape.n);
        return (pel_mix){{p.first, p.second}, {cover * (1 - p.share), cover * p.share}, cover};
    }
    const pair down = cells_at(field->rows, y), across = cells_at(field->columns, x);
    const size_t above = down.first * field->columns.count, below = down.second * field->columns.count;
    const float upper = cover * (1 - down.share), lower = cover * down.share;
    return (pel_mix){
        {above + across.first, above + across.second, below + across.first, below + across.second},
        {upper * (1 - across.share), upper * across.share, lower * (1 - across.share), lower * across.share},
        cover};
}

pel_vec pel_field_mosaic(const pel_blur_field *field)
{
    const pel_shape tile = field->kernels.shape;
    const size_t columns = field->columns.count;
    const pel_vec mosaic =
        pel_vec_shaped(field->kernels, (pel_shape){1, tile.c, field->rows.count * tile.h, columns * tile.w});
    pel_vec_fill(mosaic, 0);
    for (size_t k = 0; k < tile.n; k++)
        pel_vec_fold(mosaic, pel_vec_item(field->kernels, k), (ptrdiff_t)(k / columns * tile.h),
                     (ptrdiff_t)(k % columns * tile.w), PEL_EDGE_ZERO);
    return mosaic;
}

double pel_kernel_spread(pel_vec kernel)
{
    double sum = 0, down = 0, across = 0, squares = 0;
    for (size_t y = 0; y < kernel.shape.h && pel_run_ok(kernel.run); y++) {
        for (size_t x = 0; x < kernel.shape.w; x++) {
            const double value = kernel.data[y * kernel.shape.w + x];
            sum += value;
            down += value * (double)y;
            across += value * (double)x;
            squares += value * (double)(y * y + x * x);
        }
    }
    return sum > 0 ? sqrt(fmax(squares / sum - (down * down + across * across) / (sum * sum), 0) / 2) : 0;
}

void pel_field_radii(pel_vec radii, const pel_blur_field *field)
{
    const pel_mark mark = pel_run_mark(radii.run);
    float *radius = pel_run_alloc(radii.run, field->kernels.shape.n, sizeof *radius);
    for (size_t k = 0; k < field->kernels.shape.n && radius; k++)
        radius[k] = 2 * (float)pel_kernel_spread(pel_vec_item(field->kernels, k));
    for (size_t y = 0; y < radii.shape.h && radius && pel_run_poll(radii.run); y++) {
        for (size_t x = 0; x < radii.shape.w; x++) {
            const pel_mix mix = pel_field_mix(field, y, x);
            float sum = 0;
            for (size_t i = 0; i < PEL_MIXED; i++)
                sum += mix.weight[i] * radius[mix.kernel[i]];
            radii.data[y * radii.shape.w + x] = sum;
        }
    }
    pel_run_release(radii.run, mark);
}
