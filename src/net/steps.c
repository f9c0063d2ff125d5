/* steps.c: runs one step of any kind, and holds the kinds that only move data. */
#include <string.h>

#include "net/executor.h"

pel_needs pel_step_needs(const pel_program *p, const pel_step *s, const pel_kernels *k)
{
    const pel_tensor *y = &p->tensors[s->y[0]];
    const size_t source_width = pel_source_shape(p, s).width;
    pel_needs needs = {0};
    if (s->kind == PEL_STEP_CONV)
        needs = pel_conv_needs(p, s, k);
    else if (s->kind == PEL_STEP_ATTENTION)
        needs = pel_attention_needs(p, s);
    else if (s->kind == PEL_STEP_MAP)
        needs.worker = 8 * source_width;
    else if (s->kind == PEL_STEP_BACKWARD) /* Two corrections in float and two totals in double. */
        needs = (pel_needs){.shared = 6 * source_width, .sums = pel_norm_parts(y) * 2 * source_width};
    if (y->moments && !needs.sums)
        needs.sums = pel_norm_parts(y) * PEL_SUMS * y->width;
    return needs;
}

/* Where, in the caller's batch of planar images, channel c of line y of a tensor starts. */
static size_t planar_offset(const pel_step_work *job, const pel_tensor *t, size_t c, size_t y)
{
    const size_t start = job->e->image * t->channels * pel_tensor_pixels(t), h = t->h, w = t->w;
    if (job->step->shuffled)
        return start + ((c / 4 * h + y) * 2 + c / 2 % 2) * 2 * w + c % 2;
    return start + (c * h + y) * w;
}

static void import_line(void *context, size_t y, size_t worker)
{
    (void)worker;
    const pel_step_work *job = context;
    const pel_tensor *t = pel_shape_of(job->e, job->step->y[0]);
    const size_t w = t->w, width = t->width, step = job->step->shuffled ? 2 : 1;
    float *line = memset(job->sink.y + y * w * width, 0, w * width * sizeof *line);
    for (size_t c = 0; c < (size_t)t->channels; c++) {
        const float *in = job->e->input + planar_offset(job, t, c, y);
        for (size_t x = 0; x < w; x++)
            line[x * width + c] = in[x * step];
    }
}

static void export_line(void *context, size_t y, size_t worker)
{
    (void)worker;
    const pel_step_work *job = context;
    const pel_tensor *t = pel_shape_of(job->e, job->step->x[0]);
    const size_t w = t->w, width = t->width, step = job->step->shuffled ? 2 : 1;
    const float *line = job->source.x[0] + y * w * width;
    for (size_t c = 0; c < (size_t)t->channels; c++) {
        float *out = job->e->outputs[job->step->index] + planar_offset(job, t, c, y);
        for (size_t x = 0; x < w; x++)
            out[x * step] = line[x * width + c];
    }
}

static void splice_line(void *context, size_t y, size_t worker)
{
    (void)worker;
    const pel_step_work *job = context;
    const pel_source *s = &job->source;
    const int seam = pel_shape_of(job->e, job->step->x[0])->channels;
    const int channels = pel_shape_of(job->e, job->step->y[0])->channels;
    for (size_t pixel = y * s->w; pixel < (y + 1) * s->w; pixel++) {
        float *out = memset(job->sink.y + pixel * job->sink.width, 0, job->sink.width * sizeof *out);
        for (int i = 0, c = job->step->index; i < channels; i++, c++)
            out[i] = c < seam ? s->x[0][pixel * s->width[0] + c] : s->x[1][pixel * s->width[1] + (c - seam)];
    }
}

static void map_line(void *context, size_t y, size_t worker)
{
    const pel_step_work *job = context;
    job->e->kernels->map(&job->sink, &job->source, job->step->mapping, job->step->window, (int)y,
                         pel_worker_scratch(job->e, worker));
}

static pel_source source_of(const pel_executor *e, const pel_step *s)
{
    const pel_tensor shape = pel_source_shape(e->program, s);
    const float *affine = pel_data_of(e, s->affine);
    return (pel_source){
        .x = {pel_data_of(e, s->x[0]), pel_data_of(e, s->x[1])},
        .width = {pel_shape_of(e, s->x[0])->width, pel_shape_of(e, s->x[1])->width},
        .h = shape.h,
        .w = shape.w,
        .up = s->up,
        .scale = affine ? affine + PEL_AFFINE_SCALE * shape.width : e->ones,
        .shift = affine ? affine + PEL_AFFINE_SHIFT * shape.width : e->zeros,
        .act = s->act,
    };
}

/* gain (bias + shift) */
static const float *bias_of(const pel_executor *e, const pel_step *s, const pel_tensor *y)
{
    if (!s->tail || (!s->tail->bias && !s->tail->shift.count))
        return e->zeros;
    const float *bias = s->tail->bias ? s->tail->bias : e->zeros;
    const float *shift = s->tail->shift.count ? e->conditioning + s->tail->shift.offset : e->zeros;
    memset(e->bias, 0, y->width * sizeof *e->bias);
    for (int c = 0; c < y->channels; c++)
        e->bias[c] = s->gain * (bias[c] + shift[c]);
    return e->bias;
}

static pel_sink sink_of(const pel_executor *e, const pel_step *s)
{
    const pel_tensor *y = pel_shape_of(e, s->y[0]);
    return (pel_sink){
        .y = pel_data_of(e, s->y[0]),
        .h = y->h,
        .w = y->w,
        .width = y->width,
        .bias = bias_of(e, s, y),
        .residual = pel_data_of(e, s->residual[0]),
        .residual_up = s->residual_up,
        .gain = s->gain,
        .residual_gain = s->residual_gain,
        .scatter = s->shuffled,
    };
}

void pel_step_run(const pel_executor *e, const pel_step *s)
{
    if (s->affine && s->kind != PEL_STEP_BACKWARD)
        pel_affine_run(e, s);
    pel_step_work job = {e, s, source_of(e, s), sink_of(e, s)};
    size_t parts_gathered = 0;
    switch (s->kind) {
    case PEL_STEP_IMPORT:
        pel_share_out(e->threads, job.sink.h, import_line, &job);
        break;
    case PEL_STEP_EXPORT:
        pel_share_out(e->threads, job.source.h, export_line, &job);
        break;
    case PEL_STEP_SPLICE:
        pel_share_out(e->threads, job.sink.h, splice_line, &job);
        break;
    case PEL_STEP_MAP:
        pel_share_out(e->threads, job.sink.h, map_line, &job);
        break;
    case PEL_STEP_CONV:
        parts_gathered = pel_conv_run(&job);
        break;
    case PEL_STEP_ATTENTION:
        pel_attention_run(e, s);
        break;
    case PEL_STEP_BACKWARD:
        pel_backward_run(e, s);
        break;
    }
    if (pel_shape_of(e, s->y[0])->moments)
        pel_moments_run(e, s->y[0], parts_gathered);
}
