#include "experiment/calibration_trials.h"

#include "base/memory.h"
#include "estimate/colours.h"
#include "job/job.h"
#include "operators/shake.h"
#include "samplers/methods.h"

/* Many small crops teach more than a few large ones. Holes need room to be deep. */
enum { SIDE = 144, SIDE_WITH_HOLES = 216, LEAST_SIDE = 16 };

static bool chance(pel_stream *s, double share)
{
    return pel_uniform(s) < share;
}

static double between(pel_stream *s, double least, double most)
{
    return least + (most - least) * pel_uniform(s);
}

static double log_between(pel_stream *s, double least, double most)
{
    return exp(between(s, log(least), log(most)));
}

static size_t below(pel_stream *s, size_t count)
{
    return (size_t)(pel_uniform(s) * (double)count);
}

static pel_image new_image(pel_run *run, size_t height, size_t width, size_t channels, pel_depth depth)
{
    return (pel_image){pel_run_alloc(run, height * width, channels * sizeof(float)), height, width, channels,
                       .depth = depth};
}

/* ---- Operators. ---- */

typedef enum damage { INTACT, SCATTERED, HOLES } damage;

typedef struct recipe {
    double share;
    size_t least_scale, most_scale;
    damage damage;
    bool blur;
} recipe;

static const recipe RECIPES[] = {
    {0.36, 1, 1, INTACT, true},    {0.10, 2, 2, INTACT, false},  {0.03, 3, 3, INTACT, false},
    {0.10, 4, 4, INTACT, false},   {0.02, 5, 12, INTACT, false}, {0.12, 1, 1, SCATTERED, false},
    {0.13, 1, 1, HOLES, false},    {0.06, 1, 1, INTACT, false},  {0.03, 2, 4, INTACT, true},
    {0.02, 1, 2, SCATTERED, true}, {0.02, 1, 1, HOLES, true},    {0.01, 2, 4, HOLES, false},
};

static recipe draw_recipe(pel_stream *s)
{
    size_t i = 0;
    for (double left = pel_uniform(s); i + 1 < PEL_COUNT(RECIPES) && left > RECIPES[i].share; i++)
        left -= RECIPES[i].share;
    return RECIPES[i];
}

static pel_blur draw_shake(pel_run *run, pel_stream *s, size_t side)
{
    const pel_vec shake = pel_shake_kernel_sized(run, below(s, 1U << 30), side);
    return (pel_blur){PEL_BLUR_KERNEL, .kernel = {shake.data, side, side, .channels = 1}};
}

/* `zoom` shrinks it for pictures that are smaller than the usual crop. */
static pel_blur draw_blur(pel_run *run, pel_stream *s, double zoom)
{
    const double kind = pel_uniform(s);
    if (kind < 0.4)
        return (pel_blur){PEL_BLUR_GAUSSIAN, .size = fmax(0.5, zoom * log_between(s, 0.7, 6))};
    if (kind < 0.52)
        return (pel_blur){PEL_BLUR_DISK, .size = fmax(1, zoom * log_between(s, 1.5, 10))};
    if (kind < 0.62)
        return (pel_blur){PEL_BLUR_LINE, fmax(2, zoom * log_between(s, 4, 30)), .angle = between(s, 0, 180)};
    return draw_shake(run, s, (size_t)fmax(5, zoom * between(s, 13, PEL_SHAKE_SIDE)) | 1);
}

/* A rectangle of the given half-sides about a random centre, turned by `angle`. */
static void cut_hole(pel_image *mask, pel_stream *s, double along, double across, double angle)
{
    const double x0 = between(s, 0.15, 0.85) * (double)mask->width,
                 y0 = between(s, 0.15, 0.85) * (double)mask->height;
    const double c = cos(angle), n = sin(angle);
    for (size_t y = 0; y < mask->height; y++)
        for (size_t x = 0; x < mask->width; x++) {
            const double dx = (double)x - x0, dy = (double)y - y0;
            if (fabs(c * dx + n * dy) <= along && fabs(c * dy - n * dx) <= across)
                mask->data[y * mask->width + x] = 1;
        }
}

static pel_image draw_mask(pel_run *run, pel_stream *s, damage kind, size_t height, size_t width)
{
    pel_image mask = new_image(run, height, width, 1, PEL_DEPTH_FLOAT);
    if (!mask.data)
        return mask;
    const double side = (double)pel_min(height, width);
    if (kind == SCATTERED) {
        const double lost = between(s, 0.15, 0.96);
        for (size_t i = 0; i < height * width; i++)
            mask.data[i] = chance(s, lost);
    } else if (chance(s, 0.55)) {
        const double half = side * between(s, 0.06, 0.33);
        cut_hole(&mask, s, half, half * between(s, 0.6, 1), chance(s, 0.6) ? 0 : between(s, 0, M_PI));
    } else {
        const double thickness = log_between(s, 0.004, 0.05);
        for (size_t scratches = 3 + below(s, 10); scratches > 0; scratches--)
            cut_hole(&mask, s, side * between(s, 0.05, 0.5),
                     fmax(0.6, side * thickness * between(s, 0.5, 1.2)), between(s, 0, M_PI));
    }
    mask.data[0] = 0; /* However small the mask, something is measured. */
    return mask;
}

static bool noise_is_open(const pel_problem *p)
{
    return isnan(p->noise) && pel_stated_plan(p).kind != PEL_LIKELIHOOD_PHOTON && !p->camera;
}

/* Mostly the noise of ordinary pictures, and now and then the extremes. */
static double draw_noise(pel_stream *s, const pel_problem *p)
{
    const bool inverted = p->blur.kind != PEL_BLUR_NONE || p->scale > 1;
    if ((inverted || p->mask.data) && chance(s, inverted ? 0.04 : 0.15))
        return 0;
    return chance(s, 0.88) ? log_between(s, 0.003, 0.07) : log_between(s, 0.0003, 0.4);
}

/* ---- Crops. ---- */

static pel_rect stated_crop(const pel_problem *p)
{
    if (p->mask.data)
        return (pel_rect){.width = p->mask.width * p->scale, .height = p->mask.height * p->scale};
    const double reach = p->blur.kind == PEL_BLUR_KERNEL
                             ? (double)pel_max(p->blur.kernel.height, p->blur.kernel.width)
                         : p->blur.kind == PEL_BLUR_NONE ? 0
                         : p->blur.kind == PEL_BLUR_LINE ? p->blur.size
                                                         : 4 * p->blur.size;
    const size_t side = pel_max((size_t)fmin(fmax(3 * reach, SIDE), 4096), 24 * p->scale);
    return (pel_rect){.width = side, .height = side};
}

double pel_mock_pixels(const pel_problem *stated)
{
    const pel_rect crop = stated_crop(stated);
    return (double)crop.width * (double)crop.height;
}

static pel_image draw_crop(pel_run *run, pel_stream *s, const pel_image *picture, pel_rect size, size_t scale)
{
    const size_t h = pel_min(size.height, picture->height) / scale * scale;
    const size_t w = pel_min(size.width, picture->width) / scale * scale;
    const pel_image crop = new_image(run, h, w, picture->channels - picture->alpha, picture->depth);
    const size_t top = below(s, picture->height - h + 1), left = below(s, picture->width - w + 1);
    const bool mirrored = chance(s, 0.5);
    for (size_t y = 0; crop.data && y < h; y++)
        for (size_t x = 0; x < w; x++)
            memcpy(crop.data + (y * w + (mirrored ? w - 1 - x : x)) * crop.channels,
                   picture->data + ((top + y) * picture->width + left + x) * picture->channels,
                   crop.channels * sizeof(float));
    return crop;
}

/* Channels that would be restored apart are studied so too: one of them stays. */
static void keep_one_if_separate(pel_image *crop, pel_run *run, pel_stream *s, const pel_options *options)
{
    const pel_problem *p = &options->problem;
    if (crop->channels == 1 || p->blur.kernel.channels > 1 || !pel_run_ok(run))
        return;
    const pel_vec planes = pel_vec_host(run, (pel_shape){1, crop->channels, crop->height, crop->width});
    pel_vec_from_pixels(planes, crop->data, crop->channels);
    if (!pel_channels_are_separate(options, planes, (pel_vec){0}))
        return;
    pel_vec_to_pixels(crop->data, 1, pel_vec_plane(planes, below(s, crop->channels)));
    crop->channels = 1;
}

static void check_picture(pel_run *run, const pel_image *picture, const pel_problem *p)
{
    const size_t side = pel_max(LEAST_SIDE, 4 * p->scale);
    const pel_rect least = p->mask.data ? stated_crop(p) : (pel_rect){.width = side, .height = side};
    if (!picture->data || picture->channels <= picture->alpha || picture->width < least.width ||
        picture->height < least.height)
        pel_run_blame(run, "image", PEL_ERR_SHAPE,
                      "a %zux%zu picture is too small to calibrate on: it takes %zux%zu", picture->width,
                      picture->height, least.width, least.height);
}

/* ---- Whole jobs. ---- */

static pel_image draw_operator(pel_problem *p, pel_run *run, pel_stream *s, const pel_image *picture)
{
    const recipe r = draw_recipe(s);
    const size_t room = pel_min(picture->height, picture->width),
                 side = r.damage == HOLES ? SIDE_WITH_HOLES : SIDE;
    p->scale = pel_min(r.least_scale + below(s, r.most_scale - r.least_scale + 1), room / 8);
    const pel_image truth = draw_crop(run, s, picture, (pel_rect){.width = side, .height = side}, p->scale);
    if (r.blur)
        p->blur = draw_blur(run, s, fmin(1, (double)room / SIDE));
    if (r.blur && p->boundary == PEL_BOUNDARY_AUTO && chance(s, 0.2))
        p->boundary = PEL_BOUNDARY_PERIODIC;
    if (r.damage != INTACT)
        p->mask = draw_mask(run, s, r.damage, truth.height / p->scale, truth.width / p->scale);
    return truth;
}

/* Real instruments, which the fast preset treats in ways of its own. */
static void draw_instrument(pel_problem *p, pel_stream *s, const pel_image *truth)
{
    const double kind = pel_uniform(s);
    const bool blurred = p->blur.kind != PEL_BLUR_NONE, photographic = truth->depth == PEL_DEPTH_8;
    if (kind < 0.12 && photographic && !p->mask.data) {
        p->camera = true;
    } else if (kind < 0.17 && photographic && blurred) {
        p->light = PEL_LIGHT_LINEAR;
    } else if (kind > 0.94) {
        const double gain = (p->white - p->black) / log_between(s, 10, 5000);
        p->photons = (pel_photons){gain, p->black, .read_noise = gain * between(s, 0, 3)};
    }
}

/* A grey picture of more than 8 bits is most likely a microscope's or a telescope's. */
static pel_image draw_measurement(pel_problem *p, pel_run *run, pel_stream *s, const pel_image *picture)
{
    p->file.measurement = true;
    if (chance(s, 0.8))
        p->blur = (pel_blur){PEL_BLUR_GAUSSIAN, .size = log_between(s, 0.7, 3.5)};
    if (chance(s, 0.85)) {
        const double gain = (p->white - p->black) / log_between(s, 10, 10000);
        p->photons = (pel_photons){gain, fmin(p->black, 0),
                                   .read_noise = chance(s, 0.5) ? 0 : gain * between(s, 0, 3)};
    }
    return draw_crop(run, s, picture, (pel_rect){.width = SIDE, .height = SIDE}, 1);
}

/* Most users leave the noise to be estimated, and its errors are then part of the result's. */
static void forget_noise(pel_problem *p)
{
    const pel_problem open = pel_default_options().problem;
    p->noise = open.noise;
    p->photons = open.photons;
    if (p->file.measurement)
        p->black = p->white = PEL_AUTO;
}

pel_mock_trial pel_draw_mock_trial(pel_run *run, pel_stream *stream, const pel_image *picture,
                                   const pel_options *stated)
{
    pel_mock_trial trial = {.restoring = *stated};
    pel_problem *p = &trial.restoring.problem;
    check_picture(run, picture, p);
    if (!pel_run_ok(run))
        return trial;
    const bool fast = pel_is_fast(&stated->sampling);
    const bool open = p->blur.kind == PEL_BLUR_NONE && p->scale == 1 && !p->mask.data && noise_is_open(p);
    if (open && fast && picture->channels == 1 && picture->depth != PEL_DEPTH_8 &&
        p->light != PEL_LIGHT_LINEAR && chance(stream, 0.8)) {
        trial.truth = draw_measurement(p, run, stream, picture);
    } else if (open) {
        trial.truth = draw_operator(p, run, stream, picture);
        if (p->light == PEL_LIGHT_AUTO && fast)
            draw_instrument(p, stream, &trial.truth);
    } else {
        trial.truth = draw_crop(run, stream, picture, stated_crop(p), p->scale);
    }
    keep_one_if_separate(&trial.truth, run, stream, stated);
    if (p->blur.kind == PEL_BLUR_SHAKE)
        p->blur = draw_shake(run, stream, PEL_SHAKE_SIDE);
    if (noise_is_open(p))
        p->noise = draw_noise(stream, p);
    if (p->light == PEL_LIGHT_AUTO) /* A small crop shows too little of it. */
        p->light = p->camera ? PEL_LIGHT_LINEAR : PEL_LIGHT_STORED;
    trial.restoring.sampling.seed = below(stream, 1U << 30);

    trial.degrading = trial.restoring;
    trial.degrading.extras.unrounded =
        pel_stated_plan(p).kind == PEL_LIKELIHOOD_PHOTON || (!p->camera && chance(stream, 0.5));
    if (p->boundary == PEL_BOUNDARY_UNKNOWN)
        trial.degrading.problem.boundary = PEL_BOUNDARY_MIRROR;
    p->camera = false;
    if (open && fast && p->noise != 0 && !p->mask.data && chance(stream, 0.5))
        forget_noise(p);
    return trial;
}
