/* What one thread does in each operation of vec.h. */
#ifndef PEL_CUDA_VECTOR_BODIES_H
#define PEL_CUDA_VECTOR_BODIES_H

#include "base/random.h"
#include "cuda/jobs.h"

PEL_BODY float pel_repeating(const pel_formula_job *job, int input, int i)
{
    return job->in[input][i < job->sizes[input] ? i : i % job->sizes[input]];
}

/* Each case loads all four inputs, and the compiler drops those that its formula does not use. */
#define PEL_FORMULA_CASE(name, expression)                                                 \
    case PEL_##name: {                                                                     \
        PEL_UNUSED const float a = pel_repeating(job, 0, i), b = pel_repeating(job, 1, i); \
        PEL_UNUSED const float c = pel_repeating(job, 2, i), d = pel_repeating(job, 3, i); \
        job->out[i] = (expression);                                                        \
        break;                                                                             \
    }

PEL_BODY void pel_formula_body(const pel_formula_job *job, int i, PEL_UNUSED bool half)
{
    const float p = job->p, q = job->q, r = job->r, s = job->s;
    switch (job->formula) {
        PEL_FORMULAS(PEL_FORMULA_CASE)
    case PEL_FORMULA_COUNT:
        break;
    }
}

PEL_BODY void pel_product_body(const pel_product_job *job, int pair, PEL_UNUSED bool half)
{
    const int i = 2 * pair, j = i % job->b_size;
    const float ar = job->a[i], ai = job->a[i + 1], br = job->b[j], bi = job->sign * job->b[j + 1];
    job->out[i] = ar * br - ai * bi;
    job->out[i + 1] = ar * bi + ai * br;
}

PEL_BODY void pel_dot_body(const pel_dot_job *job, int thread, PEL_UNUSED bool half)
{
    double sum = 0;
    for (size_t i = thread; i < (size_t)job->size; i += job->parts * PEL_WARP)
        sum += (double)job->a[i] * job->b[i];
    sum = pel_warp_sum(sum);
    if (thread % PEL_WARP == 0)
        job->sums[thread / PEL_WARP] = sum;
}

PEL_BODY void pel_noise_body(const pel_noise_job *job, int thread, PEL_UNUSED bool half)
{
    const int groups = (job->length + 3) / 4, image = thread / groups, group = thread % groups;
    float noise[4];
    pel_gaussian_group(noise, job->seed, job->draw, image, group);
    PEL_EACH (i, 4)
        if (4 * group + i < job->length)
            job->v[image * job->length + 4 * group + i] += job->scale * noise[i];
}

/* Output element i, with the input plane that it comes from. */
typedef struct pel_place {
    int y, x;
    const float *in;
} pel_place;

PEL_BODY pel_place pel_place_of(const pel_planes_job *job, int i)
{
    const int row = i / job->w;
    const pel_place at = {row % job->h, i % job->w, job->in + row / job->h * job->in_h * job->in_w};
    return at;
}

PEL_BODY void pel_window_body(const pel_planes_job *job, int i, PEL_UNUSED bool half)
{
    const pel_place at = pel_place_of(job, i);
    const ptrdiff_t y = pel_edge_index(job->top + at.y, job->in_h, job->edge);
    const ptrdiff_t x = pel_edge_index(job->left + at.x, job->in_w, job->edge);
    job->out[i] = y < 0 || x < 0 ? 0 : at.in[y * job->in_w + x];
}

/* The k >= 0 with pel_edge_index(start + k) = index: one or two series with the same period. */
typedef struct pel_preimages {
    int direct, reflected, period;
} pel_preimages;

PEL_BODY pel_preimages pel_preimages_of(int index, int n, int start, pel_edge edge)
{
    const bool reflects = edge == PEL_EDGE_SYMMETRIC || (edge == PEL_EDGE_MIRROR && n > 1);
    const int repeated = edge == PEL_EDGE_SYMMETRIC, never = 1 << 29;
    const int period = edge == PEL_EDGE_ZERO ? never : reflects ? 2 * (n - 1 + repeated) : n;
    const int direct = ((index - start) % period + period) % period;
    const int reflected = ((-index - repeated - start) % period + period) % period;
    const pel_preimages all = {direct, reflects && reflected != direct ? reflected : never, period};
    return all;
}

PEL_BODY float pel_fold_row(const float *row, int length, pel_preimages columns)
{
    float sum = 0;
    for (int x = columns.direct; x < length; x += columns.period)
        sum += row[x];
    for (int x = columns.reflected; x < length; x += columns.period)
        sum += row[x];
    return sum;
}

/* Gathers what the window's adjoint scatters, so that it needs no atomics and its order is fixed. */
PEL_BODY void pel_fold_body(const pel_planes_job *job, int i, PEL_UNUSED bool half)
{
    const pel_place at = pel_place_of(job, i);
    const pel_preimages rows = pel_preimages_of(at.y, job->h, job->top, job->edge);
    const pel_preimages columns = pel_preimages_of(at.x, job->w, job->left, job->edge);
    float sum = 0;
    for (int y = rows.direct; y < job->in_h; y += rows.period)
        sum += pel_fold_row(at.in + y * job->in_w, job->in_w, columns);
    for (int y = rows.reflected; y < job->in_h; y += rows.period)
        sum += pel_fold_row(at.in + y * job->in_w, job->in_w, columns);
    job->out[i] += sum;
}

PEL_BODY void pel_decimate_body(const pel_planes_job *job, int i, PEL_UNUSED bool half)
{
    const pel_place at = pel_place_of(job, i);
    const float *corner = at.in + job->stride * (at.y * job->in_w + at.x);
    float sum = 0;
    for (int y = 0; y < job->tap_count; y++) {
        float row = 0;
        for (int x = 0; x < job->tap_count; x++)
            row += job->taps[x] * corner[y * job->in_w + x];
        sum += job->taps[y] * row;
    }
    job->out[i] = sum;
}

PEL_BODY void pel_interpolate_body(const pel_planes_job *job, int i, PEL_UNUSED bool half)
{
    const pel_place at = pel_place_of(job, i);
    const int stride = job->stride, last_y = at.y / stride, last_x = at.x / stride;
    float sum = 0;
    for (int y = last_y, ty = at.y % stride; y >= 0 && ty < job->tap_count; y--, ty += stride)
        for (int x = last_x, tx = at.x % stride; x >= 0 && tx < job->tap_count; x--, tx += stride)
            if (y < job->in_h && x < job->in_w)
                sum += job->taps[ty] * job->taps[tx] * at.in[y * job->in_w + x];
    job->out[i] = sum;
}

PEL_BODY void pel_spectrum_body(const pel_spectrum_job *job, int i, PEL_UNUSED bool half)
{
    const int column = i % job->row;
    job->data[i] *= 2 <= column && column < job->end_of_pairs ? job->paired : job->single;
}

#endif
