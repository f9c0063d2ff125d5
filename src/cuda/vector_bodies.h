/* What one thread does in each operation of vec.h. */
#ifndef PEL_CUDA_VECTOR_BODIES_H
#define PEL_CUDA_VECTOR_BODIES_H

#include "base/random.h"
#include "cuda/launches.h"

PEL_BODY float pel_repeating(const pel_link *link, int input, int i)
{
    return link->in[input][i < link->sizes[input] ? i : i % link->sizes[input]];
}

/* Each case loads all four inputs, and the compiler drops those that its formula does not use. */
#define PEL_FORMULA_CASE(name, expression)                                                   \
    case PEL_##name: {                                                                       \
        PEL_UNUSED const float a = pel_repeating(link, 0, i), b = pel_repeating(link, 1, i); \
        PEL_UNUSED const float c = pel_repeating(link, 2, i), d = pel_repeating(link, 3, i); \
        link->out[i] = (expression);                                                         \
        break;                                                                               \
    }

PEL_BODY void pel_apply_formula(const pel_link *link, int i)
{
    const float p = link->p, q = link->q, r = link->r, s = link->s;
    switch (link->formula) {
        PEL_FORMULAS(PEL_FORMULA_CASE)
    case PEL_FORMULA_COUNT:
        break;
    }
}

PEL_BODY float pel_noise_at(const pel_link *link, int i)
{
    const int element = i % link->length;
    float group[4], noise = 0;
    pel_gaussian_group(group, link->seed, link->draw, i / link->length, element / 4);
    PEL_EACH (k, 4)
        noise = k == element % 4 ? group[k] : noise;
    return noise;
}

PEL_BODY void pel_chain_body(const pel_chain_launch *job, int i, PEL_UNUSED bool half)
{
    for (const pel_link *link = job->links; link < job->links + job->count; link++) {
        if (link->kind == PEL_LINK_FORMULA) {
            pel_apply_formula(link, i);
        } else if (link->kind == PEL_LINK_NOISE) {
            link->out[i] += link->p * pel_noise_at(link, i);
        } else {
            const int column = i % link->length;
            link->out[i] *= 2 <= column && column < link->end_of_pairs ? link->q : link->p;
        }
    }
}

PEL_BODY void pel_product_body(const pel_product_launch *job, int pair, PEL_UNUSED bool half)
{
    const int i = 2 * pair, j = i % job->b_size;
    const float ar = job->a[i], ai = job->a[i + 1], br = job->b[j], bi = job->sign * job->b[j + 1];
    job->out[i] = ar * br - ai * bi;
    job->out[i + 1] = ar * bi + ai * br;
}

PEL_BODY void pel_dot_body(const pel_dot_launch *job, int thread, PEL_UNUSED bool half)
{
    double sum = 0;
    for (size_t i = thread; i < (size_t)job->size; i += job->parts * PEL_WARP)
        sum += (double)job->a[i] * job->b[i];
    sum = pel_warp_sum(sum);
    if (thread % PEL_WARP == 0)
        job->sums[thread / PEL_WARP] = sum;
}

/* Output element i, with the input plane that it comes from. */
typedef struct pel_place {
    int y, x;
    const float *in;
} pel_place;

PEL_BODY pel_place pel_place_of(const pel_planes_launch *job, int i)
{
    const int row = i / job->w;
    const pel_place at = {row % job->h, i % job->w, job->in + row / job->h * job->in_h * job->in_w};
    return at;
}

PEL_BODY void pel_window_body(const pel_planes_launch *job, int i, PEL_UNUSED bool half)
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
PEL_BODY void pel_fold_body(const pel_planes_launch *job, int i, PEL_UNUSED bool half)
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

PEL_BODY void pel_decimate_body(const pel_planes_launch *job, int i, PEL_UNUSED bool half)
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

PEL_BODY void pel_interpolate_body(const pel_planes_launch *job, int i, PEL_UNUSED bool half)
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

#define PEL_STENCIL_CASE(NAME, name)         \
    case PEL_STENCIL_##NAME:                 \
        pel_stencil_##name(job->args, i, n); \
        break;

PEL_BODY void pel_stencil_body(const pel_stencil_launch *job, int i, PEL_UNUSED bool half)
{
    const ptrdiff_t place[3] = {i % job->w, i / job->w % job->h, i / job->w / job->h};
    const ptrdiff_t sides[3] = {job->w, job->h, job->slices};
    const pel_neighbours n = pel_neighbours_of(place, sides);
    switch (job->stencil) {
        PEL_STENCILS(PEL_STENCIL_CASE)
    }
}

#endif
