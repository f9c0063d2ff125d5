/* Other orders of the same values, on the host. */
#include "base/cpu.h"
#include "base/memory.h"

enum { PIXELS_PER_TASK = 1 << 13 };

typedef struct pixel_work {
    pel_vec planes;
    float *pixels;
    size_t stride;
    bool to_pixels;
} pixel_work;

static size_t area_of(pel_vec v)
{
    return pel_shape_slices(v.shape) * v.shape.h * v.shape.w;
}

PEL_INLINE void move_range(pixel_work work, size_t first, size_t end, size_t planes, size_t stride,
                           bool to_pixels)
{
    const size_t area = area_of(work.planes);
    float *restrict planar = work.planes.data, *restrict pixels = work.pixels;
    for (size_t i = first; i < end; i++) {
        for (size_t c = 0; c < planes; c++) {
            if (to_pixels)
                pixels[i * stride + c] = planar[c * area + i];
            else
                planar[c * area + i] = pixels[i * stride + c];
        }
    }
}

/* The usual cases are spelt out so that they vectorise. */
PEL_VECTORISED static void move_some(void *context, size_t index, __attribute__((unused)) size_t worker)
{
    const pixel_work work = *(const pixel_work *)context;
    const size_t planes = work.planes.shape.n * work.planes.shape.c, area = area_of(work.planes);
    const size_t first = index * PIXELS_PER_TASK, end = pel_min(first + PIXELS_PER_TASK, area);
    if (planes == 3 && work.stride == 3)
        move_range(work, first, end, 3, 3, work.to_pixels);
    else if (work.stride == 1)
        move_range(work, first, end, 1, 1, work.to_pixels);
    else
        move_range(work, first, end, planes, work.stride, work.to_pixels);
}

static void move(pixel_work work)
{
    pel_run_parallel(work.planes.run, pel_ceil_div(area_of(work.planes), PIXELS_PER_TASK), 64, move_some,
                     &work);
}

void pel_vec_from_pixels(pel_vec out, const float *pixels, size_t stride)
{
    move((pixel_work){out, (float *)pixels, stride, false});
}

void pel_vec_to_pixels(float *pixels, size_t stride, pel_vec in)
{
    move((pixel_work){in, pixels, stride, true});
}

void pel_vec_transpose(pel_vec out, pel_vec in)
{
    enum { STRIP = 16 }; /* A cache line of the output. */
    const size_t h = in.shape.h, w = in.shape.w;
    for (size_t first = 0; first < h && pel_run_ok(out.run); first += STRIP)
        for (size_t x = 0; x < w; x++)
            for (size_t y = first; y < pel_min(first + STRIP, h); y++)
                out.data[x * h + y] = in.data[y * w + x];
}
