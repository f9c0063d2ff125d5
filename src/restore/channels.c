#include "restore/channels.h"

#include "base/image.h"
#include "estimate/colours.h"
#include "estimate/reference.h"
#include "job/optics.h"
#include "operators/convolution.h"
#include "restore/memory_need.h"
#include "restore/volume/volume.h"

#include <stdio.h>

typedef struct splitting {
    pel_job job; /* Of the whole image. Its result gathers the channels'. */
    size_t count;
    float constants[PEL_MAX_CHANNELS]; /* The one value that a channel has, or NaN if it has several. */
    size_t varying, done;              /* How many have several, and how many of those are restored. */
    size_t calls;                      /* Of the prior, for those. */
    pel_image kernels[PEL_MAX_CHANNELS];
} splitting;

/* ---- Whether to split. ---- */

static float only_value(const pel_job *job, size_t channel)
{
    const pel_image *y = job->input;
    const pel_rect part = pel_job_frame(job);
    float value = NAN;
    for (size_t row = 0; row < part.height; row++)
        for (size_t x = 0; x < part.width; x++) {
            if (job->plan.known.data && job->plan.known.data[row * part.width + x] == 0)
                continue;
            const float next = y->data[((part.y + row) * y->width + part.x + x) * y->channels + channel];
            if (next != value && !isnan(value))
                return NAN;
            value = next;
        }
    return value;
}

/* Settles the whole image's range on the way. */
static bool is_separate(splitting *s, const pel_prior *prior)
{
    pel_job *job = &s->job;
    pel_job_reserve(job, prior);
    if (job->input->slices > 1 && pel_run_ok(&job->run)) { /* A microscope's channels are dyes. */
        if (isnan(job->problem->black))
            pel_job_take_range(job, job->input);
        while (s->varying < s->count)
            s->constants[s->varying++] = NAN;
        return true;
    }
    pel_take_reference_range(job);
    const pel_vec y = pel_job_import_measurement(job);
    if (!pel_run_ok(&job->run) || !pel_channels_are_separate(job->options, y, job->plan.known))
        return false;
    for (size_t c = 0; c < s->count; c++) {
        s->constants[c] = only_value(job, c);
        s->varying += isnan(s->constants[c]) != 0;
    }
    return s->varying > 0;
}

/* ---- One channel's job. ---- */

static void copy_channel(pel_image *out, size_t to, const pel_image *in, size_t from)
{
    for (size_t i = 0; i < pel_image_pixels(out); i++)
        out->data[i * out->channels + to] = in->data[i * in->channels + from];
}

/* In scratch memory, with the opacity if there is one. An image with another number of channels stays whole:
 * one channel serves all, and more are refused later. */
static pel_image channel_of(splitting *s, const pel_image *image, size_t channel)
{
    if (!image->data || image->channels - image->alpha != s->count)
        return *image;
    pel_image one = *image;
    one.channels = 1 + image->alpha;
    one.data = pel_run_alloc(&s->job.run, pel_image_pixels(image), one.channels * sizeof(float));
    for (size_t c = 0; c < one.channels && one.data; c++)
        copy_channel(&one, c, image, c == 0 ? channel : s->count);
    return one;
}

/* One channel's estimate is no preview of the image. */
static int report(void *context, const pel_progress *own)
{
    const splitting *s = context;
    const size_t total = own->total_calls ? s->calls + own->total_calls * (s->varying - s->done) : 0;
    return s->job.options->progress(s->job.options->progress_context,
                                    &(pel_progress){s->calls + own->calls, total, NULL});
}

static pel_options options_for(splitting *s, size_t channel)
{
    pel_options options = *s->job.options;
    pel_problem *p = &options.problem;
    p->blur.kernel = channel_of(s, &p->blur.kernel, channel);
    if (pel_count_wavelengths(&p->blur.optics) == s->count)
        p->blur.optics = pel_optics_of_channel(&p->blur.optics, channel);
    p->variance = channel_of(s, &p->variance, channel);
    p->reference = channel_of(s, &p->reference, channel);
    if (!isnan(p->noise)) { /* It is a fraction of the whole image's range. */
        p->black = s->job.problem->black;
        p->white = s->job.problem->white;
    }
    options.sampling.seed += channel; /* Shared random numbers would look like colocalisation. */
    options.progress = options.progress ? report : NULL;
    options.progress_context = s;
    return options;
}

/* ---- Merging. ---- */

/* The first channel to arrive brings the size and the opacity. The constant ones get their value times
 * `constant_share`. */
static void merge_image(splitting *s, pel_image *all, const pel_image *one, size_t channel,
                        float constant_share)
{
    if (!one->data || !pel_run_ok(&s->job.run))
        return;
    if (!all->data) {
        *all = *one;
        all->channels = s->count + one->alpha;
        if (pel_image_allocate(all, &s->job.run.error))
            return;
        for (size_t i = 0; i < pel_image_pixels(all); i++)
            for (size_t c = 0; c < s->count; c++)
                all->data[i * all->channels + c] = constant_share * s->constants[c];
        if (one->alpha)
            copy_channel(all, s->count, one, 1);
    }
    copy_channel(all, channel, one, 0);
}

static void merge_images(splitting *s, const pel_result *one, size_t channel)
{
    pel_result *all = s->job.result;
    merge_image(s, &all->image, &one->image, channel, 1);
    merge_image(s, &all->lower, &one->lower, channel, 1);
    merge_image(s, &all->upper, &one->upper, channel, 1);
    merge_image(s, &all->residual, &one->residual, channel, 0);
    if (one->sample_count && !all->samples) {
        all->samples = pel_alloc_zeroed(one->sample_count, sizeof *all->samples);
        all->sample_count = all->samples ? one->sample_count : 0;
        if (!all->samples)
            pel_run_fail(&s->job.run, PEL_ERR_MEMORY, "out of memory for the samples");
    }
    for (size_t i = 0; i < all->sample_count; i++)
        merge_image(s, &all->samples[i], &one->samples[i], channel, 1);
}

static void merge_notes(splitting *s, const char *notes, size_t channel)
{
    for (const char *line = notes; *line;) {
        const size_t length = strcspn(line, "\n");
        pel_note(&s->job, "channel %zu: %.*s", channel + 1, (int)length, line);
        line += length + (line[length] != '\0');
    }
}

/* The first channel speaks for all, unless a later one is the first to find fault. The range spans them all.
 */
static void merge_findings(splitting *s, const pel_result *one, size_t channel)
{
    pel_result *all = s->job.result;
    const pel_problem whole = all->problem;
    if (s->done == 0 || (all->verdict == PEL_VERDICT_OK && one->verdict != PEL_VERDICT_OK)) {
        all->problem = one->problem;
        all->verdict = one->verdict;
        snprintf(all->advice, sizeof all->advice, "%s", one->advice);
        if (one->verdict != PEL_VERDICT_OK)
            snprintf(all->advice, sizeof all->advice, "Channel %zu: %.480s", channel + 1, one->advice);
    }
    all->problem.blur.kernel = whole.blur.kernel;
    all->problem.blur.optics = whole.blur.optics;
    all->problem.variance = whole.variance;
    all->problem.reference = whole.reference;
    all->problem.channels = PEL_CHANNELS_SEPARATE;
    all->problem.black = fmin(whole.black, one->problem.black);
    all->problem.white = fmax(whole.white, one->problem.white);
    merge_notes(s, one->notes, channel);
}

static bool same_image(const pel_image *a, const pel_image *b)
{
    return a->height == b->height && a->width == b->width && a->slices == b->slices &&
           memcmp(a->data, b->data, pel_image_pixels(a) * sizeof(float)) == 0;
}

/* One kernel if all are alike, and otherwise a plane for each, about a common centre. A constant channel
 * gets the first that there is. */
static void merge_kernels(splitting *s)
{
    const pel_image *first = NULL;
    pel_shape shape = {1, 1};
    for (const pel_image *k = s->kernels; k < s->kernels + s->count; k++) {
        first = first || !k->data ? first : k;
        shape =
            (pel_shape){1, k->data && !same_image(first, k) ? s->count : shape.c, pel_max(shape.h, k->height),
                        pel_max(shape.w, k->width), pel_max(shape.slices, k->slices)};
    }
    if (!first)
        return;
    const pel_vec all = pel_vec_host(&s->job.run, shape);
    for (size_t c = 0; c < shape.c; c++) {
        const pel_image *k = s->kernels[c].data ? &s->kernels[c] : first;
        const pel_corner own = pel_kernel_centre(pel_image_shape(k)), common = pel_kernel_centre(shape);
        pel_vec_box(pel_vec_channel(all, c), pel_vec_wrap(&s->job.run, k->data, pel_image_shape(k)),
                    (pel_corner){own.front - common.front, own.top - common.top, own.left - common.left},
                    PEL_EDGE_ZERO);
    }
    pel_job_export_floats(&s->job, &s->job.result->kernel, all);
}

static void restore_channel(splitting *s, pel_restore_fn *restore, const pel_prior *prior, size_t channel)
{
    pel_run *run = &s->job.run;
    pel_run_release(run, NULL);
    pel_run_trim(run);
    const pel_image y = channel_of(s, s->job.input, channel);
    const pel_options options = options_for(s, channel);
    pel_result one = {0};
    if (!pel_run_ok(run) || restore(&one, &y, prior, &options, &run->error))
        return;
    merge_images(s, &one, channel);
    merge_findings(s, &one, channel);
    if (!s->job.result->blur_map.data) { /* The first channel with a map speaks for all. */
        s->job.result->blur_map = one.blur_map;
        one.blur_map = (pel_image){0};
    }
    s->kernels[channel] = one.kernel;
    one.kernel = (pel_image){0};
    s->calls += one.calls;
    s->done++;
    pel_result_free(&one);
}

static void restore_each(splitting *s, pel_restore_fn *restore, const pel_prior *prior)
{
    s->job.result->notes[0] = '\0'; /* Each channel has its own. */
    pel_note(&s->job, "channels: restored as %zu separate pictures", s->count);
    for (size_t c = 0; c < s->count && pel_run_ok(&s->job.run); c++) {
        if (isnan(s->constants[c]))
            restore_channel(s, restore, prior, c);
        else
            pel_note(&s->job, "channel %zu: has one value, and stays as it is", c + 1);
    }
    merge_kernels(s);
    for (size_t c = 0; c < s->count; c++)
        pel_image_free(&s->kernels[c]);
    s->job.result->calls = s->calls;
}

pel_status pel_restore_channels(pel_restore_fn *restore, pel_result *result, const pel_image *y,
                                const pel_prior *prior, const pel_options *options, pel_error *err)
{
    restore = y->slices > 1 ? pel_restore_volume : restore;
    if (y->slices > 1 ? y->channels < 2 : !pel_channels_may_be_separate(options, y->channels - y->alpha))
        return restore(result, y, prior, options, err);
    splitting s = {.count = y->channels - y->alpha};
    pel_job_begin(&s.job, result, y, options);
    const bool separate = is_separate(&s, prior);
    if (separate)
        restore_each(&s, restore, prior);
    const pel_status status = pel_job_end(&s.job, err);
    return separate || status != PEL_OK ? status : restore(result, y, prior, options, err);
}
