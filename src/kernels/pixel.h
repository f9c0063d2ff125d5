/* pixel.h: reading a source and writing a sink, one pixel at a time. */
#ifndef PEL_KERNELS_PIXEL_H
#define PEL_KERNELS_PIXEL_H

#include "kernels/vec.h"

/* The first channel of pixel (y, x), in one part of a source. */
INLINE const float *source_pixel(const pel_source *s, int part, int y, int x)
{
    return s->x[part] + ((size_t)(y >> s->up) * (s->w >> s->up) + (x >> s->up)) * s->width[part];
}

INLINE const float *residual_pixel(const pel_sink *s, int y, int x)
{
    const int up = s->residual_up;
    return s->residual + ((size_t)(y >> up) * (s->w >> up) + (x >> up)) * s->width;
}

INLINE float *sink_pixel(const pel_sink *s, int y, int x)
{
    return s->y + ((size_t)y * s->w + x) * s->width;
}

/* Reads channels [from, to) of pixel (y, x), which are zero outside the image, into vectors `stride` floats
 * apart. */
INLINE void read_pixel(float *out, size_t stride, const pel_source *s, int y, int x, int from, int to,
                       pel_act act)
{
    if (y < 0 || y >= s->h || x < 0 || x >= s->w) {
        for (int c = from; c < to; c += LANES, out += stride)
            store(out, splat(0));
        return;
    }
    const float *scale = s->scale, *shift = s->shift;
    for (int part = 0, start = 0, c = from; c < to; start += s->width[part++]) {
        const float *in = source_pixel(s, part, y, x);
        for (const int end = least(to, start + s->width[part]); c < end; c += LANES, out += stride)
            store(out, activate(load(in + (c - start)) * load(scale + c) + load(shift + c), act));
    }
}

/* Writes channels [from, to) of pixel (y, x), whose op is op[0 .. to - from). */
INLINE void write_pixel(const pel_sink *s, const float *op, int y, int x, int from, int to)
{
    float *out = sink_pixel(s, y, x);
    const float *residual = s->residual ? residual_pixel(s, y, x) : NULL;
    for (int c = from; c < to; c += LANES) {
        vec v = s->gain * load(op + (c - from)) + load(s->bias + c);
        if (residual)
            v += s->residual_gain * load(residual + c);
        store(out + c, v);
    }
}

#endif
