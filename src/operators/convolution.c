/* Blur. The periodic kind is diagonal in Fourier space, and the other boundaries are built on it. */
#include "operators/convolution.h"
#include "base/memory.h"
#include "base/volume_filter.h"
#include "operators/margin.h"
#include "operators/operators.h"

typedef struct periodic {
    pel_linop base;
    pel_vec transfer;
} periodic;

void pel_unscale_spectrum(pel_vec spectrum, size_t w)
{
    const size_t h = spectrum.shape.h, length = spectrum.shape.w;
    const float count = (float)(pel_shape_slices(spectrum.shape) * h * w);
    const float single = sqrtf(count), paired = sqrtf(count / 2);
    for (size_t row = 0; row < pel_vec_planes(spectrum) * h && pel_run_poll(spectrum.run); row++) {
        float *values = spectrum.data + row * length;
        const size_t end_of_pairs = w % 2 ? length : length - 2;
        for (size_t i = 0; i < length; i++)
            values[i] *= 2 <= i && i < end_of_pairs ? paired : single;
    }
}

static pel_corner opposite(pel_corner c)
{
    return (pel_corner){-c.front, -c.top, -c.left};
}

/* With its centre at index 0. */
static pel_vec wrapped_onto(pel_vec kernel, pel_shape grid)
{
    const pel_vec wrapped = pel_vec_host(kernel.run, grid);
    pel_vec_fill(wrapped, 0);
    pel_vec_fold_box(wrapped, kernel, opposite(pel_kernel_centre(kernel.shape)), PEL_EDGE_PERIODIC);
    return wrapped;
}

static pel_vec transfer_onto(pel_vec kernel, pel_shape grid)
{
    grid.n = 1;
    grid.c = kernel.shape.n * kernel.shape.c;
    const pel_vec transfer = pel_vec_host(kernel.run, pel_spectrum_shape(grid));
    const pel_mark mark = pel_run_mark(kernel.run);
    pel_vec_fft(transfer, wrapped_onto(kernel, grid));
    pel_unscale_spectrum(transfer, grid.w);
    pel_run_release(kernel.run, mark);
    return transfer;
}

pel_vec pel_transfer_function(pel_vec kernel, size_t h, size_t w)
{
    return transfer_onto(kernel, (pel_shape){.h = h, .w = w});
}

void pel_squared_magnitude(pel_vec out, pel_vec spectrum)
{
    const size_t size = pel_run_ok(out.run) ? pel_vec_size(out) : 0;
    for (size_t i = 0; i < size; i += 2) {
        const float re = spectrum.data[i], im = spectrum.data[i + 1];
        out.data[i] = out.data[i + 1] = re * re + im * im;
    }
}

static void fourier_analyse(__attribute__((unused)) const pel_linop *a, pel_vec m, pel_vec x)
{
    pel_vec_fft(m, x);
}

static void fourier_synthesise(__attribute__((unused)) const pel_linop *a, pel_vec x, pel_vec m)
{
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec copy = pel_vec_shaped(x, m.shape);
    pel_vec_copy(copy, m);
    pel_vec_ifft(x, copy);
    pel_run_release(x.run, mark);
}

static void filter(const pel_linop *a, pel_vec out, pel_vec in, bool conjugate)
{
    const pel_mark mark = pel_run_mark(out.run);
    const pel_vec m = pel_linop_vec(a, a->modes, out);
    pel_vec_fft(m, in);
    pel_vec_complex_multiply(m, m, ((const periodic *)a)->transfer, conjugate);
    pel_vec_ifft(out, m);
    pel_run_release(out.run, mark);
}

static void periodic_forward(const pel_linop *a, pel_vec y, pel_vec x)
{
    filter(a, y, x, false);
}

static void periodic_adjoint(const pel_linop *a, pel_vec x, pel_vec y)
{
    filter(a, x, y, true);
}

static void periodic_forward_modes(const pel_linop *a, pel_vec y, pel_vec m)
{
    const pel_mark mark = pel_run_mark(y.run);
    const pel_vec blurred = pel_vec_shaped(y, m.shape);
    pel_vec_complex_multiply(blurred, m, ((const periodic *)a)->transfer, false);
    pel_vec_ifft(y, blurred);
    pel_run_release(y.run, mark);
}

static void periodic_adjoint_modes(const pel_linop *a, pel_vec m, pel_vec y)
{
    pel_vec_fft(m, y);
    pel_vec_complex_multiply(m, m, ((const periodic *)a)->transfer, true);
}

static const pel_linop_ops periodic_ops = {periodic_forward,       periodic_adjoint,
                                           fourier_analyse,        fourier_synthesise,
                                           periodic_forward_modes, .adjoint_modes = periodic_adjoint_modes};

static const pel_linop *periodic_blur(pel_run *run, pel_shape image, pel_vec kernel)
{
    periodic *op = pel_run_alloc(run, 1, sizeof *op);
    if (!op)
        return NULL;
    const pel_vec transfer = transfer_onto(kernel, image), gain = pel_vec_like(transfer);
    pel_squared_magnitude(gain, transfer);
    op->transfer = pel_vec_on_device(transfer);
    op->base = (pel_linop){&periodic_ops,
                           image,
                           image,
                           pel_spectrum_shape(image),
                           pel_vec_on_device(gain),
                           .diagonal = true,
                           .complete = true,
                           .planewise = pel_vec_planes(kernel) == 1 && image.slices <= 1};
    return pel_run_ok(run) ? &op->base : NULL;
}

size_t pel_blur_margin(size_t kernel_side)
{
    return (kernel_side - 1) / 2;
}

/* Nothing wraps around into the frame, and something is left outside it. */
size_t pel_blur_scene_side(size_t frame_side, size_t kernel_side)
{
    return pel_fft_good_size(frame_side + (kernel_side > 1 ? kernel_side - 1 : 1));
}

pel_corner pel_kernel_centre(pel_shape kernel)
{
    return (pel_corner){(ptrdiff_t)kernel.slices / 2, (ptrdiff_t)kernel.h / 2, (ptrdiff_t)kernel.w / 2};
}

pel_corner pel_blur_corner(pel_shape kernel)
{
    return (pel_corner){(ptrdiff_t)pel_blur_margin(pel_shape_slices(kernel)),
                        (ptrdiff_t)pel_blur_margin(kernel.h), (ptrdiff_t)pel_blur_margin(kernel.w)};
}

static pel_shape scene_by(size_t (*side)(size_t, size_t), pel_shape frame, pel_shape kernel)
{
    return (pel_shape){frame.n, frame.c, side(frame.h, kernel.h), side(frame.w, kernel.w),
                       frame.slices > 1 ? side(frame.slices, pel_shape_slices(kernel)) : frame.slices};
}

/* A microscope's PSF reaches far, and whole margins would make the scene up to 27 times the volume. So those
 * of opposite faces overlap: no light wraps from the frame into the frame, and what lies within APART voxels
 * of one face is out of the other's reach. */
static size_t side_with_shared_margin(size_t frame_side, size_t kernel_side)
{
    enum { APART = 6 };
    return frame_side + pel_max(pel_min(kernel_side - 1, kernel_side / 2 + APART), 1);
}

pel_shape pel_blur_scene(pel_shape frame, pel_shape kernel)
{
    return frame.slices > 1 ? pel_volume_filter_grid(scene_by(side_with_shared_margin, frame, kernel))
                            : scene_by(pel_blur_scene_side, frame, kernel);
}

/* The frame, cut from the periodic blur of a larger scene. */
static const pel_linop *framed_blur(pel_run *run, pel_shape frame, pel_shape scene, pel_vec kernel)
{
    scene.n = 1;
    const pel_corner corner = pel_blur_corner(kernel.shape);
    const pel_linop *blur = periodic_blur(run, scene, kernel);
    const pel_linop *crop = pel_framing_at(run, scene, frame, corner, PEL_EDGE_ZERO);
    pel_linop *a = crop ? pel_chain(run, crop, blur, blur->gain) : NULL;
    if (a && frame.slices <= 1) { /* A volume's margin is too large a part of it for a solve of its own. */
        a->cut = (pel_cut){((const periodic *)blur)->transfer, (size_t)corner.top, (size_t)corner.left};
        a->own_solve = &pel_margin_solve;
    }
    return a;
}

/* The same for one volume on the CPU, where a filter that knows of the frame is much faster. */
typedef struct filtered {
    pel_linop base;
    const pel_volume_filter *filter;
    pel_corner corner;
} filtered;

static void filtered_forward(const pel_linop *a, pel_vec y, pel_vec x)
{
    const filtered *op = (const filtered *)a;
    for (size_t i = 0; i < y.shape.n; i++)
        pel_volume_filter_apply(op->filter, pel_vec_item(y, i), op->corner, pel_vec_item(x, i),
                                (pel_corner){0}, false);
}

static void filtered_adjoint(const pel_linop *a, pel_vec x, pel_vec y)
{
    const filtered *op = (const filtered *)a;
    for (size_t i = 0; i < y.shape.n; i++)
        pel_volume_filter_apply(op->filter, pel_vec_item(x, i), (pel_corner){0}, pel_vec_item(y, i),
                                op->corner, true);
}

static const pel_linop *filtered_blur(pel_run *run, pel_shape frame, pel_vec kernel)
{
    static const pel_linop_ops ops = {filtered_forward, filtered_adjoint, fourier_analyse,
                                      .synthesise = fourier_synthesise};
    filtered *op = pel_run_alloc(run, 1, sizeof *op);
    if (!op)
        return NULL;
    const pel_shape scene = pel_blur_scene(frame, kernel.shape);
    const pel_vec gain = transfer_onto(kernel, scene);
    pel_squared_magnitude(gain, gain);
    *op = (filtered){{&ops, scene, frame, gain.shape, gain, .complete = true},
                     pel_volume_filter_of(wrapped_onto(kernel, scene)),
                     pel_blur_corner(kernel.shape)};
    return pel_run_ok(run) ? &op->base : NULL;
}

/* Mirror blur is a framed blur of the frame's reflections. Away from the edges it is the periodic blur, whose
 * modes and gain it borrows. */
typedef struct mirrored {
    pel_linop base;
    const pel_linop *chain;
} mirrored;

static void mirrored_forward(const pel_linop *a, pel_vec y, pel_vec x)
{
    pel_linop_forward(((const mirrored *)a)->chain, y, x);
}

static void mirrored_adjoint(const pel_linop *a, pel_vec x, pel_vec y)
{
    pel_linop_adjoint(((const mirrored *)a)->chain, x, y);
}

static const pel_linop_ops mirrored_ops = {.forward = mirrored_forward,
                                           .adjoint = mirrored_adjoint,
                                           .analyse = fourier_analyse,
                                           .synthesise = fourier_synthesise};

static const pel_linop *mirrored_blur(pel_run *run, pel_shape frame, pel_vec kernel)
{
    const pel_linop *framed =
        framed_blur(run, frame, scene_by(pel_blur_scene_side, frame, kernel.shape), kernel);
    mirrored *op = pel_run_alloc(run, 1, sizeof *op);
    if (!op)
        return NULL;
    const pel_linop *reflect =
        pel_framing_at(run, frame, framed->domain, opposite(pel_blur_corner(kernel.shape)), PEL_EDGE_MIRROR);
    op->chain = pel_chain(run, framed, reflect, (pel_vec){0});
    const pel_vec gain = transfer_onto(kernel, frame);
    pel_squared_magnitude(gain, gain);
    op->base = (pel_linop){&mirrored_ops,
                           frame,
                           frame,
                           pel_spectrum_shape(frame),
                           pel_vec_on_device(gain),
                           .complete = true,
                           .planewise = framed->planewise};
    return pel_run_ok(run) ? &op->base : NULL;
}

const pel_linop *pel_convolution(pel_run *run, pel_shape frame, pel_vec kernel, pel_boundary boundary)
{
    if (boundary == PEL_BOUNDARY_PERIODIC)
        return periodic_blur(run, frame, kernel);
    if (boundary == PEL_BOUNDARY_MIRROR)
        return mirrored_blur(run, frame, kernel);
    if (frame.slices > 1 && frame.c == 1 && run->backend == &pel_cpu_backend)
        return filtered_blur(run, frame, kernel);
    return framed_blur(run, frame, pel_blur_scene(frame, kernel.shape), kernel);
}

void pel_convolve(pel_vec out, pel_vec in, pel_vec kernel, pel_boundary boundary)
{
    const pel_mark mark = pel_run_mark(out.run);
    const pel_shape grid = scene_by(pel_blur_scene_side, pel_vec_channel(in, 0).shape, kernel.shape);
    const pel_corner corner = pel_blur_corner(kernel.shape);
    const pel_vec transfer = transfer_onto(kernel, grid), scene = pel_vec_shaped(in, grid);
    const pel_vec spectrum = pel_vec_shaped(in, pel_spectrum_shape(grid));
    for (size_t i = 0; i < in.shape.n * in.shape.c; i++) {
        pel_vec_box(scene, pel_vec_channel(in, i), opposite(corner),
                    boundary == PEL_BOUNDARY_PERIODIC ? PEL_EDGE_PERIODIC : PEL_EDGE_MIRROR);
        pel_vec_fft(spectrum, scene);
        pel_vec_complex_multiply(spectrum, spectrum, pel_vec_channel(transfer, i % transfer.shape.c), false);
        pel_vec_ifft(scene, spectrum);
        pel_vec_box(pel_vec_channel(out, i), scene, corner, PEL_EDGE_ZERO);
    }
    pel_run_release(out.run, mark);
}
