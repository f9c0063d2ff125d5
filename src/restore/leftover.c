#include "restore/leftover.h"

#include "base/filter.h"
#include "base/quantile.h"
#include "estimate/periodogram.h"
#include "operators/operators.h"

/* The largest of the spectrum's means over squares of side 2 radius + 1. */
static double strongest_mean(pel_vec power, size_t radius)
{
    const pel_mark mark = pel_run_mark(power.run);
    const pel_vec wrapped = pel_vec_resized(power, power.shape.h + 2 * radius, power.shape.w + 2 * radius);
    pel_vec_window(wrapped, power, -(ptrdiff_t)radius, -(ptrdiff_t)radius, PEL_EDGE_PERIODIC);
    const pel_vec taps = pel_vec_resized(power, 1, 2 * radius + 1), means = pel_vec_like(power);
    pel_vec_fill(taps, 1 / (double)taps.shape.w);
    pel_vec_decimate(means, wrapped, taps, 1);
    const double value = pel_run_ok(power.run) ? pel_quantile(means.data, pel_vec_size(means), 1) : 0;
    pel_run_release(power.run, mark);
    return value;
}

/* The most that pure noise reaches, relative to its variance, in the mean over such a square. */
static double chance_limit(size_t radius, double count)
{
    const double values = count * pow(2 * (double)radius + 1, 2) / 2;
    return pow(1 + 4.2 / (3 * sqrt(values)), 3); /* Wilson and Hilferty's form of the chi-squared tail. */
}

/* What is left at frequencies that the kernel passes well is no fault of the kernel's. It comes from the
 * prior, from noise clipped at black or white, or from a tone curve that is not quite the one that
 * we undo. */
static void forget_passed(pel_vec power, pel_vec kernel, size_t scale)
{
    const size_t h = power.shape.h, w = power.shape.w;
    const pel_vec gain = pel_transfer_function(pel_vec_plane(kernel, 0), scale * h, scale * w);
    pel_squared_magnitude(gain, gain);
    for (size_t y = 0; y < h && pel_run_ok(power.run); y++) {
        const float *row = gain.data + (2 * y < h ? y : y + (scale - 1) * h) * gain.shape.w;
        for (size_t x = 0; x <= w / 2; x++)
            if (row[2 * x] > 0.1F)
                power.data[y * w + x] = power.data[(h - y) % h * w + (w - x) % w] = 0;
    }
}

double pel_leftover_peak(const pel_plan *plan, pel_vec residual, double variance)
{
    const pel_periodogram p = pel_periodogram_of(residual, 256, 4, 0.1);
    forget_passed(p.power, plan->kernel, plan->scale);
    const double broad = strongest_mean(p.power, 5) / fmax(1.05 * chance_limit(5, p.count), 1.55);
    const double narrow = strongest_mean(p.power, 2) / fmax(1.05 * chance_limit(2, p.count), 2.3);
    return fmax(broad, narrow) / variance;
}
