#include "estimate/blur/marks.h"

#include "base/filter.h"
#include "base/memory.h"

void pel_widen(pel_vec marks, size_t radius)
{
    pel_vec_box_mean(marks, marks, radius);
    PEL_MAP(marks, ABOVE, .a = marks, .p = 0.5 / pow(2 * (double)radius + 1, 2));
}

void pel_invert(pel_vec marks)
{
    PEL_MAP(marks, AFFINE, .a = marks, .p = -1, .q = 1);
}

void pel_ramp(pel_vec v, double from, double to)
{
    PEL_MAP(v, RESCALE, .a = v, .p = from, .q = 1 / (to - from));
    PEL_MAP(v, CLAMP, .a = v, .p = 0, .q = 1);
}

size_t pel_take_island(size_t *places, pel_vec rest, size_t start, size_t leap)
{
    const size_t h = rest.shape.h, w = rest.shape.w;
    size_t count = 0;
    places[count++] = start;
    rest.data[start] = 0;
    for (size_t next = 0; next < count; next++) {
        const size_t row = places[next] / w, column = places[next] % w;
        for (size_t y = row - pel_min(row, leap); y < pel_min(row + leap + 1, h); y++) {
            for (size_t x = column - pel_min(column, leap); x < pel_min(column + leap + 1, w); x++) {
                if (rest.data[y * w + x] > 0)
                    places[count++] = y * w + x;
                rest.data[y * w + x] = 0;
            }
        }
    }
    return count;
}

void pel_take_means(pel_vec cells, pel_vec plane, size_t cell)
{
    const pel_vec taps = pel_vec_resized(cells, 1, cell);
    pel_vec_fill(taps, 1 / (double)cell);
    pel_vec_filter(cells, plane, taps, cell);
}

void pel_spread_cells(pel_vec plane, pel_vec cells, size_t cell)
{
    const size_t count = 2 * cell - cell % 2;
    const pel_vec taps = pel_vec_resized(cells, 1, count);
    for (size_t i = 0; i < count && taps.data; i++)
        taps.data[i] = (1 - fabsf((float)i - (float)(count - 1) / 2) / (float)cell) / (float)cell;
    pel_vec_enlarge(plane, cells, taps, cell);
}
