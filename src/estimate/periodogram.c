#include "estimate/periodogram.h"

#include "base/memory.h"

/* Tukey's window: raised cosines over the share `taper` of the length. */
static double fade(size_t i, size_t length, double taper)
{
    const double from_edge = ((double)pel_min(i, length - 1 - i) + 0.5) / (double)length;
    return 2 * from_edge < taper ? pow(sin(M_PI * from_edge / taper), 2) : 1;
}

pel_vec pel_tapered_window(pel_run *run, size_t h, size_t w, double taper)
{
    const pel_vec window = pel_vec_host(run, (pel_shape){1, 1, h, w}), across = pel_vec_resized(window, 1, w);
    for (size_t x = 0; x < w && across.data; x++)
        across.data[x] = (float)fade(x, w, taper);
    for (size_t y = 0; y < h && across.data; y++)
        pel_vec_scale(pel_vec_wrap(run, window.data + y * w, across.shape), fade(y, h, taper), across);
    pel_vec_scale(window, sqrt((double)(h * w)) / pel_vec_norm(window), window);
    return window;
}

/* From the half spectrum of squares to the whole plane, by P(-f) = P(f). */
static void unfold(pel_vec power, pel_vec squares, double count)
{
    const size_t h = power.shape.h, w = power.shape.w;
    for (size_t y = 0; y < h && pel_run_ok(power.run); y++) {
        for (size_t x = 0; x <= w / 2; x++) {
            const float *pair = squares.data + y * squares.shape.w + 2 * x;
            power.data[y * w + x] = power.data[(h - y) % h * w + (w - x) % w] =
                (pair[0] + pair[1]) / pel_spectrum_multiplicity(x, w) / (float)count;
        }
    }
}

/* How many tiles, overlapping by about half, lie along a side. */
static size_t tiles_along(size_t length, size_t tile, size_t most)
{
    return pel_min(most, (size_t)lround(2 * (double)length / (double)tile) - 1);
}

static ptrdiff_t tile_start(size_t index, size_t count, size_t slack)
{
    return (ptrdiff_t)(count > 1 ? index * slack / (count - 1) : slack / 2);
}

bool pel_take_tile(pel_vec tile, pel_vec image, size_t index, size_t across)
{
    const size_t rows = tiles_along(image.shape.h, tile.shape.h, across);
    const size_t columns = tiles_along(image.shape.w, tile.shape.w, across);
    const size_t in_plane = pel_max(rows * columns, 1);
    if (index >= pel_vec_planes(image) * in_plane)
        return false;
    const size_t row = index % in_plane / pel_max(columns, 1), column = index % in_plane - row * columns;
    pel_vec_window(tile, pel_vec_plane(image, index / in_plane),
                   tile_start(row, rows, image.shape.h - tile.shape.h),
                   tile_start(column, columns, image.shape.w - tile.shape.w), PEL_EDGE_ZERO);
    return true;
}

void pel_tile_spectrum(pel_vec spectrum, pel_vec tile, pel_vec window)
{
    const pel_mark mark = pel_run_mark(tile.run);
    const pel_vec faded = pel_vec_like(tile);
    PEL_MAP(faded, AFFINE, .a = tile, .p = 1, .q = -pel_vec_mean(tile));
    pel_vec_multiply(faded, faded, window);
    pel_vec_fft(spectrum, faded);
    pel_run_release(tile.run, mark);
}

pel_periodogram pel_periodogram_of(pel_vec image, size_t side, size_t across, double taper)
{
    pel_run *run = image.run;
    const size_t h = pel_min(side, image.shape.h), w = pel_min(side, image.shape.w);
    const pel_vec power = pel_vec_host(run, (pel_shape){1, 1, h, w});

    const pel_mark mark = pel_run_mark(run);
    const pel_vec window = pel_vec_shaped(image, power.shape), tile = pel_vec_like(window);
    const pel_vec spectrum = pel_vec_shaped(image, pel_spectrum_shape(tile.shape)),
                  squares = pel_vec_like(spectrum);
    pel_vec_copy(window, pel_tapered_window(run, h, w, taper));
    pel_vec_fill(squares, 0);
    size_t tiles = 0;
    for (; pel_take_tile(tile, image, tiles, across); tiles++) {
        pel_tile_spectrum(spectrum, tile, window);
        pel_vec_multiply(spectrum, spectrum, spectrum);
        pel_vec_combine(squares, 1, squares, 1, spectrum);
    }
    unfold(power, pel_vec_on_host(squares), (double)tiles);
    pel_run_release(run, mark);
    return (pel_periodogram){power, fmin((double)tiles, (double)pel_vec_size(image) / (double)(h * w))};
}
