/* The CPU back end's Fourier transform, and the only file that knows FFTW.
 *
 * FFTW's own threads and measured plans would change the bits from run to run. Estimated one-dimensional
 * plans on aligned copies of single rows and columns do not, and are faster. */
#include "base/cpu.h"

#include "base/memory.h"

#include <fftw3.h>
#include <pthread.h>

/* Rows or columns in one task, and the side of the squares in which columns are turned into rows. */
enum { BLOCK = 32, TILE = 8 };

/* A complex number, where it is only moved. */
typedef uint64_t __attribute__((may_alias, aligned(4))) pair;

typedef struct plan {
    struct plan *next;
    size_t length;
    int sign;
    fftwf_plan fftw;
} plan;

/* FFTW's planner is shared with the host program, and is not thread-safe until it is told to be. It does not
 * prepare its lock for a fork, so this one keeps a fork from falling within our own planning. */
static pthread_mutex_t planner = PTHREAD_MUTEX_INITIALIZER;

static void lock_planner(void)
{
    pthread_mutex_lock(&planner);
}

static void unlock_planner(void)
{
    pthread_mutex_unlock(&planner);
}

__attribute__((constructor)) static void guard_planner(void)
{
    fftwf_make_planner_thread_safe();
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

/* The run's plan between two aligned buffers such as `in` and `out`, or NULL if the run fails. */
static fftwf_plan find_plan(pel_run *run, size_t length, int sign, pair *in, pair *out)
{
    void **list = pel_run_slot(run, &planner, destroy_plans);
    if (!list)
        return NULL;
    for (const plan *p = *list; p; p = p->next)
        if (p->length == length && p->sign == sign)
            return p->fftw;
    plan *p = pel_alloc(1, sizeof *p);
    if (!p) {
        pel_run_fail(run, PEL_ERR_MEMORY, "out of memory for a Fourier transform");
        return NULL;
    }
    lock_planner();
    *p = (plan){
        *list, length, sign,
        fftwf_plan_dft_1d((int)length, (fftwf_complex *)in, (fftwf_complex *)out, sign, FFTW_ESTIMATE)};
    unlock_planner();
    *list = p;
    return p->fftw;
}

const pel_line_fft *pel_line_fft_plan(pel_run *run, size_t length, float *out, float *in)
{
    return (const pel_line_fft *)find_plan(run, length, FFTW_FORWARD, (pair *)in, (pair *)out);
}

void pel_line_fft_run(const pel_line_fft *line, float *out, float *in)
{
    fftwf_execute_dft((fftwf_plan)line, (fftwf_complex *)in, (fftwf_complex *)out);
}

typedef struct pass {
    pel_vec image, spectrum;
    int sign;
    float scale;
    fftwf_plan fftw;
    size_t lines, blocks; /* Rows or columns in a plane, and blocks of them. */
    size_t pitch;         /* From one buffer to the next. Each worker has BLOCK + 1 buffers. */
    pair *buffers;
} pass;

static void transform(const pass *job, pair *out, pair *in)
{
    fftwf_execute_dft(job->fftw, (fftwf_complex *)in, (fftwf_complex *)out);
}

/* ---- Rows. Two real ones go through one complex transform, as z = a + i b. FFTW's real transforms are no
 * faster, and several times slower where the length is odd. ---- */

PEL_INLINE void reverse(pair *restrict out, const pair *restrict in, size_t count)
{
    for (size_t k = 0; k < count; k++)
        out[k] = in[count - 1 - k];
}

/* The columns that do not stand for their conjugates too. */
PEL_INLINE void scale_unpaired(float *modes, size_t w, float factor)
{
    for (size_t k = 0; k <= w / 2; k += w % 2 ? w : w / 2) {
        modes[2 * k] *= factor;
        modes[2 * k + 1] *= factor;
    }
}

/* A[k] = (Z[k] + conj Z[-k]) / 2 and B[k] = (Z[k] - conj Z[-k]) / 2i */
PEL_INLINE void separate(float *restrict a, float *restrict b, const float *z, const float *opposite,
                         size_t count, float scale)
{
    for (size_t i = 0; i < 2 * count; i += 2) {
        a[i] = scale * (z[i] + opposite[i]);
        a[i + 1] = scale * (z[i + 1] - opposite[i + 1]);
        b[i] = scale * (z[i + 1] + opposite[i + 1]);
        b[i + 1] = scale * (opposite[i] - z[i]);
    }
}

/* Z[k] = A[k] + i B[k] and Z[-k] = conj A[k] + i conj B[k] */
PEL_INLINE void join(float *restrict z, float *restrict opposite, const float *a, const float *b,
                     size_t count, float scale)
{
    for (size_t i = 0; i < 2 * count; i += 2) {
        z[i] = scale * (a[i] - b[i + 1]);
        z[i + 1] = scale * (a[i + 1] + b[i]);
        opposite[i] = scale * (a[i] + b[i + 1]);
        opposite[i + 1] = scale * (b[i] - a[i + 1]);
    }
}

PEL_INLINE void rows_forward(const pass *job, float *modes[2], float *pixels[2], pair *in, pair *out)
{
    const size_t w = job->image.shape.w, half = w / 2 + 1;
    float *z = (float *)in;
    for (size_t x = 0; x < w; x++) {
        z[2 * x] = pixels[0][x];
        z[2 * x + 1] = pixels[1][x];
    }
    transform(job, out, in);
    out[w] = out[0];
    reverse(in, out + w + 1 - half, half);
    separate(modes[0], modes[1], (float *)out, z, half, job->scale * (float)M_SQRT1_2);
    scale_unpaired(modes[0], w, (float)M_SQRT1_2);
    scale_unpaired(modes[1], w, (float)M_SQRT1_2);
}

PEL_INLINE void rows_inverse(const pass *job, float *modes[2], float *pixels[2], pair *in, pair *out)
{
    const size_t w = job->image.shape.w, half = w / 2 + 1;
    float *z = (float *)in;
    join(z, (float *)out, modes[0], modes[1], half, job->scale * (float)M_SQRT1_2);
    reverse(in + half, out + 1, w - half);
    for (size_t k = 0; k <= w / 2; k += w % 2 ? w : w / 2) { /* These are real in a real row's transform. */
        z[2 * k] = job->scale * modes[0][2 * k];
        z[2 * k + 1] = job->scale * modes[1][2 * k];
    }
    transform(job, out, in);
    z = (float *)out;
    for (size_t x = 0; x < w; x++) {
        pixels[0][x] = z[2 * x];
        pixels[1][x] = z[2 * x + 1];
    }
}

PEL_VECTORISED static void transform_rows(void *context, size_t index, size_t worker)
{
    const pass *job = context;
    const size_t h = job->lines, w = job->image.shape.w, length = job->spectrum.shape.w;
    const size_t first = index % job->blocks * BLOCK, plane = index / job->blocks;
    pair *in = job->buffers + worker * (BLOCK + 1) * job->pitch, *out = in + job->pitch;
    for (size_t y = first; y < pel_min(first + BLOCK, h); y += 2) {
        float *pixels[2] = {job->image.data + (plane * h + y) * w};
        float *modes[2] = {job->spectrum.data + (plane * h + y) * length};
        /* A last row without a partner gets one of zeros. */
        float *spare = y + 1 == h ? memset(out + job->pitch, 0, 2 * job->pitch * sizeof *out) : NULL;
        pixels[1] = spare ? spare : pixels[0] + w;
        modes[1] = spare ? spare + w : modes[0] + length;
        if (job->sign == FFTW_FORWARD)
            rows_forward(job, modes, pixels, in, out);
        else
            rows_inverse(job, modes, pixels, in, out);
    }
}

/* ---- Columns. ---- */

/* out[j][i] = in[i][j]. The compiler turns the whole tile into shuffles. */
PEL_INLINE void turn(pair *out, size_t out_pitch, const pair *in, size_t in_pitch, size_t rows,
                     size_t columns)
{
    if (rows < TILE || columns < TILE) {
        for (size_t i = 0; i < pel_min(rows, TILE); i++)
            for (size_t j = 0; j < pel_min(columns, TILE); j++)
                out[j * out_pitch + i] = in[i * in_pitch + j];
        return;
    }
    pair tile[TILE][TILE], turned[TILE][TILE];
    for (size_t i = 0; i < TILE; i++)
        memcpy(tile[i], in + i * in_pitch, sizeof tile[i]);
#pragma GCC unroll 1
    for (size_t i = 0; i < TILE; i++)
        for (size_t j = 0; j < TILE; j++)
            turned[j][i] = tile[i][j];
    for (size_t j = 0; j < TILE; j++)
        memcpy(out + j * out_pitch, turned[j], sizeof turned[j]);
}

/* Column j is gathered into buffer j + 1 and transformed into buffer j. */
PEL_VECTORISED static void transform_columns(void *context, size_t index, size_t worker)
{
    const pass *job = context;
    const size_t h = job->spectrum.shape.h, w = job->lines, pitch = job->pitch;
    /* Neighbouring blocks share cache lines, so threads take them from the two halves in turn. */
    const size_t turn_number = index % job->blocks;
    const size_t first = (turn_number / 2 + turn_number % 2 * pel_ceil_div(job->blocks, 2)) * BLOCK;
    const size_t count = pel_min(BLOCK, w - first);
    pair *modes = (pair *)pel_vec_plane(job->spectrum, index / job->blocks).data + first;
    pair *buffers = job->buffers + worker * (BLOCK + 1) * pitch;
    for (size_t y = 0; y < h; y += TILE) {
        for (size_t j = 0; j < count; j += TILE)
            turn(buffers + (j + 1) * pitch + y, pitch, modes + y * w + j, w, h - y, count - j);
    }
    for (size_t j = 0; j < count; j++)
        transform(job, buffers + j * pitch, buffers + (j + 1) * pitch);
    for (size_t y = 0; y < h; y += TILE)
        for (size_t j = 0; j < count; j += TILE)
            turn(modes + y * w + j, w, buffers + j * pitch + y, pitch, count - j, h - y);
}

static void run_pass(pel_task *task, pel_vec image, pel_vec spectrum, int sign, double count)
{
    pel_run *run = spectrum.run;
    const bool rows = task == transform_rows;
    const size_t length = rows ? image.shape.w : image.shape.h;
    pass job = {image, spectrum, sign, (float)(1 / sqrt(count)),
                .lines = rows ? image.shape.h : spectrum.shape.w / 2};
    job.blocks = pel_ceil_div(job.lines, BLOCK);
    job.pitch = pel_round_up(length, 16) + 8; /* An odd number of cache lines spreads over all sets. */

    const pel_mark mark = pel_run_mark(run);
    job.buffers =
        pel_run_alloc_on(run, &pel_host_allocator, run->threads * (BLOCK + 1) * job.pitch, sizeof(pair));
    if (job.buffers)
        job.fftw = find_plan(run, length, sign, job.buffers, job.buffers + job.pitch);
    pel_run_parallel(run, pel_vec_planes(image) * job.blocks, 64, task, &job);
    pel_run_release(run, mark);
}

/* With each slice taken as one long row, the third axis is the columns. */
static void transform_depth(pel_vec spectrum, int sign)
{
    const pel_shape s = spectrum.shape;
    spectrum.shape = (pel_shape){s.n, s.c, s.slices, s.h * s.w};
    if (s.slices > 1)
        run_pass(transform_columns, spectrum, spectrum, sign, 1);
}

static double count_of(pel_vec image)
{
    return (double)pel_vec_size(pel_vec_channel(image, 0));
}

void pel_cpu_fft(pel_vec spectrum, pel_vec image)
{
    run_pass(transform_rows, image, spectrum, FFTW_FORWARD, count_of(image));
    run_pass(transform_columns, image, spectrum, FFTW_FORWARD, 1);
    transform_depth(spectrum, FFTW_FORWARD);
}

void pel_cpu_ifft(pel_vec image, pel_vec spectrum)
{
    transform_depth(spectrum, FFTW_BACKWARD);
    run_pass(transform_columns, image, spectrum, FFTW_BACKWARD, 1);
    run_pass(transform_rows, image, spectrum, FFTW_BACKWARD, count_of(image));
}

void pel_cpu_fft_rows(pel_vec spectra, pel_vec rows)
{
    run_pass(transform_rows, rows, spectra, FFTW_FORWARD, (double)rows.shape.w);
}

void pel_cpu_ifft_rows(pel_vec rows, pel_vec spectra)
{
    run_pass(transform_rows, rows, spectra, FFTW_BACKWARD, (double)rows.shape.w);
}
