#include "estimate/blur/canvas.h"

#include "base/cpu.h"
#include "base/memory.h"

size_t pel_quick_side(size_t least)
{
    size_t unit = 2;
    while (8 * unit < least)
        unit *= 2;
    return pel_round_up(least, unit);
}

pel_vec pel_spectrum_for(pel_vec plane)
{
    return pel_vec_shaped(plane, pel_spectrum_shape(plane.shape));
}

pel_vec pel_gradient_for(pel_vec plane)
{
    return pel_vec_shaped(plane, (pel_shape){.n = 1, .c = 2, .h = plane.shape.h, .w = plane.shape.w});
}

PEL_VECTORISED void pel_gradient(pel_vec g, pel_vec x)
{
    const size_t h = pel_run_ok(g.run) ? x.shape.h : 0, w = x.shape.w;
    for (size_t y = 0; y < h; y++) {
        const float *row = x.data + y * w, *below = x.data + (y + 1) % h * w;
        float *restrict across = g.data + y * w, *restrict down = g.data + (h + y) * w;
        for (size_t i = 0; i + 1 < w; i++)
            across[i] = row[i + 1] - row[i];
        across[w - 1] = row[0] - row[w - 1];
        for (size_t i = 0; i < w; i++)
            down[i] = below[i] - row[i];
    }
}

PEL_VECTORISED void pel_gradient_adjoint(pel_vec x, pel_vec g)
{
    const size_t h = pel_run_ok(x.run) ? x.shape.h : 0, w = x.shape.w;
    for (size_t y = 0; y < h; y++) {
        const float *across = g.data + y * w, *down = g.data + (h + y) * w;
        const float *above = g.data + (h + (y + h - 1) % h) * w;
        float *restrict row = x.data + y * w;
        row[0] = across[w - 1] - across[0] + above[0] - down[0];
        for (size_t i = 1; i < w; i++)
            row[i] = across[i - 1] - across[i] + above[i] - down[i];
    }
}

PEL_VECTORISED void pel_keep_edges(pel_vec g, double least)
{
    const size_t size = pel_run_ok(g.run) ? g.shape.h * g.shape.w : 0;
    const float squared = (float)(least * least);
    for (size_t i = 0; i < size; i++) {
        const float across = g.data[i], down = g.data[size + i];
        const float kept = across * across + down * down > squared ? 1 : 0;
        g.data[i] = kept * across;
        g.data[size + i] = kept * down;
    }
}

pel_vec pel_gradient_gain(pel_vec plane)
{
    const pel_vec gain = pel_spectrum_for(plane);
    const size_t h = pel_run_ok(gain.run) ? gain.shape.h : 0, length = gain.shape.w;
    for (size_t x = 0; x < length && h; x += 2)
        gain.data[x] = gain.data[x + 1] = (float)(2 - 2 * cos(M_PI * (double)x / (double)plane.shape.w));
    for (size_t y = 1; y < h; y++) {
        const float down = (float)(2 - 2 * cos(2 * M_PI * (double)y / (double)h));
        for (size_t x = 0; x < length; x++)
            gain.data[y * length + x] = gain.data[x] + down;
    }
    return gain;
}

void pel_apply_transfer(pel_vec out, pel_vec in, pel_vec transfer)
{
    const pel_mark mark = pel_run_mark(out.run);
    const pel_vec spectrum = pel_spectrum_for(in);
    pel_vec_fft(spectrum, in);
    pel_vec_complex_multiply(spectrum, spectrum, transfer, false);
    pel_vec_ifft(out, spectrum);
    pel_run_release(out.run, mark);
}
