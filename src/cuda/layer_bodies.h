/* What one thread does in each layer that is not a product. */
#ifndef PEL_CUDA_LAYER_BODIES_H
#define PEL_CUDA_LAYER_BODIES_H

#include "cuda/source_bodies.h"

/* A thread of a sweep takes channels [c, c + 8) of every PEL_BLOCK_PIXELS-th pixel in [first, end). */
typedef struct pel_share {
    int image, c, first, end;
} pel_share;

PEL_BODY void pel_map_by_element(float *v, const pel_map_launch *job, int image, int y, int x, int c,
                                 bool half)
{
    const int corner = y % 2 * 2 + x % 2;
    PEL_EACH (i, PEL_OCTET) {
        const int to = c + i;
        int from_y = y, from_x = x, from = job->first + to;
        if (job->mapping == PEL_MAP_SHUFFLE)
            from_y = y / 2, from_x = x / 2, from = 4 * to + corner;
        if (job->mapping == PEL_MAP_UNSHUFFLE)
            from_y = 2 * y + to / 2 % 2, from_x = 2 * x + to % 2, from = to / 4;
        v[i] =
            to < job->sink.channels ? pel_read_element(&job->source, image, from_y, from_x, from, half) : 0;
    }
}

PEL_BODY void pel_map_mean(float *v, const pel_map_launch *job, const pel_affine *a, int image, int y, int x,
                           int c, bool half)
{
    const pel_gpu_source *s = &job->source;
    float plain[PEL_OCTET] = {0};
    PEL_EACH (k, 4) {
        float stored[PEL_OCTET];
        pel_load_source(stored, s, image, 2 * y + k / 2, 2 * x + k % 2, c, half);
        PEL_EACH (i, PEL_OCTET) {
            plain[i] += 0.25F * stored[i];
            v[i] += 0.25F * pel_activate(a->scale[i] * stored[i] + a->shift[i], s->act, half);
        }
    }
    if (job->plain_mean)
        pel_store_octet(job->plain_mean,
                        pel_pixel_index(image, y, x, job->sink.h, job->sink.w, 0) * s->width[0] + c, plain,
                        half);
}

PEL_BODY void pel_map_max(float *v, const pel_map_launch *job, const pel_affine *a, int image, int y, int x,
                          int c, bool half)
{
    const int size = job->window.size, stride = job->window.stride;
    for (int k = 0; k < size * size; k++) {
        float next[PEL_OCTET];
        pel_read_octet(next, &job->source, a, image, stride * y + k / size, stride * x + k % size, c, half);
        PEL_EACH (i, PEL_OCTET)
            v[i] = k == 0 || next[i] > v[i] || isnan(next[i]) ? next[i] : v[i];
    }
}

/* The two kinds of map that carry real traffic get small kernels of their own. */
typedef enum pel_map_kind { PEL_ANY_MAP, PEL_SAME_MAP, PEL_MEAN_MAP } pel_map_kind;

static inline pel_map_kind pel_kind_of(const pel_map_launch *job)
{
    if (job->route != PEL_ROUTE_BY_MAPPING)
        return PEL_ANY_MAP;
    return job->mapping == PEL_MAP_SAME   ? PEL_SAME_MAP
           : job->mapping == PEL_MAP_MEAN ? PEL_MEAN_MAP
                                          : PEL_ANY_MAP;
}

/* v comes in as zeros. */
PEL_BODY void pel_map_octet(float *v, const pel_map_launch *job, const pel_affine *a, int image, int y, int x,
                            int c, pel_map_kind kind, bool half)
{
    const pel_gpu_source *s = &job->source;
    if (kind == PEL_SAME_MAP) {
        pel_read_octet(v, s, a, image, y, x, c, half);
    } else if (kind == PEL_MEAN_MAP) {
        pel_map_mean(v, job, a, image, y, x, c, half);
    } else if (job->route == PEL_ROUTE_SCATTER) {
        const int pixel = pel_pixel_index(image, y / 2, x / 2, s->h, s->w, 0);
        pel_load_octet(v, s->x[0], (4 * pixel + y % 2 * 2 + x % 2) * job->sink.width + c, half);
    } else if (job->route == PEL_ROUTE_SPLICE || job->mapping == PEL_MAP_SHUFFLE ||
               job->mapping == PEL_MAP_UNSHUFFLE) {
        pel_map_by_element(v, job, image, y, x, c, half);
    } else if (job->mapping == PEL_MAP_MAX) {
        pel_map_max(v, job, a, image, y, x, c, half);
    } else {
        const int stride = job->window.stride, dy = y - job->window.pad, dx = x - job->window.pad;
        if (dy >= 0 && dx >= 0 && dy % stride == 0 && dx % stride == 0 && dy / stride < s->h &&
            dx / stride < s->w)
            pel_read_octet(v, s, a, image, dy / stride, dx / stride, c, half);
    }
}

PEL_BODY void pel_map_body(pel_octet_sums *sums, const pel_map_launch *job, pel_share at, pel_map_kind kind,
                           bool half)
{
    /* A shuffle may have more channels than its source. It finds its own scales. */
    const int own = at.c < job->source.channels ? at.c : 0;
    const pel_affine a = pel_affine_of(&job->source, at.image, own, PEL_OCTET, 1);
    float offset[PEL_OCTET];
    PEL_EACH (i, PEL_OCTET)
        offset[i] = pel_offset_of(&job->sink, job->sink.bias, at.c + i);
    for (int pixel = at.first; pixel < at.end; pixel += PEL_BLOCK_PIXELS) {
        const int y = pixel / job->sink.w, x = pixel % job->sink.w;
        float v[PEL_OCTET] = {0};
        pel_map_octet(v, job, &a, at.image, y, x, at.c, kind, half);
        PEL_EACH (i, PEL_OCTET)
            v[i] += offset[i];
        pel_write_octet(&job->sink, v, at.image, y, x, at.c, half);
        PEL_EACH (i, PEL_OCTET) {
            sums->first[i] += v[i];
            sums->second[i] += v[i] * v[i];
        }
    }
}

/* With t = g act'(scale x + shift) scale, and means over a group,
 *     dx = t - mean(t) - (x - mean) precision^2 mean(t (x - mean)). */
PEL_BODY void pel_backward_body(pel_octet_sums *sums, const pel_backward_launch *job, pel_share at, bool half)
{
    const pel_gpu_source *s = &job->source;
    const pel_affine a = pel_affine_of(s, at.image, at.c, PEL_OCTET, 1);
    const int part = pel_part_of(s, at.c);
    float offset[PEL_OCTET] = {0}, slope[PEL_OCTET] = {0};
    PEL_EACH (i, PEL_OCTET)
        if (job->totals.sums && job->dx[part] && at.c + i < s->channels) {
            const double *totals = pel_tally_at(&job->totals, at.image, at.c + i);
            offset[i] = (float)(s->weight * totals[0]);
            slope[i] = (float)(s->weight * totals[1]) * a.precision[i] * a.precision[i];
        }
    for (int p = at.first; p < at.end; p += PEL_BLOCK_PIXELS) {
        const int pixel = at.image * s->h * s->w + p, index = pel_element_index(s, pixel, at.c);
        float x[PEL_OCTET], g[PEL_OCTET], dx[PEL_OCTET] = {0};
        pel_load_octet(x, s->x[part], index, half);
        pel_load_octet(g, job->g, pixel * (s->width[0] + s->width[1]) + at.c, half);
        if (job->previous[part])
            pel_load_octet(dx, job->previous[part], index, half);
        PEL_EACH (i, PEL_OCTET) {
            const float t =
                g[i] * pel_activation_slope(a.scale[i] * x[i] + a.shift[i], s->act, half) * a.scale[i];
            sums->first[i] += t;
            sums->second[i] += t * (x[i] - a.mean[i]);
            dx[i] += t - offset[i] - slope[i] * (x[i] - a.mean[i]);
        }
        if (job->dx[part])
            pel_store_octet(job->dx[part], index, dx, half);
    }
}

/* The threads of a planar job go by pixel, then octet, then image. */
typedef struct pel_planar_octet {
    int image, c, y, x, in_tensor;
} pel_planar_octet;

PEL_BODY pel_planar_octet pel_planar_octet_of(const pel_planar_launch *job, int thread)
{
    const int pixels = job->h * job->w, octets = job->width / PEL_OCTET, pixel = thread % pixels;
    const int image = thread / pixels / octets, c = thread / pixels % octets * PEL_OCTET;
    const pel_planar_octet at = {image, c, pixel / job->w, pixel % job->w,
                                 (image * pixels + pixel) * job->width + c};
    return at;
}

PEL_BODY float *pel_planar_element(const pel_planar_launch *job, pel_planar_octet at, int i)
{
    const int c = at.c + i;
    float *image = job->planar + at.image * job->channels * job->h * job->w;
    if (job->shuffled)
        return image + ((c / 4 * job->h + at.y) * 2 + c / 2 % 2) * 2 * job->w + 2 * at.x + c % 2;
    return image + (c * job->h + at.y) * job->w + at.x;
}

/* The bits of floats that are not negative are ordered as ints. */
PEL_BODY void pel_peak_body(const pel_planar_launch *job, int thread, PEL_UNUSED bool half)
{
    const pel_planar_octet at = pel_planar_octet_of(job, thread);
    float peak = 0;
    for (int i = 0; i < PEL_OCTET && at.c + i < job->channels; i++)
        peak = fmaxf(peak, fabsf(*pel_planar_element(job, at, i)));
    int bits;
    memcpy(&bits, &peak, sizeof bits);
    if (bits > job->peaks[at.image])
        pel_atomic_max(&job->peaks[at.image], bits);
}

/* A gradient is linear in its cotangent, whose size is the caller's whim. This power of two brings the
 * largest to between 16 and 32, in the middle of a half's range. */
PEL_BODY int pel_gradient_exponent(const pel_planar_launch *job, int image)
{
    return job->peaks ? 127 + 4 - (job->peaks[image] >> 23) : 0;
}

PEL_BODY void pel_import_body(const pel_planar_launch *job, int thread, bool half)
{
    const pel_planar_octet at = pel_planar_octet_of(job, thread);
    const int exponent = pel_gradient_exponent(job, at.image);
    float v[PEL_OCTET];
    PEL_EACH (i, PEL_OCTET)
        v[i] = at.c + i < job->channels ? ldexpf(*pel_planar_element(job, at, i), exponent) : 0;
    pel_store_octet(job->tensor, at.in_tensor, v, half);
}

PEL_BODY void pel_export_body(const pel_planar_launch *job, int thread, bool half)
{
    const pel_planar_octet at = pel_planar_octet_of(job, thread);
    const int exponent = pel_gradient_exponent(job, at.image);
    float v[PEL_OCTET];
    pel_load_octet(v, job->tensor, at.in_tensor, half);
    PEL_EACH (i, PEL_OCTET)
        if (at.c + i < job->channels) {
            *pel_planar_element(job, at, i) = ldexpf(v[i], -exponent);
            if (job->overflow && !isfinite(v[i]))
                *job->overflow = 1;
        }
}

PEL_BODY void pel_prime_body(const pel_prime_launch *job, int i, PEL_UNUSED bool half)
{
    if (i < job->count)
        job->out[i] = job->in[i];
    if (i < job->zero_count)
        job->zeros[i] = 0;
}

/* A warp takes a row. */
PEL_BODY void pel_softmax_body(const pel_softmax_launch *job, int thread, bool half)
{
    const size_t start = (size_t)(thread / PEL_WARP) * job->length;
    const float *scores = job->scores + start, *dp = job->dp ? job->dp + start : NULL;
    const int lane = thread % PEL_WARP;
    float top = -INFINITY, sum = 0, weighted = 0;
    for (int i = lane; i < job->length; i += PEL_WARP)
        top = fmaxf(top, scores[i]);
    top = pel_warp_max(top);
    for (int i = lane; i < job->length; i += PEL_WARP) {
        const float e = expf(scores[i] - top);
        sum += e;
        weighted += dp ? e * dp[i] : 0;
    }
    const float norm = 1 / (float)pel_warp_sum(sum), delta = norm * (float)pel_warp_sum(weighted);
    for (int i = lane; i < job->length; i += PEL_WARP)
        pel_store(job->out, start + i, norm * expf(scores[i] - top) * (dp ? dp[i] - delta : 1), half);
}

/* Where the fused convolution wants a weight. Within a block the octets of row r are permuted by r mod 8, as
 * the tensor cores expect of shared memory. */
PEL_BODY int pel_fused_index(int output, int input, int tap, int chunks, int taps)
{
    const int side = PEL_FUSED_BLOCK, block = (output / side * chunks + input / side) * taps + tap;
    return (block * side + output % side) * side + (input % side ^ output % 8 * PEL_OCTET);
}

PEL_BODY void pel_pack_body(const pel_pack_launch *job, int i, bool half)
{
    const int input = i % job->in_width, tap = i / job->in_width % job->taps;
    const int row = i / job->in_width / job->taps, output = row % job->out_width,
              corner = row / job->out_width;
    float weight = 0;
    if (input < job->inputs && output < job->outputs)
        weight = job->weight[output * job->out_step + input * job->in_step + (tap + corner) * job->tap_step];
    const int chunks = job->in_width / PEL_FUSED_BLOCK;
    pel_store(job->out, job->fused ? pel_fused_index(output, input, tap, chunks, job->taps) : i, weight,
              half);
}

#endif
