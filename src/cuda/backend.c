#include "cuda/backend.h"

#include "base/memory.h"
#include "cuda/chain.h"
#include "cuda/driver.h"

#include <limits.h>

enum { DOT_PARTS = 1024 };

static const char alarm_key, dot_key; /* Their addresses name a run's slots. */

pel_alarm *pel_alarm_create(void)
{
    pel_alarm *alarm = pel_gpu_alloc_shared(sizeof *alarm);
    if (alarm) {
        alarm->raised = 0;
        atomic_init(&alarm->holders, 1);
    }
    return alarm;
}

void pel_alarm_release(void *state)
{
    pel_alarm *alarm = state;
    if (alarm && atomic_fetch_sub(&alarm->holders, 1) == 1)
        pel_gpu_free_shared(alarm);
}

static void heed_alarm(pel_run *run)
{
    void **slot = pel_run_slot(run, &alarm_key, pel_alarm_release);
    if (slot && *slot && ((pel_alarm *)*slot)->raised)
        pel_run_fail(run, PEL_ERR_NUMERIC, "the network's values left the range of half precision");
}

void pel_alarm_watch(pel_alarm *alarm, pel_run *run)
{
    void **slot = pel_run_slot(run, &alarm_key, pel_alarm_release);
    if (slot && *slot != alarm) {
        if (*slot) { /* The other net's last call may still be running. */
            pel_gpu_wait(run);
            heed_alarm(run);
            pel_alarm_release(*slot);
        }
        atomic_fetch_add(&alarm->holders, 1);
        *slot = alarm;
    }
    heed_alarm(run);
}

static void *alloc(size_t bytes)
{
    return bytes / sizeof(float) < INT_MAX - 4 ? pel_gpu_alloc(bytes) : NULL;
}

static int size_of(pel_vec v)
{
    return (int)pel_vec_size(v);
}

static void release(void *memory)
{
    pel_chain_flush(NULL);
    pel_gpu_free(memory);
}

static void map(pel_vec out, pel_formula formula, const pel_map_args *args)
{
    const pel_link link = {
        .kind = PEL_LINK_FORMULA,
        .formula = formula,
        .out = out.data,
        .in = {args->a.data, args->b.data, args->c.data, args->d.data},
        .sizes = {size_of(args->a), size_of(args->b), size_of(args->c), size_of(args->d)},
        .p = (float)args->p,
        .q = (float)args->q,
        .r = (float)args->r,
        .s = (float)args->s,
    };
    pel_chain_add(&link, size_of(out), out.run);
}

static void copy(pel_vec out, pel_vec in)
{
    if (out.backend == in.backend) { /* Adding -0 changes no bit of a number. */
        map(out, PEL_AFFINE, &(pel_map_args){in, in, in, in, .p = 1, .q = -0.});
        return;
    }
    pel_chain_flush(out.run);
    pel_gpu_copy(out.data, in.data, pel_vec_size(out) * sizeof(float), out.run);
    pel_gpu_wait(out.run);
    heed_alarm(out.run);
}

static void complex_multiply(pel_vec out, pel_vec a, pel_vec b, bool conjugate)
{
    const pel_product_launch job = {out.data, a.data, b.data, size_of(b), conjugate ? -1 : 1};
    pel_chain_flush(out.run);
    pel_gpu_product(&job, pel_vec_size(out) / 2, false, out.run);
}

static double dot(pel_vec a, pel_vec b)
{
    void **sums = pel_run_slot(a.run, &dot_key, pel_gpu_free_shared);
    if (!sums || (!*sums && !(*sums = pel_gpu_alloc_shared(DOT_PARTS * sizeof(double))))) {
        pel_run_fail(a.run, PEL_ERR_MEMORY, "out of memory for a sum on the GPU");
        return 0;
    }
    const int parts = (int)pel_min(DOT_PARTS, pel_vec_size(a) / 256 + 1);
    const pel_dot_launch job = {*sums, a.data, b.data, size_of(a), parts};
    pel_chain_flush(a.run);
    pel_gpu_dot(&job, parts, false, a.run);
    pel_gpu_wait(a.run);
    heed_alarm(a.run);
    double sum = 0;
    for (int i = 0; i < parts && pel_run_ok(a.run); i++)
        sum += job.sums[i];
    return sum;
}

static void add_noise(pel_vec v, double scale, uint64_t seed, uint64_t draw)
{
    const pel_link link = {PEL_LINK_NOISE,    .out = v.data,
                           .p = (float)scale, .length = size_of(v) / (int)v.shape.n,
                           .seed = seed,      .draw = draw};
    pel_chain_add(&link, size_of(v), v.run);
}

static pel_planes_launch between(pel_vec out, pel_vec in)
{
    return (pel_planes_launch){out.data,         in.data,         (int)out.shape.h,
                               (int)out.shape.w, (int)in.shape.h, .in_w = (int)in.shape.w};
}

static pel_planes_launch framed(pel_planes_launch job, ptrdiff_t top, ptrdiff_t left, pel_edge edge)
{
    job.top = (int)top;
    job.left = (int)left;
    job.edge = edge;
    return job;
}

static pel_planes_launch filtered(pel_planes_launch job, pel_vec taps, size_t stride)
{
    job.taps = taps.data;
    job.tap_count = (int)taps.shape.w;
    job.stride = (int)stride;
    return job;
}

static void window(pel_vec out, pel_vec in, ptrdiff_t top, ptrdiff_t left, pel_edge edge)
{
    const pel_planes_launch job = framed(between(out, in), top, left, edge);
    pel_chain_flush(out.run);
    pel_gpu_window(&job, pel_vec_size(out), false, out.run);
}

static void fold(pel_vec out, pel_vec in, ptrdiff_t top, ptrdiff_t left, pel_edge edge)
{
    const pel_planes_launch job = framed(between(out, in), top, left, edge);
    pel_chain_flush(out.run);
    pel_gpu_fold(&job, pel_vec_size(out), false, out.run);
}

static void decimate(pel_vec out, pel_vec in, pel_vec taps, size_t stride)
{
    const pel_planes_launch job = filtered(between(out, in), taps, stride);
    pel_chain_flush(out.run);
    pel_gpu_decimate(&job, pel_vec_size(out), false, out.run);
}

static void interpolate(pel_vec out, pel_vec in, pel_vec taps, size_t stride)
{
    const pel_planes_launch job = filtered(between(out, in), taps, stride);
    pel_chain_flush(out.run);
    pel_gpu_interpolate(&job, pel_vec_size(out), false, out.run);
}

static void stencil(pel_vec out, pel_stencil kind, const pel_stencil_args *args)
{
    const pel_stencil_launch job = {kind, *args, (int)pel_shape_slices(out.shape), (int)out.shape.h,
                                    (int)out.shape.w};
    pel_chain_flush(out.run);
    pel_gpu_stencil(&job, (size_t)args->voxels, false, out.run);
}

static void scale_spectrum(pel_vec spectrum, pel_shape image, double paired)
{
    const int row = (int)pel_spectrum_shape(image).w;
    const double single = 1 / sqrt((double)(pel_shape_slices(image) * image.h * image.w));
    const pel_link link = {PEL_LINK_SPECTRUM,  .out = spectrum.data,
                           .p = (float)single, .q = (float)(single * paired),
                           .length = row,      .end_of_pairs = image.w % 2 ? row : row - 2};
    pel_chain_add(&link, size_of(spectrum), spectrum.run);
}

/* cuFFT wants even its real side aligned to a pair of floats, which one plane of an odd size need not be. */
static pel_vec aligned_stand_in(pel_vec image, pel_run *run)
{
    image.run = run;
    if ((uintptr_t)image.data % (2 * sizeof(float)))
        image.data = pel_run_alloc_on(run, pel_gpu_backend.memory, pel_vec_size(image), sizeof(float));
    return image;
}

static void fft(pel_vec spectrum, pel_vec image)
{
    pel_run *run = spectrum.run;
    const pel_mark mark = pel_run_mark(run);
    const pel_vec real = aligned_stand_in(image, run);
    if (real.data != image.data)
        copy(real, image);
    pel_chain_flush(run);
    pel_gpu_fft(spectrum.data, real.data, image.shape, false, run);
    scale_spectrum(spectrum, image.shape, M_SQRT2);
    pel_run_release(run, mark);
}

static void ifft(pel_vec image, pel_vec spectrum)
{
    pel_run *run = spectrum.run = image.run;
    const pel_mark mark = pel_run_mark(run);
    const pel_vec real = aligned_stand_in(image, run);
    scale_spectrum(spectrum, image.shape, M_SQRT1_2);
    pel_chain_flush(run);
    pel_gpu_fft(spectrum.data, real.data, image.shape, true, run);
    if (real.data != image.data)
        copy(image, real);
    pel_run_release(run, mark);
}

const pel_backend pel_gpu_backend = {
    .memory = &(const pel_allocator){"GPU", alloc, release},
    .copy = copy,
    .map = map,
    .complex_multiply = complex_multiply,
    .dot = dot,
    .add_noise = add_noise,
    .window = window,
    .fold = fold,
    .decimate = decimate,
    .interpolate = interpolate,
    .stencil = stencil,
    .fft = fft,
    .ifft = ifft,
};
