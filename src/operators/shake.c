/* The kernels follow the law of Levi Borodenko's `motionblur` at intensity 0.5: a random path, drawn one
 * pixel wide on an 8-bit canvas of twice the kernel's side, softened and then reduced. */
#include "operators/shake.h"

#include "base/random.h"

#include <complex.h>
#include <stdlib.h>

enum { CANVAS = 2 * PEL_SHAKE_SIDE, MAX_STEPS = 256 };

static const double intensity = 0.5;

/* Beta(2, 20) is the law of the second smallest of 21 uniform numbers. */
static double flip_probability(pel_stream *random)
{
    double least = 1, second = 1;
    for (int i = 0; i < 21; i++) {
        const double u = pel_uniform(random);
        second = fmin(second, fmax(least, u));
        least = fmin(least, u);
    }
    return second;
}

/* On [0, high]. */
static double triangular(pel_stream *random, double mode, double high)
{
    const double u = pel_uniform(random);
    return u < mode / high ? sqrt(u * high * mode) : high - sqrt((1 - u) * high * (high - mode));
}

/* The vertices of the path on the canvas, with the column as the real part. Returns how many. */
static size_t draw_path(double complex *path, pel_stream *random)
{
    const double diagonal = CANVAS * M_SQRT2, reach = pel_uniform(random);
    const double budget = 0.75 * diagonal * (reach + intensity * intensity * pel_uniform(random));
    const double widest = intensity * M_PI * pel_uniform(random), flip = flip_probability(random);
    double heading = widest * (2 * pel_uniform(random) - 1);
    double complex at = 0, sum = 0;
    size_t count = 0;
    for (double length = 0; length < budget && count < MAX_STEPS;) {
        const double step = (1 - pow(pel_uniform(random), 1. / 30)) * (1.1 - intensity) * diagonal;
        if (step >= budget)
            continue;
        length += step;
        at += step * cexp(I * heading);
        sum += path[count++] = at;
        heading = copysign(triangular(random, intensity * widest, widest + 0.1), heading);
        heading = pel_uniform(random) < flip ? -heading : heading;
    }
    const double complex turn = cexp(I * M_PI * pel_uniform(random));
    for (size_t i = 0; i < count; i++)
        path[i] = (path[i] - sum / (double)count) * turn + PEL_SHAKE_SIDE * (1 + I);
    return count;
}

static void draw_line(float *canvas, double complex from, double complex to)
{
    const double x = trunc(creal(from)), y = trunc(cimag(from));
    const double dx = trunc(creal(to)) - x, dy = trunc(cimag(to)) - y;
    const int steps = (int)fmax(1, fmax(fabs(dx), fabs(dy)));
    for (int i = 0; i <= steps; i++) {
        const long column = lround(x + dx * i / steps), row = lround(y + dy * i / steps);
        if (0 <= column && column < CANVAS && 0 <= row && row < CANVAS)
            canvas[row * CANVAS + column] = 255;
    }
}

/* Pillow's Gaussian blur of standard deviation 1. */
static double softening(double distance)
{
    static const double taps[] = {103, 60, 14, 1};
    return fabs(distance) < 4 ? taps[labs(lround(distance))] : 0;
}

static double lanczos3(double distance)
{
    const double t = M_PI * distance;
    return t == 0 ? 1 : fabs(distance) < 3 ? 3 * sin(t) * sin(t / 3) / (t * t) : 0;
}

/* Resamples rows of CANVAS values to `side`, rounds them to 8 bits, and transposes: twice is both axes. */
static pel_vec resample_rows(pel_vec in, size_t side, double (*filter)(double))
{
    const pel_vec out = pel_vec_resized(in, side, in.shape.h);
    const double ratio = CANVAS / (double)side;
    for (size_t x = 0; x < side && pel_run_ok(in.run); x++) {
        double taps[CANVAS], total = 0;
        for (size_t i = 0; i < CANVAS; i++)
            total += taps[i] = filter(((double)i + 0.5 - ((double)x + 0.5) * ratio) / fmax(1, ratio));
        for (size_t y = 0; y < in.shape.h; y++) {
            double sum = 0;
            for (size_t i = 0; i < CANVAS; i++)
                sum += taps[i] * in.data[y * CANVAS + i];
            /* A smaller kernel is fainter, and so gets finer grey levels. */
            const double levels = fmax(1, ratio * ratio / 4);
            out.data[x * in.shape.h + y] = (float)(fmax(0, round(levels * sum / total)) / levels);
        }
    }
    return out;
}

static pel_vec resample(pel_vec in, size_t side, double (*filter)(double))
{
    return resample_rows(resample_rows(in, side, filter), side, filter);
}

pel_vec pel_shake_kernel_sized(pel_run *run, uint64_t seed, size_t side)
{
    const pel_vec kernel = pel_vec_host(run, (pel_shape){1, 1, side, side});
    const pel_mark mark = pel_run_mark(run);
    const pel_vec canvas = pel_vec_resized(kernel, CANVAS, CANVAS);
    pel_vec_fill(canvas, 0);

    double complex path[MAX_STEPS];
    const size_t count = draw_path(path, &(pel_stream){.seed = seed, .draw = UINT64_MAX});
    for (size_t i = 0; i < count && pel_run_ok(run); i++)
        draw_line(canvas.data, path[i ? i - 1 : 0], path[i]);

    const pel_vec small = resample(resample(canvas, CANVAS, softening), side, lanczos3);
    pel_vec_scale(kernel, 1 / (pel_vec_mean(small) * (double)(side * side)), small);
    pel_run_release(run, mark);
    return kernel;
}

pel_vec pel_shake_kernel(pel_run *run, uint64_t seed)
{
    return pel_shake_kernel_sized(run, seed, PEL_SHAKE_SIDE);
}
