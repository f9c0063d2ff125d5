#include "restore/job.h"

#include "base/memory.h"
#include "metrics/view.h"

#include <stdarg.h>
#include <stdio.h>

double pel_depth_top(pel_depth depth)
{
    return depth == PEL_DEPTH_8 ? 255 : depth == PEL_DEPTH_16 ? 65535 : 1;
}

void pel_note(pel_job *job, const char *format, ...)
{
    char line[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    const size_t used = strlen(job->result->notes);
    snprintf(job->result->notes + used, sizeof job->result->notes - used, "%s\n", line);
}

static void check_input(pel_run *run, const pel_image *input)
{
    if (!input->data || !input->height || !input->width || input->channels <= input->alpha)
        pel_run_fail(run, PEL_ERR_SHAPE, "the image is empty");
    if (input->channels > PEL_MAX_CHANNELS)
        pel_run_fail(run, PEL_ERR_LIMIT, "%zu channels are past the limit of %d", input->channels,
                     PEL_MAX_CHANNELS);
}

/* `value` lies from `least` to `most`, or was left open. */
static void check_number(pel_run *run, const char *name, double value, double least, double most)
{
    if (value < least || value > most)
        pel_run_fail(run, PEL_ERR_ARGUMENT, "%s must be from %g to %g, not %g", name, least, most, value);
}

static void check_options(pel_run *run, const pel_options *options, const pel_image *input)
{
    const pel_problem *p = &options->problem;
    const pel_sampling *s = &options->sampling;
    const double finite = 3e38;
    check_number(run, "scale", (double)p->scale, 1, PEL_MAX_SCALE);
    check_number(run, "noise", p->noise, 0, p->custom.height ? finite : 1);
    check_number(run, "gain", p->photons.gain, 1 / finite, finite);
    check_number(run, "offset", p->photons.offset, -finite, finite);
    check_number(run, "read noise", p->photons.read_noise, 0, finite);
    check_number(run, "calls", (double)s->calls, 0, PEL_MAX_CALLS);
    check_number(run, "zeta", s->zeta, 0, finite);
    check_number(run, "tau_c", s->tau_c, 0, INFINITY);
    check_number(run, "eta", s->eta, 0, finite);
    check_number(run, "samples", (double)options->extras.samples, 0, PEL_MAX_SAMPLES);
    if (!(isnan(p->black) && isnan(p->white)) && !(p->black < p->white && p->white - p->black < finite))
        pel_run_fail(run, PEL_ERR_ARGUMENT, "the range needs two finite numbers, the smaller one first");
    if (p->crop.width && !pel_rect_fits(p->crop, input))
        pel_run_fail(run, PEL_ERR_SHAPE, "the crop %zu,%zu,%zu,%zu does not fit a %zux%zu image", p->crop.x,
                     p->crop.y, p->crop.width, p->crop.height, input->width, input->height);
    if (p->custom.height && (p->blur.kind != PEL_BLUR_NONE || p->scale > 1 || p->mask.data || p->crop.width))
        pel_run_fail(run, PEL_ERR_ARGUMENT,
                     "an operator of your own takes the place of blur, scale, mask and crop");
}

void pel_job_take_range(pel_job *job, const pel_image *values)
{
    pel_problem *p = job->problem;
    pel_image_range(&p->black, &p->white, values);
    if (p->black != 0 || p->white != pel_depth_top(job->input->depth))
        pel_note(job, "took %.6g as black and %.6g as full scale", p->black, p->white);
}

static void settle_range(pel_job *job, const pel_image *values)
{
    pel_problem *p = job->problem;
    if (!isnan(p->black) || !pel_run_ok(&job->run))
        return;
    p->black = 0;
    p->white = pel_depth_top(job->input->depth);
    if (!p->custom.height) /* What such an operator measures must be turned into a scene first. */
        pel_job_take_range(job, values);
}

void pel_job_begin(pel_job *job, pel_result *result, const pel_image *input, const pel_options *options)
{
    *result = (pel_result){.problem = options->problem};
    *job = (pel_job){pel_run_begin(options->threads), options, input, result, &result->problem,
                     .started = pel_seconds()};
    job->run.seed = options->sampling.seed;
    check_input(&job->run, input);
    check_options(&job->run, options, input);
}

pel_status pel_job_end(pel_job *job, pel_error *err)
{
    const pel_status status = pel_run_end(&job->run, err);
    job->result->seconds = pel_seconds() - job->started;
    if (status != PEL_OK)
        pel_result_free(job->result);
    return status;
}

void pel_result_free(pel_result *result)
{
    pel_image *images[] = {&result->image, &result->lower, &result->upper, &result->residual,
                           &result->kernel};
    for (size_t i = 0; i < PEL_COUNT(images); i++)
        pel_image_free(images[i]);
    for (size_t i = 0; i < result->sample_count; i++)
        pel_image_free(&result->samples[i]);
    pel_free(result->samples);
    *result = (pel_result){0};
}

/* The part of the input that the job is about, in the input's units. */
static pel_vec read_planes(pel_job *job, size_t first_channel, size_t count)
{
    const pel_image *input = job->input;
    const pel_rect part = pel_job_frame(job);
    const pel_vec out = pel_vec_host(&job->run, (pel_shape){1, count, part.height, part.width});
    const float *rows = input->data + part.y * input->width * input->channels + first_channel;
    if (part.width == input->width) {
        pel_vec_from_pixels(out, rows, input->channels);
        return out;
    }
    const pel_mark mark = pel_run_mark(&job->run);
    const pel_vec band = pel_vec_resized(out, part.height, input->width);
    pel_vec_from_pixels(band, rows, input->channels);
    pel_vec_window(out, band, 0, (ptrdiff_t)part.x, PEL_EDGE_ZERO);
    pel_run_release(&job->run, mark);
    return out;
}

pel_rect pel_job_frame(const pel_job *job)
{
    return job->problem->crop.width ? job->problem->crop
                                    : (pel_rect){0, 0, job->input->width, job->input->height};
}

/* What a mask hides must not sway the range, so that is found from a copy in which it is NaN. */
static void settle_range_of_known(pel_job *job)
{
    if (!job->known.data || !isnan(job->problem->black)) {
        settle_range(job, job->input);
        return;
    }
    const pel_mark mark = pel_run_mark(&job->run);
    const pel_vec copy = pel_vec_like(job->image);
    pel_vec_fill(copy, NAN);
    PEL_MAP(copy, SELECT, .a = job->known, .p = 0, .b = job->image, .c = copy);
    settle_range(job, &(pel_image){copy.data, copy.shape.c * copy.shape.h, copy.shape.w, 1,
                                   .depth = job->input->depth});
    pel_run_release(&job->run, mark);
}

void pel_job_import(pel_job *job)
{
    if (!pel_run_ok(&job->run))
        return;
    const size_t colours = job->input->channels - job->input->alpha;
    job->image = read_planes(job, 0, colours);
    if (job->input->alpha)
        job->alpha = read_planes(job, colours, 1);

    settle_range_of_known(job);
    const double black = job->problem->black, span = job->problem->white - black;
    PEL_MAP(job->image, RESCALE, .a = job->image, .p = black + span / 2, .q = 2 / span);
    if (job->known.data)
        PEL_MAP(job->image, SELECT, .a = job->known, .p = 0, .b = job->image, .c = job->known);
    if (!isfinite(pel_vec_norm(job->image)))
        pel_run_fail(&job->run, PEL_ERR_ARGUMENT,
                     "the image has values that are NaN or infinite; cover them with a mask");
}

static bool allocate(pel_job *job, pel_image *out, pel_image like)
{
    *out = like;
    return pel_run_ok(&job->run) && pel_image_allocate(out, &job->run.error) == PEL_OK;
}

void pel_job_export_floats(pel_job *job, pel_image *out, pel_vec values)
{
    const pel_mark mark = pel_run_mark(&job->run);
    if (allocate(job, out,
                 (pel_image){NULL, values.shape.h, values.shape.w, values.shape.c, .depth = PEL_DEPTH_FLOAT}))
        pel_vec_to_pixels(out->data, out->channels, pel_vec_on_host(values));
    pel_run_release(&job->run, mark);
}

/* Writes scale * values + offset, rounded as the image's depth asks, from one of its channels on. It takes
 * the part of `values` that starts at (top, left), in bands that stay in the cache. */
static void write_channels(pel_image *out, size_t channel, pel_vec values, size_t top, size_t left,
                           double scale, double offset)
{
    enum { BAND_PIXELS = 1 << 16 };
    const size_t rows = pel_ceil_div(BAND_PIXELS, out->width);
    const pel_mark mark = pel_run_mark(values.run);
    for (size_t y = 0; y < out->height && pel_run_ok(values.run); y += rows) {
        const pel_vec band = pel_vec_resized(values, pel_min(rows, out->height - y), out->width);
        pel_vec_window(band, values, (ptrdiff_t)(top + y), (ptrdiff_t)left, PEL_EDGE_ZERO);
        PEL_MAP(band, AFFINE, .a = band, .p = scale, .q = offset);
        if (!isfinite(pel_vec_norm(band)))
            pel_run_fail(values.run, PEL_ERR_NUMERIC, "the result has values that are NaN or infinite");
        if (out->depth != PEL_DEPTH_FLOAT)
            PEL_MAP(band, ROUND, .a = band, .p = 0, .q = pel_depth_top(out->depth));
        pel_vec_to_pixels(out->data + y * out->width * out->channels + channel, out->channels,
                          pel_vec_on_host(band));
        pel_run_release(values.run, mark);
    }
}

void pel_job_export(pel_job *job, pel_image *out, pel_vec x, pel_rect part, pel_vec alpha)
{
    const pel_problem *p = job->problem;
    const size_t colours = p->custom.height ? x.shape.c : job->input->channels - job->input->alpha;
    const bool opacity = alpha.data != NULL;
    const pel_depth depth = job->options->extras.unrounded ? PEL_DEPTH_FLOAT : job->input->depth;
    if (!allocate(job, out, (pel_image){NULL, part.height, part.width, colours + opacity, depth, opacity}))
        return;
    for (size_t c = 0; c < colours; c += x.shape.c)
        write_channels(out, c, x, part.y, part.x, (p->white - p->black) / 2, (p->white + p->black) / 2);
    if (opacity)
        write_channels(out, colours, alpha, 0, 0, 1, 0);
}

double pel_job_rounding(const pel_job *job)
{
    const double step =
        job->input->depth == PEL_DEPTH_FLOAT ? 0 : 1 / (job->problem->white - job->problem->black);
    return 2 * fmax(step / sqrt(12), PEL_LEAST_NOISE);
}
