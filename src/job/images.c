/* Between the caller's images and a job's vectors. */
#include "base/filter.h"
#include "base/memory.h"
#include "base/range.h"
#include "job/blanks.h"
#include "job/field.h"
#include "job/mask.h"
#include "job/strength.h"
#include "operators/operators.h"

void pel_job_take_range(pel_job *job, const pel_image *values)
{
    pel_problem *p = job->problem;
    /* A stated noise is a fraction of the range as documented. Otherwise a shift of the data shifts the
     * range. */
    const pel_range range = pel_range_of(values, !isnan(p->noise) || job->plan.kind == PEL_LIKELIHOOD_CUSTOM);
    p->black = range.black;
    p->white = range.white;
    job->range_from_values = !range.nominal;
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
    if (job->plan.kind !=
        PEL_LIKELIHOOD_CUSTOM) /* What such an operator measures must be turned into a scene first. */
        pel_job_take_range(job, values);
}

/* The part of the input that the job is about, in the input's units. */
static pel_vec read_planes(pel_job *job, size_t first_channel, size_t count)
{
    const pel_image *input = job->input;
    const pel_rect part = pel_job_frame(job);
    const pel_vec out =
        pel_vec_host(&job->run, (pel_shape){1, count, part.height, part.width, input->slices});
    const pel_rect read =
        input->slices > 1 ? (pel_rect){.height = input->height} : part; /* Rows that adjoin. */
    const float *rows = input->data + read.y * input->width * input->channels + first_channel;
    if (part.width == input->width && part.height == read.height) {
        pel_vec_from_pixels(out, rows, input->channels);
        return out;
    }
    const pel_mark mark = pel_run_mark(&job->run);
    const pel_vec chunk = pel_vec_resized(out, read.height, input->width);
    pel_vec_from_pixels(chunk, rows, input->channels);
    pel_vec_window(out, chunk, (ptrdiff_t)(part.y - read.y), (ptrdiff_t)part.x, PEL_EDGE_ZERO);
    pel_run_release(&job->run, mark);
    return out;
}

/* What a mask hides must not sway the range, so that is found from a copy in which it is NaN. */
static void settle_range_of_known(pel_job *job, pel_vec image)
{
    if (!job->plan.known.data || !isnan(job->problem->black)) {
        settle_range(job, job->input);
        return;
    }
    const pel_mark mark = pel_run_mark(&job->run);
    const pel_vec copy = pel_vec_like(image);
    pel_vec_fill(copy, NAN);
    PEL_MAP(copy, SELECT, .a = job->plan.known, .p = 0, .b = image, .c = copy);
    settle_range(job, &(pel_image){copy.data, copy.shape.c * copy.shape.h, copy.shape.w, 1,
                                   .depth = job->input->depth});
    pel_run_release(&job->run, mark);
}

static void rescale(const pel_job *job, pel_vec image)
{
    const double black = job->problem->black, span = job->problem->white - black;
    PEL_MAP(image, RESCALE, .a = image, .p = black + span / 2, .q = 2 / span);
}

pel_vec pel_job_read_input(pel_job *job)
{
    const pel_vec image = read_planes(job, 0, job->input->channels - job->input->alpha);
    rescale(job, image);
    return image;
}

pel_vec pel_job_import(pel_job *job)
{
    if (!pel_run_ok(&job->run))
        return (pel_vec){0};
    const size_t colours = job->input->channels - job->input->alpha;
    const pel_vec image = read_planes(job, 0, colours);
    if (job->input->alpha)
        job->alpha = read_planes(job, colours, 1);
    pel_job_cover_holes(job);

    settle_range_of_known(job, image);
    rescale(job, image);
    if (job->plan.known.data)
        PEL_MAP(image, SELECT, .a = job->plan.known, .p = 0, .b = image, .c = job->plan.known);
    if (!isfinite(pel_vec_norm(image)))
        pel_run_blame(&job->run, "image", PEL_ERR_ARGUMENT, "the image has values that are NaN or infinite");
    job->plan.unit = (job->problem->white - job->problem->black) / 2;
    return image;
}

pel_vec pel_job_import_measurement(pel_job *job)
{
    pel_job_take_mask(job, job->input->width, job->input->height, pel_job_frame(job));
    if (job->plan.kind != PEL_LIKELIHOOD_CUSTOM)
        pel_job_find_blanks(job);
    return pel_job_import(job);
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
                 (pel_image){NULL, values.shape.h, values.shape.w, values.shape.c, PEL_DEPTH_FLOAT,
                             .slices = values.shape.slices}))
        pel_vec_to_pixels(out->data, out->channels, pel_vec_on_host(values));
    pel_run_release(&job->run, mark);
}

/* Writes scale * values + offset, rounded as the image's depth asks, from one of its channels on. It takes
 * the part of `values` that starts at (top, left), in chunks that stay in the cache. */
static void write_channels(pel_image *out, size_t channel, pel_vec values, size_t top, size_t left,
                           double scale, double offset)
{
    enum { CHUNK_PIXELS = 1 << 16 };
    const size_t rows = out->slices > 1 ? out->height : pel_ceil_div(CHUNK_PIXELS, out->width);
    const pel_mark mark = pel_run_mark(values.run);
    for (size_t y = 0; y < out->height && pel_run_ok(values.run); y += rows) {
        const pel_vec chunk = pel_vec_resized(values, pel_min(rows, out->height - y), out->width);
        pel_vec_window(chunk, values, (ptrdiff_t)(top + y), (ptrdiff_t)left, PEL_EDGE_ZERO);
        PEL_MAP(chunk, AFFINE, .a = chunk, .p = scale, .q = offset);
        if (!isfinite(pel_vec_norm(chunk)))
            pel_run_fail(values.run, PEL_ERR_NUMERIC, "the result has values that are NaN or infinite");
        if (out->depth != PEL_DEPTH_FLOAT)
            PEL_MAP(chunk, ROUND, .a = chunk, .p = 0, .q = pel_depth_top(out->depth));
        pel_vec_to_pixels(out->data + y * out->width * out->channels + channel, out->channels,
                          pel_vec_on_host(chunk));
        pel_run_release(values.run, mark);
    }
}

void pel_job_export(pel_job *job, pel_image *out, pel_vec x, pel_rect part, pel_vec alpha)
{
    const pel_problem *p = job->problem;
    const size_t colours =
        job->plan.kind == PEL_LIKELIHOOD_CUSTOM ? x.shape.c : job->input->channels - job->input->alpha;
    const bool opacity = alpha.data != NULL;
    const pel_depth depth = job->options->extras.unrounded ? PEL_DEPTH_FLOAT : job->input->depth;
    if (!allocate(
            job, out,
            (pel_image){NULL, part.height, part.width, colours + opacity, depth, opacity, x.shape.slices}))
        return;
    for (size_t c = 0; c < colours; c += x.shape.c)
        write_channels(out, c, x, part.y, part.x, (p->white - p->black) / 2, (p->white + p->black) / 2);
    if (opacity)
        write_channels(out, colours, alpha, 0, 0, 1, 0);
}

static void export_scene(pel_job *job, pel_image *out, const pel_likelihood *l, pel_vec x, bool dialled)
{
    const pel_mark mark = pel_run_mark(&job->run);
    bool framed = pel_vec_size(x) == pel_shape_size(l->frame);
    if (l->decode || l->plan.points.data || dialled) {
        x = framed ? pel_vec_clone(x) : pel_likelihood_frame(l, x);
        framed = true;
    }
    if (l->decode)
        l->decode(l, x);
    if (l->plan.points.data)
        pel_vec_combine(x, 1, x, 1, pel_vec_on_device(l->plan.points));
    if (dialled)
        pel_apply_strength(job, x);
    pel_job_export(job, out, x, (pel_rect){framed ? 0 : l->left, framed ? 0 : l->top, l->frame.w, l->frame.h},
                   pel_enlarged(job->alpha, l->plan.scale));
    pel_job_return_blanks(job, out);
    pel_run_release(&job->run, mark);
}

void pel_job_export_scene(pel_job *job, pel_image *out, const pel_likelihood *l, pel_vec x)
{
    export_scene(job, out, l, x, false);
}

static void keep_known_pixels(const pel_job *job, pel_image *out)
{
    const pel_rect part = pel_job_frame(job);
    for (size_t y = 0; y < part.height; y++)
        for (size_t x = 0; x < part.width; x++)
            if (!job->plan.known.data || job->plan.known.data[y * part.width + x] > 0)
                memcpy(out->data + (y * part.width + x) * out->channels,
                       job->input->data + ((part.y + y) * job->input->width + part.x + x) * out->channels,
                       out->channels * sizeof(float));
}

void pel_job_export_estimate(pel_job *job, pel_image *out, const pel_likelihood *l, pel_vec x)
{
    const double strength = job->options->strength;
    export_scene(job, out, l, x, strength < 1 || strength > 1 || pel_job_spares_a_part(job));
    const bool exact = l->plan.sigma == 0 && job->options->sampling.method == PEL_METHOD_IMEX;
    if (pel_run_ok(&job->run) && (exact || (strength == 0 && l->plan.scale == 1)))
        keep_known_pixels(job, out);
}
