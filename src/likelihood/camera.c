#include "likelihood/camera.h"

static void add_sensor_noise(pel_vec light)
{
    const pel_vec deviation = pel_vec_like(light), noise = pel_vec_like(light);
    PEL_MAP(deviation, CLAMP, .a = light, .p = 0, .q = INFINITY);
    PEL_MAP(deviation, AFFINE, .a = deviation, .p = 2.5e-4, .q = 1e-6);
    PEL_MAP(deviation, ROOT, .a = deviation);
    pel_vec_noise(noise, 1);
    pel_vec_multiply(noise, noise, deviation);
    pel_vec_combine(light, 1, light, 1, noise);
}

/* The colour that the mosaic measures at a pixel. */
static size_t colour_at(ptrdiff_t y, ptrdiff_t x)
{
    return (size_t)((y & 1) + (x & 1));
}

/* At each pixel, the mean of `values` over the nearest sites of one colour. A mirrored edge keeps the
 * pattern. */
static void interpolate(float *out, pel_vec values, size_t colour)
{
    const ptrdiff_t h = (ptrdiff_t)values.shape.h, w = (ptrdiff_t)values.shape.w;
    for (ptrdiff_t y = 0; y < h && values.data; y++) {
        for (ptrdiff_t x = 0; x < w; x++) {
            const ptrdiff_t reach = colour_at(y, x) != colour;
            float sum = 0, sites = 0;
            for (ptrdiff_t i = y - reach; i <= y + reach; i++) {
                for (ptrdiff_t j = x - reach; j <= x + reach; j++) {
                    if (colour_at(i, j) != colour)
                        continue;
                    sum += values.data[pel_edge_index(i, h, PEL_EDGE_MIRROR) * w +
                                       pel_edge_index(j, w, PEL_EDGE_MIRROR)];
                    sites++;
                }
            }
            out[y * w + x] = sum / sites;
        }
    }
}

static void sample_and_demosaic(pel_vec light)
{
    const size_t w = light.shape.w, area = light.shape.h * w;
    const pel_vec green = pel_vec_plane(light, 1), mosaic = pel_vec_like(green);
    for (size_t i = 0; i < area && mosaic.data; i++)
        mosaic.data[i] = light.data[colour_at((ptrdiff_t)(i / w), (ptrdiff_t)(i % w)) * area + i];
    add_sensor_noise(mosaic);
    if (!pel_run_ok(light.run))
        return;
    interpolate(green.data, mosaic, 1);
    pel_vec_combine(mosaic, 1, mosaic, -1, green);
    for (size_t colour = 0; colour < 3; colour += 2) {
        const pel_vec plane = pel_vec_plane(light, colour);
        interpolate(plane.data, mosaic, colour);
        pel_vec_combine(plane, 1, plane, 1, green);
    }
}

void pel_simulate_sensor(pel_vec light)
{
    const pel_mark mark = pel_run_mark(light.run);
    if (light.shape.c == 3)
        sample_and_demosaic(light);
    else
        add_sensor_noise(light);
    PEL_MAP(light, CLAMP, .a = light, .p = 0, .q = 1);
    pel_run_release(light.run, mark);
}
