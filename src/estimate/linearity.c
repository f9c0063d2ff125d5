/* A blur leaves nothing at the frequencies that it erases, but a curve applied afterwards puts harmonics
 * there.
 *
 * Let F keep those frequencies, and s = y - F y be the picture without them. If the blur acted on light, then
 * F decode(y) is only noise, and to first order in F y,
 *     F y = -q,    where q = F decode(s) / decode'(s) - F s.
 * If it acted on the stored values, F y has nothing to do with q. So we regress the one on the other. */
#include "estimate/linearity.h"

#include "estimate/periodogram.h"

enum { TILES_ACROSS = 3 };

typedef struct regression {
    double cross, squares, weighted_squares;
} regression;

static void keep_erased(pel_vec out, pel_vec tile, pel_vec window, pel_vec share)
{
    const pel_mark mark = pel_run_mark(out.run);
    const pel_vec spectrum = pel_vec_like(share);
    pel_tile_spectrum(spectrum, tile, window);
    pel_vec_multiply(spectrum, spectrum, share);
    pel_vec_ifft(out, spectrum);
    pel_run_release(out.run, mark);
}

static void regress(regression *sums, pel_vec tile, pel_vec kept, pel_vec window, pel_vec share)
{
    const pel_vec erased = pel_vec_like(tile), smooth = pel_vec_like(tile), light = pel_vec_like(tile);
    const pel_vec of_smooth = pel_vec_like(tile), of_light = pel_vec_like(tile);
    keep_erased(erased, tile, window, share);
    pel_vec_combine(smooth, 1, tile, -1, erased);
    PEL_MAP(light, DECODE, .a = smooth);
    keep_erased(of_smooth, smooth, window, share);
    keep_erased(of_light, light, window, share);

    for (size_t i = 0; i < pel_vec_size(tile) && pel_run_ok(tile.run); i++) {
        const float stored = (smooth.data[i] + 1) / 2;
        if (window.data[i] * kept.data[i] < 0.9F || stored < 0.15F ||
            stored > 0.97F) /* Faded, too flat a curve, or clipped. */
            continue;
        const double slope = 1.2 * light.data[i] / (stored + 0.055);
        const double q = of_light.data[i] / slope - of_smooth.data[i];
        /* Weighting by the slope keeps the shadows, where q is least sure, from deciding. */
        sums->cross -= slope * q * erased.data[i];
        sums->squares += slope * q * q;
        sums->weighted_squares += slope * slope * q * q;
    }
}

pel_linearity pel_measure_linearity(pel_vec image, pel_vec kept, const pel_observed_spectrum *observed,
                                    const pel_spectrum *fit, pel_vec kernel)
{
    pel_run *run = image.run;
    const pel_mark mark = pel_run_mark(run);
    const pel_vec share = pel_unexplained_share(observed, fit, kernel);
    const pel_vec window = pel_tapered_window(run, observed->side, observed->side, 0.25),
                  tile = pel_vec_like(window);
    if (pel_run_ok(run))
        pel_vec_scale(window, 1 / window.data[observed->side / 2 * (observed->side + 1)], window);

    const pel_vec kept_tile = pel_vec_like(tile);
    pel_vec_fill(kept_tile, 1);
    regression sums = {0};
    const pel_mark each_tile = pel_run_mark(run);
    for (size_t plane = 0; plane < image.shape.c; plane++) {
        for (size_t i = 0; pel_take_tile(tile, pel_vec_plane(image, plane), i, TILES_ACROSS); i++) {
            if (kept.data)
                pel_take_tile(kept_tile, kept, i, TILES_ACROSS);
            regress(&sums, tile, kept_tile, window, share);
            pel_run_release(run, each_tile);
        }
    }
    pel_run_release(run, mark);
    if (!(sums.squares > 0))
        return (pel_linearity){0, INFINITY};
    return (pel_linearity){sums.cross / sums.squares,
                           fit->noise * sqrt(sums.weighted_squares) / sums.squares};
}
