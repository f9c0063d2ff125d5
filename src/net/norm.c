/* norm.c: GroupNorm and its gradient. The norm never touches an image itself: the step that writes a tensor
 * leaves the moments of its channels, and the step that reads it turns them into a scale and a shift. */
#include <math.h>
#include <string.h>

#include "net/executor.h"

enum { PART_PIXELS = 128, MOMENT_CHANNELS = 32 };

size_t pel_norm_parts(const pel_tensor *t)
{
    return pel_ceil_div(pel_tensor_pixels(t), PART_PIXELS);
}

static size_t pixels_in_part(const pel_tensor *t, size_t part)
{
    return pel_min(PART_PIXELS, pel_tensor_pixels(t) - part * PART_PIXELS);
}

static pel_moments *moments_of(const pel_executor *e, pel_tensor_id id)
{
    const pel_tensor *t = pel_shape_of(e, id);
    return (pel_moments *)(pel_data_of(e, id) + pel_tensor_pixels(t) * t->width);
}

typedef struct moments_work {
    const pel_executor *e;
    pel_tensor_id tensor;
    size_t parts;
} moments_work;

static void sum_part(void *context, size_t part, size_t worker)
{
    (void)worker;
    const moments_work *work = context;
    const pel_executor *e = work->e;
    const pel_tensor *t = pel_shape_of(e, work->tensor);
    e->kernels->sum_pixels(e->sums + part * PEL_SUMS * t->width,
                           pel_data_of(e, work->tensor) + part * PART_PIXELS * t->width, t->width,
                           pixels_in_part(t, part));
}

/* With d = x - pivot over n pixels,
 *     sum x = n pivot + sum d,    sum x^2 = pivot (sum x + sum d) + sum d^2. */
static void add_parts(void *context, size_t index, size_t worker)
{
    (void)worker;
    const moments_work *work = context;
    const pel_tensor *t = pel_shape_of(work->e, work->tensor);
    const size_t width = t->width, from = index * MOMENT_CHANNELS,
                 count = pel_min(MOMENT_CHANNELS, width - from);
    double first[MOMENT_CHANNELS] = {0}, second[MOMENT_CHANNELS] = {0};
    for (size_t part = 0; part < work->parts; part++) {
        const float *sums = work->e->sums + part * PEL_SUMS * width + from;
        const double n = sums[PEL_SUM_COUNT * width];
        for (size_t c = 0; c < count; c++) {
            const double pivot = sums[PEL_SUM_PIVOT * width + c], d = sums[PEL_SUM_FIRST * width + c];
            const double x = n * pivot + d;
            first[c] += x;
            second[c] += pivot * (x + d) + sums[PEL_SUM_SECOND * width + c];
        }
    }
    const double weight = 1 / (double)pel_tensor_pixels(t);
    pel_moments *moments = moments_of(work->e, work->tensor) + from;
    for (size_t c = 0; c < count; c++)
        moments[c] = (pel_moments){weight * first[c], weight * second[c]};
}

void pel_moments_run(const pel_executor *e, pel_tensor_id id, size_t parts_gathered)
{
    const pel_tensor *t = pel_shape_of(e, id);
    moments_work work = {e, id, parts_gathered ? parts_gathered : pel_norm_parts(t)};
    if (!parts_gathered)
        pel_share_out(e->threads, work.parts, sum_part, &work);
    pel_share_out(work.parts > 16 ? e->threads : 1, pel_ceil_div(t->width, MOMENT_CHANNELS), add_parts,
                  &work);
}

/* The moments of channels [from, from + count) of the step's concatenation, taken together. */
static pel_moments group_moments(const pel_executor *e, const pel_step *s, int from, int count)
{
    const int seam = pel_shape_of(e, s->x[0])->channels;
    pel_moments sum = {0};
    for (int c = from; c < from + count; c++) {
        const pel_moments m = c < seam ? moments_of(e, s->x[0])[c] : moments_of(e, s->x[1])[c - seam];
        sum.mean += m.mean;
        sum.square += m.square;
    }
    return (pel_moments){sum.mean / count, sum.square / count};
}

/* ((x - mean) precision gamma + beta) scale + shift, as one scale and one shift. */
void pel_affine_run(const pel_executor *e, const pel_step *s)
{
    const pel_feed *f = s->feed;
    const pel_tensor *t = pel_shape_of(e, s->affine);
    const size_t width = t->width;
    float *affine = memset(pel_data_of(e, s->affine), 0, PEL_AFFINE_LINES * width * sizeof(float));
    const float *scales = f->scale.count ? e->conditioning + f->scale.offset : e->ones;
    const float *shifts = f->shift.count ? e->conditioning + f->shift.offset : e->zeros;
    const float *gamma = f->norm.groups ? f->norm.gamma : e->ones,
                *beta = f->norm.groups ? f->norm.beta : e->zeros;

    const int size = f->norm.groups ? t->channels / f->norm.groups : t->channels;
    for (int from = 0; from < t->channels; from += size) {
        double mean = 0, precision = 1;
        if (f->norm.groups) {
            const pel_moments m = group_moments(e, s, from, size);
            const double variance = m.square - m.mean * m.mean;
            mean = m.mean;
            precision = 1 / sqrt((variance < 0 ? 0 : variance) + f->norm.eps);
        }
        for (int c = from; c < from + size; c++) {
            const double gain = precision * gamma[c];
            affine[PEL_AFFINE_SCALE * width + c] = (float)(gain * scales[c]);
            affine[PEL_AFFINE_SHIFT * width + c] = (float)((beta[c] - mean * gain) * scales[c] + shifts[c]);
            affine[PEL_AFFINE_MEAN * width + c] = (float)mean;
            affine[PEL_AFFINE_PRECISION * width + c] = (float)precision;
        }
    }
}

typedef struct backward_work {
    const pel_executor *e;
    const pel_tensor *g;
    pel_backward parts[2];
    int part_count;
} backward_work;

static void backward_sums(void *context, size_t index, size_t worker)
{
    (void)worker;
    const backward_work *work = context;
    float *sums = work->e->sums + index * 2 * work->g->width;
    for (int i = 0; i < work->part_count; sums += work->parts[i++].width)
        work->e->kernels->backward_sums(sums, &work->parts[i], index * PART_PIXELS,
                                        pixels_in_part(work->g, index));
}

static void backward_pixels(void *context, size_t index, size_t worker)
{
    (void)worker;
    const backward_work *work = context;
    for (int i = 0; i < work->part_count; i++)
        work->e->kernels->backward(&work->parts[i], index * PART_PIXELS, pixels_in_part(work->g, index));
}

/* With means over a group, dx = t - mean(t) - (x - mean) precision^2 mean(t (x - mean)). */
static void find_corrections(float *offset, float *slope, const backward_work *work, const pel_step *s)
{
    const size_t width = work->g->width, size = work->g->channels / s->feed->norm.groups;
    double *totals = memset(slope + width, 0, 2 * width * sizeof *totals);
    for (size_t part = 0; part < pel_norm_parts(work->g); part++)
        for (size_t c = 0; c < 2 * width; c++)
            totals[c] += work->e->sums[part * 2 * width + c];

    const float *precision = pel_data_of(work->e, s->affine) + PEL_AFFINE_PRECISION * width;
    const double count = (double)size * (double)pel_tensor_pixels(work->g);
    for (size_t from = 0; from < (size_t)work->g->channels; from += size) {
        double plain = 0, weighted = 0;
        for (size_t c = from; c < from + size; c++) {
            plain += totals[c];
            weighted += totals[width + c];
        }
        for (size_t c = from; c < from + size; c++) {
            offset[c] = (float)(-plain / count);
            slope[c] = (float)(-weighted / count * precision[c] * precision[c]);
        }
    }
}

void pel_backward_run(const pel_executor *e, const pel_step *s)
{
    backward_work work = {e, pel_shape_of(e, s->g), .part_count = s->x[1] ? 2 : 1};
    const size_t width = work.g->width;
    const float *affine = pel_data_of(e, s->affine);
    float *offset = memset(e->shared, 0, 2 * width * sizeof(float)), *slope = offset + width;
    for (int i = 0, from = 0; i < work.part_count; from += work.parts[i++].width)
        work.parts[i] = (pel_backward){
            .dx = pel_data_of(e, s->y[i]),
            .x = pel_data_of(e, s->x[i]),
            .previous = pel_data_of(e, s->residual[i]),
            .width = pel_shape_of(e, s->x[i])->width,
            .g = pel_data_of(e, s->g) + from,
            .g_width = (int)width,
            .scale = affine ? affine + PEL_AFFINE_SCALE * width + from : e->ones,
            .shift = affine ? affine + PEL_AFFINE_SHIFT * width + from : e->zeros,
            .mean = affine ? affine + PEL_AFFINE_MEAN * width + from : e->zeros,
            .offset = offset + from,
            .slope = slope + from,
            .act = s->act,
        };
    if (s->feed && s->feed->norm.groups) {
        pel_share_out(e->threads, pel_norm_parts(work.g), backward_sums, &work);
        find_corrections(offset, slope, &work, s);
    }
    pel_share_out(e->threads, pel_norm_parts(work.g), backward_pixels, &work);
}
