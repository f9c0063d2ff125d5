/* Blur. The periodic kind is diagonal in Fourier space, and the other boundaries are built on it. */
#include "operators/margin.h"
#include "operators/operators.h"

typedef struct periodic {
    pel_linop base;
    pel_vec transfer;
} periodic;

void pel_unscale_spectrum(pel_vec spectrum, size_t w)
{
    const size_t h = spectrum.shape.h, length = spectrum.shape.w;
    const float single = sqrtf((float)(h * w)), paired = sqrtf((float)(h * w) / 2);
    for (size_t row = 0; row < pel_vec_planes(spectrum) * h && pel_run_poll(spectrum.run); row++) {
        float *values = spectrum.data + row * length;
        const size_t end_of_pairs = w % 2 ? length : length - 2;
        for (size_t i = 0; i < length; i++)
            values[i] *= 2 <= i && i < end_of_pairs ? paired : single;
    }
}

pel_vec pel_transfer_function(pel_vec kernel, size_t h, size_t w)
{
    const pel_shape grid = {1, pel_vec_planes(kernel), h, w};
    const pel_vec transfer = pel_vec_host(kernel.run, pel_spectrum_shape(grid));
    const pel_mark mark = pel_run_mark(kernel.run);
    const pel_vec wrapped = pel_vec_host(kernel.run, grid);
    pel_vec_fill(wrapped, 0);
    pel_vec_fold(wrapped, kernel, -(ptrdiff_t)(kernel.shape.h / 2), -(ptrdiff_t)(kernel.shape.w / 2),
                 PEL_EDGE_PERIODIC);
    pel_vec_fft(transfer, wrapped);
    pel_unscale_spectrum(transfer, w);
    pel_run_release(kernel.run, mark);
    return transfer;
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
    const pel_vec transfer = pel_transfer_function(kernel, image.h, image.w), gain = pel_vec_like(transfer);
    pel_squared_magnitude(gain, transfer);
    op->transfer = pel_vec_on_device(transfer);
    op->base = (pel_linop){&periodic_ops,
                           image,
                           image,
                           pel_spectrum_shape(image),
                           pel_vec_on_device(gain),
                           .diagonal = true,
                           .complete = true,
                           .planewise = pel_vec_planes(kernel) == 1};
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

/* The frame, cut from the periodic blur of a larger scene. */
static const pel_linop *framed_blur(pel_run *run, pel_shape frame, pel_vec kernel)
{
    const pel_shape scene = {1, frame.c, pel_blur_scene_side(frame.h, kernel.shape.h),
                             pel_blur_scene_side(frame.w, kernel.shape.w)};
    const size_t top = pel_blur_margin(kernel.shape.h), left = pel_blur_margin(kernel.shape.w);
    const pel_linop *blur = periodic_blur(run, scene, kernel);
    const pel_linop *crop = pel_framing(run, scene, frame, (ptrdiff_t)top, (ptrdiff_t)left, PEL_EDGE_ZERO);
    pel_linop *a = crop ? pel_chain(run, crop, blur, blur->gain) : NULL;
    if (a) {
        a->cut = (pel_cut){((const periodic *)blur)->transfer, top, left};
        a->own_solve = &pel_margin_solve;
    }
    return a;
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
    const pel_linop *framed = framed_blur(run, frame, kernel);
    mirrored *op = pel_run_alloc(run, 1, sizeof *op);
    if (!op)
        return NULL;
    const pel_linop *reflect =
        pel_framing(run, frame, framed->domain, -(ptrdiff_t)pel_blur_margin(kernel.shape.h),
                    -(ptrdiff_t)pel_blur_margin(kernel.shape.w), PEL_EDGE_MIRROR);
    op->chain = pel_chain(run, framed, reflect, (pel_vec){0});
    const pel_vec gain = pel_transfer_function(kernel, frame.h, frame.w);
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
    return boundary == PEL_BOUNDARY_MIRROR ? mirrored_blur(run, frame, kernel)
                                           : framed_blur(run, frame, kernel);
}

void pel_convolve(pel_vec out, pel_vec in, pel_vec kernel, pel_boundary boundary)
{
    const pel_mark mark = pel_run_mark(out.run);
    const size_t h = pel_blur_scene_side(in.shape.h, kernel.shape.h),
                 w = pel_blur_scene_side(in.shape.w, kernel.shape.w);
    const ptrdiff_t top = (ptrdiff_t)pel_blur_margin(kernel.shape.h),
                    left = (ptrdiff_t)pel_blur_margin(kernel.shape.w);
    const pel_vec transfer = pel_transfer_function(kernel, h, w),
                  scene = pel_vec_resized(pel_vec_plane(in, 0), h, w);
    const pel_vec spectrum = pel_vec_shaped(in, pel_spectrum_shape(scene.shape));
    for (size_t i = 0; i < pel_vec_planes(in); i++) {
        pel_vec_window(scene, pel_vec_plane(in, i), -top, -left,
                       boundary == PEL_BOUNDARY_PERIODIC ? PEL_EDGE_PERIODIC : PEL_EDGE_MIRROR);
        pel_vec_fft(spectrum, scene);
        pel_vec_complex_multiply(spectrum, spectrum, pel_vec_plane(transfer, i % pel_vec_planes(transfer)),
                                 false);
        pel_vec_ifft(scene, spectrum);
        pel_vec_window(pel_vec_plane(out, i), scene, top, left, PEL_EDGE_ZERO);
    }
    pel_run_release(out.run, mark);
}
