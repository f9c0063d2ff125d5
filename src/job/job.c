#include "job/job.h"

#include "base/memory.h"
#include "job/field.h"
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

static bool photons_stated(const pel_problem *p)
{
    return !isnan(p->photons.gain) || !isnan(p->photons.offset) || !isnan(p->photons.read_noise);
}

pel_plan pel_stated_plan(const pel_problem *p)
{
    const pel_operator *own = &p->custom;

    pel_plan plan = {.boundary = p->boundary,
                     .scale = p->scale,
                     .light = p->light,
                     .custom_scene = {1, own->channels, own->height, own->width}};
    plan.kind = own->height         ? PEL_LIKELIHOOD_CUSTOM
                : p->camera         ? PEL_LIKELIHOOD_CLIPPED
                : photons_stated(p) ? PEL_LIKELIHOOD_PHOTON
                                    : pel_kind_for_light(&plan);
    return plan;
}

pel_photons pel_known_photons(const pel_problem *problem)
{
    const pel_photons *p = &problem->photons;
    return (pel_photons){isnan(p->gain) ? 0 : p->gain, isnan(p->offset) ? 0 : p->offset,
                         isnan(p->read_noise) ? 0 : p->read_noise};
}

pel_photons pel_scaled_photons(const pel_problem *problem)
{
    const pel_photons *p = &problem->photons;
    const double half = (problem->white - problem->black) / 2, offset = isnan(p->offset) ? 0 : p->offset;
    return (pel_photons){p->gain / half, (offset - problem->black) / half - 1,
                         isnan(p->read_noise) ? 0 : p->read_noise / half};
}

static void check_input(pel_run *run, const pel_image *input)
{
    if (!input->data || !input->height || !input->width || input->channels <= input->alpha)
        pel_run_blame(run, "image", PEL_ERR_SHAPE, "the image is empty");

    if (input->channels > PEL_MAX_CHANNELS)
        pel_run_blame(run, "image", PEL_ERR_LIMIT, "%zu channels are past the limit of %d", input->channels,
                      PEL_MAX_CHANNELS);
}

/* `value` lies from `least` to `most`, or was left open. */
static void check_number(pel_run *run, const char *name, double value, double least, double most)
{
    if (value < least || value > most)
        pel_run_blame(run, name, PEL_ERR_ARGUMENT, "%s must be from %g to %g, not %g", name, least, most,
                      value);
}

static void check_options(pel_run *run, const pel_options *options, const pel_image *input, bool custom)
{
    const pel_problem *p = &options->problem;
    const pel_sampling *s = &options->sampling;
    const double finite = 3e38;
    check_number(run, "scale", (double)p->scale, 1, PEL_MAX_SCALE);
    check_number(run, "noise", p->noise, 0, custom ? finite : 1);
    check_number(run, "gain", p->photons.gain, 1 / finite, finite);
    check_number(run, "offset", p->photons.offset, -finite, finite);
    check_number(run, "read-noise", p->photons.read_noise, 0, finite);
    check_number(run, "calls", (double)s->calls, 0, PEL_MAX_CALLS);
    check_number(run, "strength", options->strength, 0, 2);
    check_number(run, "zeta", s->zeta, 0, finite);
    check_number(run, "tau-c", s->tau_c, 0, INFINITY);
    check_number(run, "eta", s->eta, 0, finite);
    check_number(run, "samples", (double)options->extras.samples, 0, PEL_MAX_SAMPLES);
    check_number(run, "iterations", (double)s->iterations, 0, PEL_MAX_CALLS);
    if (s->iterations && s->method != PEL_METHOD_RICHARDSON_LUCY)
        pel_run_blame(run, "iterations", PEL_ERR_ARGUMENT, "only the method richardson-lucy has iterations");
    if (p->channels == PEL_CHANNELS_RGB && !custom && input->channels - input->alpha != 3)
        pel_run_blame(run, "channels", PEL_ERR_SHAPE, "rgb takes 3 channels, and the image has %zu",
                      input->channels - input->alpha);
    if (!(isnan(p->black) && isnan(p->white)) && !(p->black < p->white && p->white - p->black < finite))
        pel_run_blame(run, "range", PEL_ERR_ARGUMENT,
                      "the range needs two finite numbers, the smaller one first");
    if (p->blur_grid.columns && p->blur.kernel.slices > 1)
        pel_run_blame(run, "blur-grid", PEL_ERR_UNSUPPORTED, "a mosaic of kernels cannot have slices");
    if (p->mask.slices > 1)
        pel_run_blame(run, "mask", PEL_ERR_UNSUPPORTED, "a mask cannot be a volume");
    check_number(run, "voxel", fmin(p->voxel.xy, p->voxel.z), 0, finite);
    if (p->crop.width && !pel_rect_fits(p->crop, input))
        pel_run_blame(run, "crop", PEL_ERR_SHAPE, "the crop %zu,%zu,%zu,%zu does not fit a %zux%zu image",
                      p->crop.x, p->crop.y, p->crop.width, p->crop.height, input->width, input->height);
    if (custom && (options->strength < 1 || options->strength > 1))
        pel_run_blame(run, "strength", PEL_ERR_ARGUMENT, "a strength needs a measurement that is a picture");
    if (custom && (p->blur.kind != PEL_BLUR_NONE || p->scale > 1 || p->mask.data || p->crop.width))
        pel_run_blame(run, "operator", PEL_ERR_ARGUMENT,
                      "an operator of your own takes the place of blur, scale, mask and crop");
}

static void check_volume(pel_run *run, const pel_problem *p, const pel_image *input)
{
    if (pel_run_ok(run))
        pel_image_check(input, &run->error);
    if (!pel_blur_is_optical(&p->blur) && !(p->blur.kind == PEL_BLUR_KERNEL && p->blur.kernel.slices > 1))
        pel_run_blame(
            run, "image", PEL_ERR_UNSUPPORTED,
            "a volume needs a PSF with slices, or a microscope's optics; with any other blur, give it "
            "one slice at a time");
    const struct {
        const char *subject, *what;
        bool given;
    } parts[] = {{"mask", "a mask; make its missing voxels NaN", p->mask.data != NULL},
                 {"blur-grid", "a grid of kernels", p->blur_grid.columns > 0},
                 {"only", "a blur in only a part", p->only.data != NULL},
                 {"scale", "a scale", p->scale > 1},
                 {"variance", "a variance for each value", p->variance.data != NULL},
                 {"reference", "a reference", p->reference.data != NULL},
                 {"camera", "a photographic camera", p->camera},
                 {"light", "values that are not in proportion to light", p->light == PEL_LIGHT_LINEAR},
                 {"channels", "rgb: its channels are separate", p->channels == PEL_CHANNELS_RGB},
                 {"image", "opacity", input->alpha}};
    for (size_t i = 0; i < PEL_COUNT(parts); i++)
        if (parts[i].given)
            pel_run_blame(run, parts[i].subject, PEL_ERR_UNSUPPORTED, "a volume does not go with %s",
                          parts[i].what);
}

void pel_job_begin(pel_job *job, pel_result *result, const pel_image *input, const pel_options *options)
{
    *result = (pel_result){.problem = options->problem};
    *job = (pel_job){pel_run_begin(options->threads),
                     options,
                     input,
                     result,
                     &result->problem,
                     .started = pel_seconds(),
                     .plan = pel_stated_plan(&options->problem)};
    job->run.seed = options->sampling.seed;
    check_input(&job->run, input);
    check_options(&job->run, options, input, job->plan.kind == PEL_LIKELIHOOD_CUSTOM);
    pel_job_check_field(job);
    if (input->slices > 1)
        check_volume(&job->run, &options->problem, input);
}

pel_status pel_job_end(pel_job *job, pel_error *err)
{
    const pel_status status = pel_run_end(&job->run, err);
    job->result->seconds = pel_seconds() - job->started;
    if (status != PEL_OK)
        pel_result_free(job->result);
    return status;
}

void pel_result_free_scenes(pel_result *result)
{
    pel_image *images[] = {&result->image, &result->lower, &result->upper, &result->residual};
    for (size_t i = 0; i < PEL_COUNT(images); i++)
        pel_image_free(images[i]);
    while (result->sample_count > 0)
        pel_image_free(&result->samples[--result->sample_count]);
    pel_free(result->samples);
    result->samples = NULL;
}

void pel_result_free(pel_result *result)
{
    pel_result_free_scenes(result);
    pel_image_free(&result->kernel);
    pel_image_free(&result->blur_map);
    *result = (pel_result){0};
}

pel_rect pel_job_frame(const pel_job *job)
{
    return job->problem->crop.width ? job->problem->crop
                                    : (pel_rect){0, 0, job->input->width, job->input->height};
}

pel_shape pel_job_shape(const pel_job *job)
{
    const pel_rect part = pel_job_frame(job);
    return (pel_shape){1, job->input->channels - job->input->alpha, part.height, part.width,
                       job->input->slices};
}
