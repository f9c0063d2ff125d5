/* What NVIDIA's libraries and our tensor-core kernels compute, in plain loops. */
#include "cuda/driver.h"
#include "cuda/layer_bodies.h"
#include "memory.h"

#include <assert.h>
#include <fftw3.h>
#include <stdlib.h>

static float convolve_at(const float *x, const float *filter, const pel_convolution_shape *s, int out_y,
                         int out_x)
{
    float sum = 0;
    for (int tap = 0; tap < s->size * s->size; tap++) {
        const int y = out_y * s->stride - s->pad + tap / s->size;
        const int column = out_x * s->stride - s->pad + tap % s->size;
        if (y < 0 || y >= s->h || column < 0 || column >= s->w)
            continue;
        const float *pixel = x + (y * s->w + column) * s->inputs, *weights = filter + tap * s->inputs;
        for (int c = 0; c < s->inputs; c++)
            sum += pixel[c] * weights[c];
    }
    return sum;
}

void pel_gpu_convolve(void *y, const void *x, const void *weights, const pel_convolution_shape *s,
                      pel_run *run)
{
    /* cuDNN works out the output's size, and refuses any other. */
    assert(s->pad >= 0 && s->out_h == (s->h + 2 * s->pad - s->size) / s->stride + 1 &&
           s->out_w == (s->w + 2 * s->pad - s->size) / s->stride + 1);
    ON_THE_GPU;
    float *out = y;
    for (int image = 0; image < s->images && pel_run_ok(run); image++)
        for (int pixel = 0; pixel < s->out_h * s->out_w; pixel++)
            for (int o = 0; o < s->outputs; o++)
                *out++ = convolve_at((const float *)x + image * s->h * s->w * s->inputs,
                                     (const float *)weights + o * s->size * s->size * s->inputs, s,
                                     pixel / s->out_w, pixel % s->out_w);
}

/* sums[c] += the term at one pixel, for each of the sink's channels. */
static void add_term(float *sums, const pel_fused_term *term, int outputs, int image, int y, int x)
{
    const pel_gpu_source *s = &term->source;
    for (int c = 0; term->chunks && c < s->channels; c += PEL_OCTET) {
        const pel_affine a = pel_affine_of(s, image, c, PEL_OCTET, 4);
        for (int tap = 0; tap < term->taps; tap++) {
            const int from_y = term->taps > 1 ? y + tap / 3 - 1 : y,
                      from_x = term->taps > 1 ? x + tap % 3 - 1 : x;
            if (from_y < 0 || from_y >= s->h || from_x < 0 || from_x >= s->w)
                continue;
            float v[PEL_OCTET];
            pel_read_octet(v, s, &a, image, from_y, from_x, c, false);
            for (int o = 0; o < outputs; o++) {
                const float *w =
                    (const float *)term->weights + pel_fused_index(o, c, tap, term->chunks, term->taps);
                for (int i = 0; i < PEL_OCTET; i++)
                    sums[o] += w[i] * v[i];
            }
        }
    }
}

static void fuse_at(float *sums, const pel_fused_launch *job, int image, int y, int x)
{
    const pel_gpu_sink *sink = &job->sink;
    for (int c = 0; c < sink->width; c++) {
        const float *shortcut = c < sink->channels ? job->terms[1].bias : NULL;
        sums[c] = pel_offset_of(sink, job->terms[0].bias, c) + (shortcut ? shortcut[c] : 0);
    }
    for (int term = 0; term < 2; term++)
        add_term(sums, &job->terms[term], sink->width, image, y, x);
    for (int c = 0; c < sink->width; c += PEL_OCTET)
        pel_write_octet(sink, sums + c, image, y, x, c, false);
    for (const pel_tally *t = sink->tallies; t < sink->tallies + PEL_TALLIES; t++)
        for (int c = 0; t->sums && c < sink->channels; c++) {
            double *totals = pel_tally_at(t, image, c / 4 * 4);
            totals[0] += sums[c];
            totals[1] += sums[c] * sums[c];
        }
}

void pel_gpu_fused(const pel_fused_launch *job, pel_run *run)
{
    ON_THE_GPU;
    float *sums = calloc(job->sink.width, sizeof *sums);
    assert(sums);
    for (int image = 0; image < job->images && pel_run_ok(run); image++)
        for (int pixel = 0; pixel < job->sink.h * job->sink.w; pixel++)
            fuse_at(sums, job, image, pixel / job->sink.w, pixel % job->sink.w);
    free(sums);
}

void pel_gpu_attend(PEL_UNUSED void *out, PEL_UNUSED const void *qkv, PEL_UNUSED int images,
                    PEL_UNUSED int tokens, PEL_UNUSED int heads, pel_run *run)
{
    pel_run_fail(run, PEL_ERR_DEVICE, "the emulation does not offer attention in one kernel");
}

static float *element(pel_matrices m, int index, int row, int column)
{
    return (float *)m.data + index * m.step +
           (m.transposed ? column * m.row_step + row : row * m.row_step + column);
}

void pel_gpu_multiply(pel_matrices c, pel_matrices a, pel_matrices b, int m, int n, int k, int count,
                      float scale, pel_run *run)
{
    ON_THE_GPU;
    for (int index = 0; index < count && pel_run_ok(run); index++)
        for (int i = 0; i < m * n; i++) {
            float sum = 0;
            for (int j = 0; j < k; j++)
                sum += *element(a, index, i / n, j) * *element(b, index, j, i % n);
            *element(c, index, i / n, i % n) = scale * sum;
        }
}

/* cuFFT follows FFTW's layout and scale. */
void pel_gpu_fft(float *spectrum, float *image, pel_shape shape, bool inverse, pel_run *run)
{
    assert((uintptr_t)image % sizeof(fftwf_complex) == 0);
    ON_THE_GPU;
    const int d = (int)pel_shape_slices(shape), h = (int)shape.h, w = (int)shape.w;
    for (size_t i = 0; i < shape.n * shape.c && pel_run_ok(run); i++) {
        float *pixels = image + i * d * h * w;
        fftwf_complex *modes = (fftwf_complex *)spectrum + i * d * h * (w / 2 + 1);
        fftwf_plan plan = inverse ? fftwf_plan_dft_c2r_3d(d, h, w, modes, pixels, FFTW_ESTIMATE)
                                  : fftwf_plan_dft_r2c_3d(d, h, w, pixels, modes, FFTW_ESTIMATE);
        fftwf_execute(plan);
        fftwf_destroy_plan(plan);
    }
}
