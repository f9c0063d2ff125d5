#include "science/specimen.h"

#include "base/image.h"
#include "likelihood/likelihood.h"
#include "operators/convolution.h"

pel_image image_of_volume(pel_vec v)
{
    return (pel_image){v.data, v.shape.h, v.shape.w, 1, .slices = v.shape.slices};
}

pel_vec volume_of_image(pel_run *run, pel_image image)
{
    return pel_vec_clone(pel_vec_wrap(run, image.data, pel_image_shape(&image)));
}

static pel_corner place_of(size_t i, pel_shape s)
{
    return (pel_corner){(ptrdiff_t)(i / s.w / s.h), (ptrdiff_t)(i / s.w % s.h), (ptrdiff_t)(i % s.w)};
}

pel_vec hourglass(pel_run *run, size_t slices, size_t side)
{
    const pel_vec psf = pel_vec_host(run, (pel_shape){1, 1, side, side, slices});
    const pel_corner c = pel_kernel_centre(psf.shape);
    double sum = 0;
    for (size_t i = 0; i < pel_vec_size(psf); i++) {
        const pel_corner at = place_of(i, psf.shape);
        const double variance = 1.2 + 0.5 * pow((double)(at.front - c.front), 2);
        const double r = hypot((double)(at.top - c.top), (double)(at.left - c.left));
        sum += psf.data[i] = (float)(exp(-r * r / (2 * variance)) / variance);
    }
    pel_vec_scale(psf, 1 / sum, psf);
    return psf;
}

static void add_spot(pel_vec v, const double at[3], double height)
{
    const ptrdiff_t h = (ptrdiff_t)v.shape.h, w = (ptrdiff_t)v.shape.w;
    for (size_t i = 0; i < 125; i++) {
        const pel_corner step = place_of(i, (pel_shape){.h = 5, .w = 5});
        const ptrdiff_t z = lround(at[0]) + step.front - 2, y = lround(at[1]) + step.top - 2,
                        x = lround(at[2]) + step.left - 2;
        const double squares =
            pow((double)z - at[0], 2) + pow((double)y - at[1], 2) + pow((double)x - at[2], 2);
        if (z >= 0 && y >= 0 && x >= 0 && z < (ptrdiff_t)v.shape.slices && y < h && x < w)
            v.data[(z * h + y) * w + x] += (float)(height * exp(-squares / (2 * 0.8 * 0.8)));
    }
}

pel_vec threads_and_beads(pel_run *run, pel_shape shape)
{
    const pel_vec v = pel_vec_host(run, shape), draws = pel_vec_host(run, (pel_shape){1, 1, 1, 6});
    const double sides[] = {(double)shape.slices, (double)shape.h, (double)shape.w};
    pel_vec_fill(v, 0);
    for (size_t k = 0; k < 2 + pel_vec_size(v) / 1500; k++) {
        pel_vec_noise(draws, 1);
        for (int step = 0; step < (k % 2 ? 40 : 1); step++) {
            double at[3];
            for (int axis = 0; axis < 3; axis++)
                at[axis] = sides[axis] * erfcf(draws.data[axis]) / 2 +
                           (axis ? 0.4 : 0.15) * step * draws.data[3 + axis];
            add_spot(v, at, k % 2 ? 0.15 : 1);
        }
    }
    return v;
}

void blur_by_sums(pel_vec out, pel_vec scene, pel_corner corner, pel_vec kernel, pel_edge edge)
{
    const pel_corner c = {(ptrdiff_t)kernel.shape.slices / 2, (ptrdiff_t)kernel.shape.h / 2,
                          (ptrdiff_t)kernel.shape.w / 2};
    const ptrdiff_t h = (ptrdiff_t)scene.shape.h, w = (ptrdiff_t)scene.shape.w;
    for (size_t i = 0; i < pel_vec_size(out); i++) {
        const pel_corner p = place_of(i, out.shape);
        double sum = 0;
        for (size_t j = 0; j < pel_vec_size(kernel); j++) {
            const pel_corner k = place_of(j, kernel.shape);
            const ptrdiff_t z = pel_edge_index(p.front + corner.front + c.front - k.front,
                                               (ptrdiff_t)scene.shape.slices, edge);
            const ptrdiff_t y = pel_edge_index(p.top + corner.top + c.top - k.top, h, edge);
            const ptrdiff_t x = pel_edge_index(p.left + corner.left + c.left - k.left, w, edge);
            sum += z < 0 || y < 0 || x < 0 ? 0 : kernel.data[j] * scene.data[(z * h + y) * w + x];
        }
        out.data[i] = (float)sum;
    }
}

exposure expose_volume(pel_run *run, pel_shape frame, double peak_photons)
{
    const pel_vec psf = hourglass(run, 7, 11);
    const pel_corner corner = pel_kernel_centre(psf.shape);
    const pel_vec scene =
        threads_and_beads(run, (pel_shape){1, 1, frame.h + 10, frame.w + 10, frame.slices + 6});
    exposure e = {pel_vec_host(run, frame), pel_vec_host(run, frame), pel_default_options()};
    pel_vec_box(e.truth, scene, corner, PEL_EDGE_ZERO);
    pel_convolve(scene, scene, psf, PEL_BOUNDARY_PERIODIC);
    pel_vec_box(e.y, scene, corner, PEL_EDGE_ZERO);
    float peak = 0;
    for (size_t i = 0; i < pel_vec_size(e.y); i++)
        peak = fmaxf(peak, e.y.data[i]);
    const pel_photons camera = {2, 100, 3};
    PEL_MAP(e.truth, AFFINE, .a = e.truth, .p = camera.gain * peak_photons / peak, .q = camera.offset);
    PEL_MAP(e.y, AFFINE, .a = e.y, .p = camera.gain * peak_photons / peak, .q = camera.offset);
    pel_draw_photons(e.y, &camera);
    e.options.problem.blur = (pel_blur){PEL_BLUR_KERNEL, .kernel = image_of_volume(psf)};
    e.options.threads = 1;
    return e;
}
