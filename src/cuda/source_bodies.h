/* Reading a layer's source and writing its sink, an octet at a time. Every layer's kernel is built
 * on these. */
#ifndef PEL_CUDA_SOURCE_BODIES_H
#define PEL_CUDA_SOURCE_BODIES_H

#include "cuda/launches.h"

/* Two sums for each channel of an octet. */
typedef struct pel_octet_sums {
    float first[PEL_OCTET], second[PEL_OCTET];
} pel_octet_sums;

/* The two sums of the group that holds channel c. A spare channel gets the last group's. */
PEL_BODY double *pel_tally_at(const pel_tally *tally, int image, int c)
{
    const int group = (int)((unsigned)(tally->first + c) / (unsigned)tally->group_size);
    return tally->sums +
           (image * tally->groups + (group < tally->groups ? group : tally->groups - 1)) * PEL_TALLY_PITCH;
}

/* A block has the sums of channels [from, from + count). Adds those of the group that starts at its channel
 * i, if one does. */
PEL_BODY void pel_tally_add(const pel_tally *tally, int image, int from, int count, int i,
                            const double *first, const double *second)
{
    if (!tally->sums || i >= count)
        return;
    const int behind = (tally->first + from + i) % tally->group_size, end = i + tally->group_size - behind;
    if (i && behind)
        return;
    double a = 0, b = 0;
    for (int j = i; j < end && j < count; j++) {
        a += first[j];
        b += second[j];
    }
    double *sums = pel_tally_at(tally, image, from + i);
    pel_atomic_add(sums, (float)a);
    pel_atomic_add(sums + 1, (float)b);
}

typedef struct pel_affine {
    float scale[PEL_OCTET], shift[PEL_OCTET], mean[PEL_OCTET], precision[PEL_OCTET];
} pel_affine;

PEL_BODY void pel_read_floats(float *out, const float *array, int from, int count, float absent)
{
    PEL_EACH (i, count)
        out[i] = array ? array[from + i] : absent;
}

/* ((x - mean) precision gamma + beta) scale + shift as one scale and one shift, for `count` channels from
 * `from`. Runs of `run` channels are known to share a group. */
PEL_BODY pel_affine pel_affine_of(const pel_gpu_source *s, int image, int from, int count, int run)
{
    float gamma[PEL_OCTET], beta[PEL_OCTET], scale[PEL_OCTET], shift[PEL_OCTET];
    pel_read_floats(gamma, s->gamma, from, count, 1);
    pel_read_floats(beta, s->beta, from, count, 0);
    pel_read_floats(scale, s->scale, from, count, 1);
    pel_read_floats(shift, s->shift, from, count, 0);
    pel_affine a;
    PEL_EACH (i, count) {
        a.mean[i] = 0;
        a.precision[i] = 1;
    }
    if (s->norm.sums)
        PEL_EACH (r, count / run) {
            const double *sums = pel_tally_at(&s->norm, image, from + r * run), mean = s->weight * sums[0];
            const float variance = (float)(s->weight * sums[1] - mean * mean);
            const float precision = pel_inverse_root((variance < 0 ? 0 : variance) + s->eps);
            PEL_EACH (i, run) {
                a.mean[r * run + i] = (float)mean;
                a.precision[r * run + i] = precision;
            }
        }
    PEL_EACH (i, count) {
        const bool spare = from + i >= s->channels;
        const float gain = a.precision[i] * gamma[i];
        a.scale[i] = spare ? 0 : gain * scale[i];
        a.shift[i] = spare ? 0 : (beta[i] - a.mean[i] * gain) * scale[i] + shift[i];
    }
    return a;
}

/* NaN stays NaN, so that an overflow reaches the output. */
PEL_BODY float pel_activate(float v, pel_act act, bool half)
{
    return act == PEL_SILU ? v * pel_sigmoid(v, half) : act == PEL_RELU && v < 0 ? 0 : v;
}

PEL_BODY float pel_activation_slope(float v, pel_act act, bool half)
{
    if (act != PEL_SILU)
        return act == PEL_LINEAR || v > 0;
    const float sigmoid = pel_sigmoid(v, half);
    return sigmoid * (1 + v * (1 - sigmoid));
}

/* The index of a pixel in a tensor that is h x w once repeated. */
PEL_BODY int pel_pixel_index(int image, int y, int x, int h, int w, int up)
{
    return (image * (h >> up) + (y >> up)) * (w >> up) + (x >> up);
}

/* Which of a source's two tensors holds channel c. */
PEL_BODY int pel_part_of(const pel_gpu_source *s, int c)
{
    return s->x[1] && c >= s->seam;
}

/* Where channel c of a pixel lies in that tensor. */
PEL_BODY int pel_element_index(const pel_gpu_source *s, int pixel, int c)
{
    return pel_part_of(s, c) ? pixel * s->width[1] + c - s->seam : pixel * s->width[0] + c;
}

PEL_BODY void pel_load_source(float *v, const pel_gpu_source *s, int image, int y, int x, int c, bool half)
{
    const int pixel = pel_pixel_index(image, y, x, s->h, s->w, s->up);
    pel_load_octet(v, s->x[pel_part_of(s, c)], pel_element_index(s, pixel, c), half);
}

PEL_BODY void pel_read_octet(float *v, const pel_gpu_source *s, const pel_affine *a, int image, int y, int x,
                             int c, bool half)
{
    pel_load_source(v, s, image, y, x, c, half);
    PEL_EACH (i, PEL_OCTET)
        v[i] = pel_activate(a->scale[i] * v[i] + a->shift[i], s->act, half);
}

PEL_BODY float pel_read_element(const pel_gpu_source *s, int image, int y, int x, int c, bool half)
{
    const pel_affine a = pel_affine_of(s, image, c, 1, 1);
    const int pixel = pel_pixel_index(image, y, x, s->h, s->w, s->up);
    const float v = pel_load(s->x[pel_part_of(s, c)], pel_element_index(s, pixel, c), half);
    return pel_activate(a.scale[0] * v + a.shift[0], s->act, half);
}

/* bias + shift for channel c, and 0 for a spare one. */
PEL_BODY float pel_offset_of(const pel_gpu_sink *sink, const float *bias, int c)
{
    return c < sink->channels ? (bias ? bias[c] : 0) + (sink->shift ? sink->shift[c] : 0) : 0;
}

/* v holds op + bias + shift, and is left holding what was written. */
PEL_BODY void pel_write_octet(const pel_gpu_sink *sink, float *v, int image, int y, int x, int c, bool half)
{
    float residual[PEL_OCTET] = {0};
    if (sink->residual) {
        const int pixel = pel_pixel_index(image, y, x, sink->h, sink->w, sink->residual_up);
        pel_load_octet(residual, sink->residual, pixel * sink->width + c, half);
    }
    PEL_EACH (i, PEL_OCTET)
        v[i] = sink->gain * v[i] + sink->residual_gain * residual[i];
    if (sink->y)
        pel_store_octet(sink->y, pel_pixel_index(image, y, x, sink->h, sink->w, 0) * sink->width + c, v,
                        half);
}

#endif
