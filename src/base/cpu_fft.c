/* The CPU back end's Fourier transform, and the only file that knows FFTW.
 *
 * FFTW's own threads and measured plans would change the bits from run to run. Estimated one-dimensional
 * plans on aligned copies of single rows and columns do not, and are faster. */
#include "base/cpu.h"

#include "base/memory.h"

#include <fftw3.h>
#include <pthread.h>

/* Rows or columns in one task. As many complex columns fill two cache lines. */
enum { BLOCK = 16 };

typedef enum plan_kind { ROW_FORWARD, ROW_INVERSE, COLUMN_FORWARD, COLUMN_INVERSE } plan_kind;

typedef struct plan {
    struct plan *next;
    plan_kind kind;
    size_t length;
    fftwf_plan fftw;
} plan;

/* FFTW's planner is not thread-safe. A fork must not copy the lock while another thread holds it. */
static pthread_mutex_t planner = PTHREAD_MUTEX_INITIALIZER;

static void lock_planner(void)
{
    pthread_mutex_lock(&planner);
}

static void unlock_planner(void)
{
    pthread_mutex_unlock(&planner);
}

__attribute__((constructor)) static void guard_planner_across_fork(void)
{
    pthread_atfork(lock_planner, unlock_planner, unlock_planner);
}

static void destroy_plans(void *list)
{
    lock_planner();
    for (plan *p = list, *next; p; p = next) {
        next = p->next;
        fftwf_destroy_plan(p->fftw);
        pel_free(p);
    }
    unlock_planner();
}

static fftwf_plan make_plan(plan_kind kind, int length, float *in, float *out)
{
    fftwf_complex *complex_in = (fftwf_complex *)in, *complex_out = (fftwf_complex *)out;
    if (kind == ROW_FORWARD)
        return fftwf_plan_dft_r2c_1d(length, in, complex_out, FFTW_ESTIMATE);
    if (kind == ROW_INVERSE)
        return fftwf_plan_dft_c2r_1d(length, complex_in, out, FFTW_ESTIMATE);
    const int sign = kind == COLUMN_FORWARD ? FFTW_FORWARD : FFTW_BACKWARD;
    return fftwf_plan_dft_1d(length, complex_in, complex_out, sign, FFTW_ESTIMATE);
}

/* The run's plan between two aligned buffers such as `in` and `out`, or NULL if the run fails. */
static fftwf_plan find_plan(pel_run *run, plan_kind kind, size_t length, float *in, float *out)
{
    void **list = pel_run_slot(run, &planner, destroy_plans);
    if (!list)
        return NULL;
    for (const plan *p = *list; p; p = p->next)
        if (p->kind == kind && p->length == length)
            return p->fftw;
    plan *p = pel_alloc(1, sizeof *p);
    if (!p) {
        pel_run_fail(run, PEL_ERR_MEMORY, "out of memory for a Fourier transform");
        return NULL;
    }
    lock_planner();
    *p = (plan){*list, kind, length, make_plan(kind, (int)length, in, out)};
    unlock_planner();
    *list = p;
    return p->fftw;
}

typedef struct pass {
    pel_vec image, spectrum;
    plan_kind kind;
    fftwf_plan fftw;
    size_t lines, blocks; /* Rows or columns in a plane, and blocks of them. */
    size_t pitch;         /* Floats from one buffer to the next. Each worker has BLOCK + 1 buffers. */
    float *buffers;
} pass;

/* Copies a row of the spectrum, scaled as vec.h states or, on the way back, so as to undo that. */
PEL_INLINE void scale_row(float *restrict out, const float *restrict in, pel_shape image, float paired)
{
    const size_t length = pel_spectrum_shape(image).w, end_of_pairs = image.w % 2 ? length : length - 2;
    const float scale = (float)(1 / sqrt((double)image.h * (double)image.w));
    for (size_t i = 0; i < length; i++)
        out[i] = in[i] * (2 <= i && i < end_of_pairs ? paired * scale : scale);
}

PEL_VECTORISED static void transform_rows(void *context, size_t index, size_t worker)
{
    const pass *job = context;
    const pel_shape shape = job->image.shape;
    const size_t first = index % job->blocks * BLOCK, plane = index / job->blocks;
    float *in = job->buffers + worker * (BLOCK + 1) * job->pitch, *out = in + job->pitch;
    for (size_t y = first; y < pel_min(first + BLOCK, shape.h); y++) {
        float *pixels = pel_vec_plane(job->image, plane).data + y * shape.w;
        float *modes = pel_vec_plane(job->spectrum, plane).data + y * job->spectrum.shape.w;
        if (job->kind == ROW_FORWARD) {
            memcpy(in, pixels, shape.w * sizeof *in);
            fftwf_execute_dft_r2c(job->fftw, in, (fftwf_complex *)out);
            scale_row(modes, out, shape, (float)M_SQRT2);
        } else {
            scale_row(in, modes, shape, (float)M_SQRT1_2);
            fftwf_execute_dft_c2r(job->fftw, (fftwf_complex *)in, out);
            memcpy(pixels, out, shape.w * sizeof *out);
        }
    }
}

/* Column j is gathered into buffer j + 1 and transformed into buffer j. */
static void transform_columns(void *context, size_t index, size_t worker)
{
    enum { AHEAD = 8 }; /* The hardware does not prefetch across pages, and each row is on another. */
    const pass *job = context;
    const size_t h = job->spectrum.shape.h, w = job->lines, pitch = job->pitch / 2;
    const size_t first = index % job->blocks * BLOCK, count = pel_min(BLOCK, w - first);
    fftwf_complex *modes = (fftwf_complex *)pel_vec_plane(job->spectrum, index / job->blocks).data + first;
    fftwf_complex *buffers = (fftwf_complex *)job->buffers + worker * (BLOCK + 1) * pitch;
    for (size_t y = 0; y < h; y++) {
        for (size_t j = 0; j <= BLOCK && y + AHEAD < h; j += BLOCK / 2)
            __builtin_prefetch(modes + (y + AHEAD) * w + j);
        for (size_t j = 0; j < count; j++)
            memcpy(buffers[(j + 1) * pitch + y], modes[y * w + j], sizeof *modes);
    }
    for (size_t j = 0; j < count; j++)
        fftwf_execute_dft(job->fftw, buffers + (j + 1) * pitch, buffers + j * pitch);
    for (size_t y = 0; y < h; y++)
        for (size_t j = 0; j < count; j++)
            memcpy(modes[y * w + j], buffers[j * pitch + y], sizeof *modes);
}

static void run_pass(pel_run *run, plan_kind kind, pel_vec image, pel_vec spectrum)
{
    const bool rows = kind == ROW_FORWARD || kind == ROW_INVERSE;
    const size_t length = rows ? image.shape.w : image.shape.h;
    pass job = {image, spectrum, kind, .lines = rows ? image.shape.h : spectrum.shape.w / 2};
    job.blocks = pel_ceil_div(job.lines, BLOCK);
    job.pitch = pel_round_up(2 * length, 32) + 16; /* An odd number of cache lines spreads over all sets. */

    const pel_mark mark = pel_run_mark(run);
    job.buffers =
        pel_run_alloc_on(run, &pel_cpu_backend, run->threads * (BLOCK + 1) * job.pitch, sizeof(float));
    if (job.buffers)
        job.fftw = find_plan(run, kind, length, job.buffers, job.buffers + job.pitch);
    pel_run_parallel(run, pel_vec_planes(image) * job.blocks, 64, rows ? transform_rows : transform_columns,
                     &job);
    pel_run_release(run, mark);
}

void pel_cpu_fft(pel_vec spectrum, pel_vec image)
{
    run_pass(spectrum.run, ROW_FORWARD, image, spectrum);
    run_pass(spectrum.run, COLUMN_FORWARD, image, spectrum);
}

void pel_cpu_ifft(pel_vec image, pel_vec spectrum)
{
    run_pass(image.run, COLUMN_INVERSE, image, spectrum);
    run_pass(image.run, ROW_INVERSE, image, spectrum);
}
