/* The paper's four tasks, and the measurement of one picture. */
#include "base/memory.h"
#include "metrics/view.h"
#include "operators/shake.h"
#include "pellucid/memory.h"
#include "priors/prior.h"

typedef enum task { GAUSSIAN, MOTION, SR4, BOX, CUSTOM, TASK_COUNT } task;

static task task_named(const char *name)
{
    static const char *const names[] = {"gaussian", "motion", "sr4", "box", "custom"};
    task t = name ? GAUSSIAN : CUSTOM;
    while (name && t < TASK_COUNT && strcmp(name, names[t]) != 0)
        t++;
    return t;
}

pel_status pel_protocol_check(const pel_protocol *protocol, pel_error *err)
{
    if (task_named(protocol->task) == TASK_COUNT)
        return pel_blame(err, "task", PEL_ERR_ARGUMENT,
                         "task must be gaussian, motion, sr4, box or custom, not '%.100s'", protocol->task);
    if (!(protocol->blur_scale == 0 || (protocol->blur_scale >= 0.05 && protocol->blur_scale <= 16)))
        return pel_blame(err, "blur-scale", PEL_ERR_ARGUMENT, "blur-scale must be a number from 0.05 to 16");
    return PEL_OK;
}

/* FNV-1a. */
static uint32_t hash_text(const char *text)
{
    uint32_t hash = 2166136261U;
    for (; text && *text; text++)
        hash = (hash ^ (unsigned char)*text) * 16777619U;
    return hash;
}

uint64_t pel_prior_identity(const pel_prior *prior)
{
    return prior->fingerprint ^ hash_text(prior->schedule);
}

static bool allocate(pel_run *run, pel_image *image, size_t height, size_t width, size_t channels)
{
    *image = (pel_image){.height = height, .width = width, .channels = channels};
    return pel_run_ok(run) && pel_image_allocate(image, &run->error) == PEL_OK;
}

/* Takes the crop, and settles the range, so that every later step sees the same floats on the same scale. */
static void take_truth(pel_run *run, pel_measurement *m, const pel_image *picture)
{
    pel_problem *p = &m->problem;
    const pel_rect part = p->crop.width ? p->crop : (pel_rect){0, 0, picture->width, picture->height};
    const size_t height = part.height - part.height % p->scale, width = part.width - part.width % p->scale;
    if (!pel_rect_fits(part, picture))
        pel_run_blame(run, "crop", PEL_ERR_SHAPE, "the crop does not fit a %zux%zu image", picture->width,
                      picture->height);
    if (!height || !width)
        pel_run_blame(run, "image", PEL_ERR_SHAPE, "a %zux%zu image is too small to reduce %zu times",
                      part.width, part.height, p->scale);
    if (!allocate(run, &m->truth, height, width, picture->channels - picture->alpha))
        return;
    if (!(p->white > p->black))
        pel_image_range(&p->black, &p->white, picture);
    const pel_view from = pel_view_crop(pel_view_of(picture, 0, 1), part);
    for (size_t i = 0; i < height * width * from.channels; i++)
        m->truth.data[i] =
            pel_view_at(from, i / from.channels / width, i / from.channels % width, i % from.channels);
    p->crop = (pel_rect){0};
}

static void draw_shake(pel_run *run, pel_measurement *m, double blur_scale)
{
    const size_t side = 2 * (size_t)lround((PEL_SHAKE_SIDE - 1) / 2. * blur_scale) + 1;
    const pel_vec kernel = pel_shake_kernel_sized(run, m->seed, side);
    if (allocate(run, &m->kernel, side, side, 1))
        memcpy(m->kernel.data, kernel.data, side * side * sizeof(float));
    m->problem.blur = (pel_blur){PEL_BLUR_KERNEL, .kernel = m->kernel};
}

/* Half of each side, in the middle: rows and columns 64 to 191 of 256. */
static void cut_box(pel_run *run, pel_measurement *m)
{
    const size_t h = m->truth.height / m->problem.scale, w = m->truth.width / m->problem.scale;
    if (!allocate(run, &m->mask, h, w, 1))
        return;
    for (size_t y = 0; y < h; y++)
        for (size_t x = 0; x < w; x++) /* Differences wrap around above and to the left of the box. */
            m->mask.data[y * w + x] = (float)(y - h / 4 < h / 2 && x - w / 4 < w / 2);
    m->problem.mask = m->mask;
}

/* The smallest rectangle of the scene that holds every missing pixel. */
static pel_rect find_hole(const pel_image *mask, size_t scale)
{
    const pel_view v = pel_view_on_own_scale(mask);
    size_t left = v.width, top = v.height, right = 0, bottom = 0;
    for (size_t y = 0; y < v.height; y++) {
        for (size_t x = 0; x < v.width; x++) {
            if (pel_view_at(v, y, x, 0) <= 0.5F)
                continue;
            left = pel_min(left, x), right = pel_max(right, x + 1);
            top = pel_min(top, y), bottom = y + 1;
        }
    }
    return right ? (pel_rect){left * scale, top * scale, (right - left) * scale, (bottom - top) * scale}
                 : (pel_rect){0};
}

/* The settings that need no image. The paper's noise is 0.05 on [-1, 1]. */
static void fill_in_task(pel_problem *p, task t, double blur_scale)
{
    if (t == GAUSSIAN && p->blur.kind == PEL_BLUR_NONE)
        p->blur = (pel_blur){PEL_BLUR_GAUSSIAN, .size = 3 * blur_scale};
    if (t == MOTION && p->blur.kind == PEL_BLUR_NONE)
        p->blur.kind = PEL_BLUR_SHAKE;
    if (t == SR4 && p->scale == 1)
        p->scale = 4;
    if (isnan(p->noise) && isnan(p->photons.gain))
        p->noise = t == BOX ? 0 : 0.025;
    if (p->boundary == PEL_BOUNDARY_AUTO)
        p->boundary = PEL_BOUNDARY_PERIODIC;
    if (p->light == PEL_LIGHT_AUTO)
        p->light = PEL_LIGHT_STORED;
}

static void simulate(pel_run *run, pel_measurement *m)
{
    pel_options options = pel_default_options();
    options.problem = m->problem;
    options.sampling.seed = m->seed;
    options.threads = run->threads;
    if (options.problem.boundary == PEL_BOUNDARY_UNKNOWN)
        options.problem.boundary = PEL_BOUNDARY_MIRROR; /* Something must lie there. */
    pel_result degraded;
    if (!pel_run_ok(run) || pel_degrade(&degraded, &m->truth, &options, &run->error) != PEL_OK)
        return;
    m->y = degraded.image;
    degraded.image = (pel_image){0};
    if (m->kernel.data) { /* Keep the shake as it was used: trimmed, and moved if it missed its centre. */
        pel_image_free(&m->kernel);
        m->problem.blur.kernel = m->kernel = degraded.kernel;
        degraded.kernel = (pel_image){0};
    }
    pel_result_free(&degraded);
}

pel_status pel_measure(pel_measurement *out, const pel_image *picture, const pel_options *options,
                       const pel_protocol *protocol, pel_error *err)
{
    /* By name, because an image's place in its folder changes whenever a file comes or goes. */
    *out = (pel_measurement){.problem = options->problem, .seed = hash_text(protocol->name) + protocol->seed};
    pel_run run = pel_run_begin(options->threads);
    if (pel_protocol_check(protocol, &run.error) != PEL_OK)
        return pel_run_end(&run, err);

    const task t = task_named(protocol->task);
    const double blur_scale = protocol->blur_scale > 0 ? protocol->blur_scale : 1;
    out->problem.scale = pel_max(out->problem.scale, 1);
    if (t != CUSTOM)
        fill_in_task(&out->problem, t, blur_scale);
    take_truth(&run, out, picture);
    if (out->problem.blur.kind == PEL_BLUR_SHAKE)
        draw_shake(&run, out, blur_scale);
    if (t == BOX && !out->problem.mask.data)
        cut_box(&run, out);
    simulate(&run, out);
    if (!pel_run_ok(&run))
        pel_measurement_free(out);
    else if (out->problem.mask.data)
        out->hole = find_hole(&out->problem.mask, out->problem.scale);
    return pel_run_end(&run, err);
}

double pel_trial_memory(const pel_image *picture, const pel_prior *prior, const pel_options *options,
                        const pel_protocol *protocol, const pel_lpips *lpips)
{
    const task t = task_named(protocol->task);
    pel_options job = *options;
    pel_problem *p = &job.problem;
    if (t != CUSTOM)
        fill_in_task(p, t, protocol->blur_scale > 0 ? protocol->blur_scale : 1);
    float pixel = 0;
    if (t == BOX) /* That there is a mask is all that counts. */
        p->mask.data = &pixel;
    const pel_image truth = {.height =
                                 p->crop.width ? pel_min(p->crop.height, picture->height) : picture->height,
                             .width = p->crop.width ? pel_min(p->crop.width, picture->width) : picture->width,
                             .channels = picture->channels - picture->alpha};
    const pel_image y = {.height = truth.height / p->scale + 1,
                         .width = truth.width / p->scale + 1,
                         .channels = truth.channels};
    p->crop = (pel_rect){0};

    const double image = sizeof(float) * (double)truth.height * (double)truth.width * (double)truth.channels;
    const double scoring =
        image + pel_compare_memory(&truth, &(pel_compare_options){.lpips = lpips, .threads = job.threads});
    return 3 * image +
           fmax(pel_restore_memory(&y, prior, &job), scoring); /* With the truth, y and the mask. */
}

void pel_measurement_free(pel_measurement *measurement)
{
    pel_image_free(&measurement->truth);
    pel_image_free(&measurement->y);
    pel_image_free(&measurement->kernel);
    pel_image_free(&measurement->mask);
    *measurement = (pel_measurement){0};
}
