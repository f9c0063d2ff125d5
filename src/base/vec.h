/* Vectors: batches of planar float images, on the CPU or on a device.
 *
 * A pel_vec is a small handle, passed by value; its memory is its run's scratch. An operation uses the run
 * and back end of its first argument, and does nothing once that run has failed (see run.h). Element-wise
 * operations may write over one of their inputs; the others may not. Windows and filters act on each plane,
 * so on each slice of a volume. */
#ifndef PEL_BASE_VEC_H
#define PEL_BASE_VEC_H

#include "all_formulas.h"
#include "base/run.h"
#include "base/stencils.h"

/* n images of c channels, each `slices` planes of h rows of w values. */
typedef struct pel_shape {
    size_t n, c, h, w;
    size_t slices; /* The third spatial axis. 0, as a flat image leaves it, counts as 1. */
} pel_shape;

typedef struct pel_vec {
    float *data; /* Only a host vector's may be read directly. */
    pel_shape shape;
    const pel_backend *backend;
    pel_run *run;
} pel_vec;

static inline size_t pel_shape_slices(pel_shape s)
{
    return s.slices ? s.slices : 1;
}

static inline size_t pel_shape_planes(pel_shape s)
{
    return s.n * s.c * pel_shape_slices(s);
}

static inline size_t pel_shape_size(pel_shape s)
{
    return pel_shape_planes(s) * s.h * s.w;
}

static inline size_t pel_vec_size(pel_vec v)
{
    return pel_shape_size(v.shape);
}

static inline size_t pel_vec_planes(pel_vec v)
{
    return pel_shape_planes(v.shape);
}

/* New vectors are not cleared. */
pel_vec pel_vec_new(pel_run *run, pel_shape shape); /* On the run's back end. */
pel_vec pel_vec_host(pel_run *run, pel_shape shape);
pel_vec pel_vec_like(pel_vec v);
pel_vec pel_vec_shaped(pel_vec v, pel_shape shape);     /* Where v is. */
pel_vec pel_vec_resized(pel_vec v, size_t h, size_t w); /* As many planes as v, of another size. */
pel_vec pel_vec_clone(pel_vec v);

/* v itself if it is already there, and otherwise a copy. */
pel_vec pel_vec_on_host(pel_vec v);
pel_vec pel_vec_on_device(pel_vec v); /* On the run's back end. */

/* Views, which share their memory. */
pel_vec pel_vec_wrap(pel_run *run, const float *host_data, pel_shape shape);
pel_vec pel_vec_item(pel_vec v, size_t index);    /* One image of the batch. */
pel_vec pel_vec_plane(pel_vec v, size_t index);   /* One of the n * c * slices planes. */
pel_vec pel_vec_channel(pel_vec v, size_t index); /* One of the n * c channels, with all its slices. */

/* Between a host vector of one image and an array whose pixels hold their channels side by side, `stride`
 * floats apart. */
void pel_vec_from_pixels(pel_vec out, const float *pixels, size_t stride);
void pel_vec_to_pixels(float *pixels, size_t stride, pel_vec in);

/* Of one plane on the host. */
void pel_vec_transpose(pel_vec out, pel_vec in);

/* The only operation whose vectors may be on different back ends. */
void pel_vec_copy(pel_vec out, pel_vec in);

/* out = formula(a, b, c, d; p, q, r, s), element by element (see all_formulas.h). An input with fewer planes
 * than `out` repeats, so one mask or transfer function serves every channel and every image. For example:
 *     PEL_MAP(x, CLAMP, .a = x, .p = -1, .q = 1); */
typedef struct pel_map_args {
    pel_vec a, b, c, d;
    double p, q, r, s;
} pel_map_args;

void pel_vec_map(pel_vec out, pel_formula formula, const pel_map_args *args);
#define PEL_MAP(out, formula, ...) pel_vec_map(out, PEL_##formula, &(pel_map_args){__VA_ARGS__})

void pel_vec_fill(pel_vec out, double value);
void pel_vec_scale(pel_vec out, double p, pel_vec a);                        /* p a       */
void pel_vec_multiply(pel_vec out, pel_vec a, pel_vec b);                    /* a b       */
void pel_vec_combine(pel_vec out, double p, pel_vec a, double q, pel_vec b); /* p a + q b */
void pel_vec_combine3(pel_vec out, double p, pel_vec a, double q, pel_vec b, double r, pel_vec c);

/* Over all elements, in an order that the thread count does not change. 0 once the run has failed. */
double pel_vec_dot(pel_vec a, pel_vec b);
double pel_vec_norm(pel_vec v);
double pel_vec_mean(pel_vec v);

/* v += scale * (the run's next standard Gaussian draw). An image's noise depends on its place in the batch,
 * but not on the size of the batch. A scale of 0 still uses up a draw. */
void pel_vec_add_noise(pel_vec v, double scale);
void pel_vec_noise(pel_vec out, double scale);

/* How a plane goes on past its edges. */
typedef enum pel_edge {
    PEL_EDGE_ZERO,
    PEL_EDGE_PERIODIC,
    PEL_EDGE_MIRROR,    /* x[-1] = x[1] */
    PEL_EDGE_SYMMETRIC, /* x[-1] = x[0] */
} pel_edge;

/* The index in [0, n) that index i stands for, or -1 for a zero. */
PEL_INLINE ptrdiff_t pel_edge_index(ptrdiff_t i, ptrdiff_t n, pel_edge edge)
{
    if (0 <= i && i < n)
        return i;
    if (edge == PEL_EDGE_ZERO)
        return -1;
    const ptrdiff_t period = edge == PEL_EDGE_PERIODIC ? n : edge == PEL_EDGE_SYMMETRIC ? 2 * n : 2 * n - 2;
    i = period ? (i % period + period) % period : 0;
    return i < n ? i : period - i - (edge == PEL_EDGE_SYMMETRIC);
}

/* Crops, pads or shifts: out[y][x] = in[top + y][left + x]. */
void pel_vec_window(pel_vec out, pel_vec in, ptrdiff_t top, ptrdiff_t left, pel_edge edge);

/* Adds the window's adjoint: out[top + y][left + x] += in[y][x]. */
void pel_vec_fold(pel_vec out, pel_vec in, ptrdiff_t top, ptrdiff_t left, pel_edge edge);

/* The same two along all three axes: out[z][y][x] = in[front + z][top + y][left + x], and its adjoint. */
typedef struct pel_corner {
    ptrdiff_t front, top, left;
} pel_corner;

void pel_vec_box(pel_vec out, pel_vec in, pel_corner corner, pel_edge edge);
void pel_vec_fold_box(pel_vec out, pel_vec in, pel_corner corner, pel_edge edge);

/* One of stencils.h, on one volume. A stencil that does not read b takes any vector for it. */
void pel_vec_stencil(pel_vec out, pel_stencil stencil, pel_vec a, pel_vec b, double p, double q);

/* A separable filter with a stride, from a row of taps t: out[y][x] = sum of t[i] t[j] in[stride y +
 * i][stride x + j]. A side of `in` is stride (side of `out` - 1) + taps long. */
void pel_vec_decimate(pel_vec out, pel_vec in, pel_vec taps, size_t stride);

/* Its adjoint. */
void pel_vec_interpolate(pel_vec out, pel_vec in, pel_vec taps, size_t stride);

/* The Fourier transform of each channel, as slices of h rows of w / 2 + 1 (real, imaginary) pairs. It is
 * scaled to keep dot products: by 1 / sqrt(slices h w), and by sqrt(2) in the columns that also stand for
 * their conjugates. */
pel_shape pel_spectrum_shape(pel_shape image);

/* The squared scale of column x of the pairs, for images w wide, times h w. */
PEL_INLINE float pel_spectrum_multiplicity(size_t x, size_t w)
{
    return x == 0 || 2 * x == w ? 1 : 2;
}

void pel_vec_fft(pel_vec spectrum, pel_vec image);
void pel_vec_ifft(pel_vec image, pel_vec spectrum); /* Destroys the spectrum. */

/* The product of two spectra as complex numbers, out = a b or a conj(b). Element-wise, and b may repeat. */
void pel_vec_complex_multiply(pel_vec out, pel_vec a, pel_vec b, bool conjugate);

/* A length from n up that transforms quickly. */
size_t pel_fft_good_size(size_t n);

/* What a device supplies so that every sampler and solve runs on it. The functions above check the run and
 * the shapes and then call these, which report failure through the first vector's run. */
struct pel_backend {
    const pel_allocator *memory;
    void (*copy)(pel_vec out, pel_vec in); /* Either may be on the host. */

    /* All four inputs are set: those that the caller left out are `out`. */
    void (*map)(pel_vec out, pel_formula formula, const pel_map_args *args);
    void (*complex_multiply)(pel_vec out, pel_vec a, pel_vec b, bool conjugate);
    double (*dot)(pel_vec a, pel_vec b);
    void (*add_noise)(pel_vec v, double scale, uint64_t seed, uint64_t draw); /* See random.h. */

    void (*window)(pel_vec out, pel_vec in, ptrdiff_t top, ptrdiff_t left, pel_edge edge);
    void (*fold)(pel_vec out, pel_vec in, ptrdiff_t top, ptrdiff_t left, pel_edge edge);
    void (*decimate)(pel_vec out, pel_vec in, pel_vec taps, size_t stride);
    void (*interpolate)(pel_vec out, pel_vec in, pel_vec taps, size_t stride);

    void (*stencil)(pel_vec out, pel_stencil stencil, const pel_stencil_args *args);

    void (*fft)(pel_vec spectrum, pel_vec image);
    void (*ifft)(pel_vec image, pel_vec spectrum);
};

#endif
