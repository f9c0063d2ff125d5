#include "base/vec.h"

#include "base/memory.h"

#include <assert.h>

static pel_vec allocate(pel_run *run, const pel_backend *backend, pel_shape shape)
{
    return (pel_vec){pel_run_alloc_on(run, backend->memory, pel_shape_size(shape), sizeof(float)), shape,
                     backend, run};
}

pel_vec pel_vec_new(pel_run *run, pel_shape shape)
{
    return allocate(run, run->backend, shape);
}

pel_vec pel_vec_host(pel_run *run, pel_shape shape)
{
    return allocate(run, &pel_cpu_backend, shape);
}

pel_vec pel_vec_shaped(pel_vec v, pel_shape shape)
{
    return allocate(v.run, v.backend, shape);
}

pel_vec pel_vec_like(pel_vec v)
{
    return pel_vec_shaped(v, v.shape);
}

pel_vec pel_vec_resized(pel_vec v, size_t h, size_t w)
{
    return pel_vec_shaped(v, (pel_shape){v.shape.n, v.shape.c, h, w, v.shape.slices});
}

static pel_vec copy_on(const pel_backend *backend, pel_vec v)
{
    const pel_vec copy = allocate(v.run, backend, v.shape);
    pel_vec_copy(copy, v);
    return copy;
}

pel_vec pel_vec_clone(pel_vec v)
{
    return copy_on(v.backend, v);
}

pel_vec pel_vec_on_host(pel_vec v)
{
    return v.backend == &pel_cpu_backend ? v : copy_on(&pel_cpu_backend, v);
}

pel_vec pel_vec_on_device(pel_vec v)
{
    return v.backend == v.run->backend ? v : copy_on(v.run->backend, v);
}

pel_vec pel_vec_wrap(pel_run *run, const float *host_data, pel_shape shape)
{
    return (pel_vec){(float *)host_data, shape, &pel_cpu_backend, run};
}

pel_vec pel_vec_item(pel_vec v, size_t index)
{
    assert(index < v.shape.n);
    v.shape.n = 1;
    v.data = v.data ? v.data + index * pel_vec_size(v) : NULL;
    return v;
}

pel_vec pel_vec_plane(pel_vec v, size_t index)
{
    v.shape = (pel_shape){pel_vec_planes(v), 1, v.shape.h, v.shape.w};
    return pel_vec_item(v, index);
}

pel_vec pel_vec_channel(pel_vec v, size_t index)
{
    v.shape.n *= v.shape.c;
    v.shape.c = 1;
    return pel_vec_item(v, index);
}

void pel_vec_copy(pel_vec out, pel_vec in)
{
    if (!pel_run_poll(out.run) || out.data == in.data)
        return;
    assert(pel_vec_size(out) == pel_vec_size(in));
    (out.backend == &pel_cpu_backend ? in.backend : out.backend)->copy(out, in);
}

static bool repeats_over(pel_vec in, pel_vec out)
{
    return in.backend == out.backend && in.shape.h * in.shape.w == out.shape.h * out.shape.w &&
           pel_vec_planes(out) % pel_vec_planes(in) == 0;
}

static bool same_planes(pel_vec a, pel_vec b)
{
    return a.backend == b.backend && pel_vec_planes(a) == pel_vec_planes(b);
}

void pel_vec_map(pel_vec out, pel_formula formula, const pel_map_args *args)
{
    if (!pel_run_poll(out.run))
        return;
    pel_map_args full = *args;
    pel_vec *inputs[] = {&full.a, &full.b, &full.c, &full.d};
    for (size_t i = 0; i < PEL_COUNT(inputs); i++) {
        if (!inputs[i]->data)
            *inputs[i] = out;
        assert(repeats_over(*inputs[i], out));
    }
    out.backend->map(out, formula, &full);
}

void pel_vec_fill(pel_vec out, double value)
{
    PEL_MAP(out, FILL, .p = value);
}

void pel_vec_scale(pel_vec out, double p, pel_vec a)
{
    PEL_MAP(out, AFFINE, .a = a, .p = p);
}

void pel_vec_multiply(pel_vec out, pel_vec a, pel_vec b)
{
    PEL_MAP(out, PRODUCT, .a = a, .b = b);
}

void pel_vec_combine(pel_vec out, double p, pel_vec a, double q, pel_vec b)
{
    PEL_MAP(out, SUM2, .a = a, .b = b, .p = p, .q = q);
}

void pel_vec_combine3(pel_vec out, double p, pel_vec a, double q, pel_vec b, double r, pel_vec c)
{
    PEL_MAP(out, SUM3, .a = a, .b = b, .c = c, .p = p, .q = q, .r = r);
}

void pel_vec_complex_multiply(pel_vec out, pel_vec a, pel_vec b, bool conjugate)
{
    if (!pel_run_poll(out.run))
        return;
    assert(same_planes(a, out) && repeats_over(a, out) && repeats_over(b, out));
    out.backend->complex_multiply(out, a, b, conjugate);
}

double pel_vec_dot(pel_vec a, pel_vec b)
{
    if (!pel_run_poll(a.run))
        return 0;
    assert(a.backend == b.backend && pel_vec_size(a) == pel_vec_size(b));
    return a.backend->dot(a, b);
}

double pel_vec_norm(pel_vec v)
{
    return sqrt(pel_vec_dot(v, v));
}

double pel_vec_mean(pel_vec v)
{
    const pel_mark mark = pel_run_mark(v.run);
    const pel_vec ones = pel_vec_like(pel_vec_plane(v, 0));
    pel_vec_fill(ones, 1);
    double sum = 0;
    for (size_t i = 0; i < pel_vec_planes(v); i++)
        sum += pel_vec_dot(pel_vec_plane(v, i), ones);
    pel_run_release(v.run, mark);
    return sum / (double)pel_vec_size(v);
}

void pel_vec_add_noise(pel_vec v, double scale)
{
    const uint64_t draw = v.run->draws++;
    if (scale != 0 && pel_run_poll(v.run))
        v.backend->add_noise(v, scale, v.run->seed, draw);
}

void pel_vec_noise(pel_vec out, double scale)
{
    pel_vec_fill(out, 0);
    pel_vec_add_noise(out, scale);
}

void pel_vec_window(pel_vec out, pel_vec in, ptrdiff_t top, ptrdiff_t left, pel_edge edge)
{
    if (!pel_run_poll(out.run))
        return;
    assert(same_planes(out, in));
    out.backend->window(out, in, top, left, edge);
}

void pel_vec_fold(pel_vec out, pel_vec in, ptrdiff_t top, ptrdiff_t left, pel_edge edge)
{
    if (!pel_run_poll(out.run))
        return;
    assert(same_planes(out, in));
    out.backend->fold(out, in, top, left, edge);
}

static pel_vec slice_of(pel_vec v, size_t channel, ptrdiff_t z)
{
    return pel_vec_plane(v, channel * pel_shape_slices(v.shape) + (size_t)z);
}

void pel_vec_box(pel_vec out, pel_vec in, pel_corner corner, pel_edge edge)
{
    const ptrdiff_t slices = (ptrdiff_t)pel_shape_slices(out.shape),
                    from = (ptrdiff_t)pel_shape_slices(in.shape);
    if (slices == from && corner.front == 0) {
        pel_vec_window(out, in, corner.top, corner.left, edge);
        return;
    }
    for (size_t c = 0; c < out.shape.n * out.shape.c; c++) {
        for (ptrdiff_t z = 0; z < slices; z++) {
            const ptrdiff_t source = pel_edge_index(corner.front + z, from, edge);
            if (source < 0)
                pel_vec_fill(slice_of(out, c, z), 0);
            else
                pel_vec_window(slice_of(out, c, z), slice_of(in, c, source), corner.top, corner.left, edge);
        }
    }
}

void pel_vec_fold_box(pel_vec out, pel_vec in, pel_corner corner, pel_edge edge)
{
    const ptrdiff_t slices = (ptrdiff_t)pel_shape_slices(in.shape),
                    onto = (ptrdiff_t)pel_shape_slices(out.shape);
    if (slices == onto && corner.front == 0) {
        pel_vec_fold(out, in, corner.top, corner.left, edge);
        return;
    }
    for (size_t c = 0; c < out.shape.n * out.shape.c; c++) {
        for (ptrdiff_t z = 0; z < slices; z++) {
            const ptrdiff_t target = pel_edge_index(corner.front + z, onto, edge);
            if (target >= 0)
                pel_vec_fold(slice_of(out, c, target), slice_of(in, c, z), corner.top, corner.left, edge);
        }
    }
}

void pel_vec_stencil(pel_vec out, pel_stencil stencil, pel_vec a, pel_vec b, double p, double q)
{
    if (!pel_run_poll(out.run))
        return;
    const size_t voxels = pel_vec_size(pel_vec_channel(out, 0));
    assert(a.backend == out.backend && b.backend == out.backend &&
           pel_vec_size(pel_vec_channel(a, 0)) == voxels);
    out.backend->stencil(
        out, stencil, &(pel_stencil_args){out.data, a.data, b.data, (ptrdiff_t)voxels, (float)p, (float)q});
}

static bool decimates_to(pel_vec large, pel_vec small, pel_vec taps, size_t stride)
{
    return same_planes(large, small) && taps.backend == large.backend &&
           large.shape.h == stride * (small.shape.h - 1) + taps.shape.w &&
           large.shape.w == stride * (small.shape.w - 1) + taps.shape.w;
}

void pel_vec_decimate(pel_vec out, pel_vec in, pel_vec taps, size_t stride)
{
    if (!pel_run_poll(out.run))
        return;
    assert(decimates_to(in, out, taps, stride));
    out.backend->decimate(out, in, taps, stride);
}

void pel_vec_interpolate(pel_vec out, pel_vec in, pel_vec taps, size_t stride)
{
    if (!pel_run_poll(out.run))
        return;
    assert(decimates_to(out, in, taps, stride));
    out.backend->interpolate(out, in, taps, stride);
}

pel_shape pel_spectrum_shape(pel_shape image)
{
    return (pel_shape){image.n, image.c, image.h, 2 * (image.w / 2 + 1), image.slices};
}

static bool transforms_to(pel_vec image, pel_vec spectrum)
{
    return same_planes(image, spectrum) &&
           pel_shape_size(pel_spectrum_shape(image.shape)) == pel_vec_size(spectrum);
}

void pel_vec_fft(pel_vec spectrum, pel_vec image)
{
    if (!pel_run_poll(spectrum.run))
        return;
    assert(transforms_to(image, spectrum));
    spectrum.backend->fft(spectrum, image);
}

void pel_vec_ifft(pel_vec image, pel_vec spectrum)
{
    if (!pel_run_poll(image.run))
        return;
    assert(transforms_to(image, spectrum));
    image.backend->ifft(image, spectrum);
}

size_t pel_fft_good_size(size_t n)
{
    for (n = pel_round_up(n, 8);; n += 8) { /* FFTW takes half as long again with fewer factors of 2. */
        size_t rest = n;
        for (size_t prime = 2; prime <= 7; prime++)
            while (rest % prime == 0)
                rest /= prime;
        if (rest == 1)
            return n;
    }
}
