/* Which kinds of blur are tried, and which is believed. */
#include "estimate/blur/search.h"

#include "base/memory.h"
#include "estimate/blur/clarity.h"
#include "estimate/blur/polish.h"
#include "estimate/blur/pyramid.h"
#include "estimate/blur/shapes.h"
#include "estimate/blur/support.h"

/* A kernel needs a picture of this many times its reach. */
static const double PICTURE_IN_REACHES = 6;

/* The sides of the windows in which ripples are measured and kernels are judged. */
static const double RIPPLE_SIDE = 720;
static const double JUDGE_SIDE = 400;
static const double JUDGE_MARGIN = 24;

/* A shape is evident if its ripples are this deep and gain this much. Sharp pictures stay below both. */
static const double EVIDENT_DEPTH = 0.35;
static const double EVIDENT_GAIN = 60;

/* A free-form kernel can mimic some of the scene's own ripples, so a shape need only gain this share as much.
 */
static const double SHAPE_HANDICAP = 0.8;

/* The edges of sharp photographs are about this wide, as the spread of the kernel that is traced on them. */
static const double SHARP_SPREAD = 0.95;

/* A kernel with less clarity has scattered more edges than it gathered. */
static const double LEAST_CLARITY = -0.005;

static pel_blur_answer without_blur(pel_blur_outcome outcome)
{
    return (pel_blur_answer){.outcome = outcome, .blur = {PEL_BLUR_NONE, .size = PEL_AUTO}};
}

static pel_blur_answer with_shape(pel_blur shape)
{
    return (pel_blur_answer){.outcome = PEL_BLUR_FOUND, .blur = shape};
}

static bool is_evident(pel_shape_fit fit)
{
    return fit.match.depth >= EVIDENT_DEPTH && fit.match.gain >= EVIDENT_GAIN;
}

static pel_ripples ripples_in(const pel_photo *photo)
{
    const pel_blur_view view = pel_blur_view_of(photo, 1, (size_t)RIPPLE_SIDE, 1, 1);
    return pel_ripples_of(&view);
}

static pel_blur_answer search_family(const pel_photo *photo, pel_blur_kind family, size_t most)
{
    if (family != PEL_BLUR_GAUSSIAN) {
        const pel_ripples ripples = ripples_in(photo);
        const pel_shape_fit fit = pel_shape_by_ripples(&ripples, family, most);
        if (is_evident(fit))
            return with_shape(fit.blur);
    }
    const pel_blur slight = pel_shape_by_decay(photo, family);
    return slight.size > 0 ? with_shape(slight) : without_blur(PEL_BLUR_ELUSIVE);
}

static bool beats(pel_shape_fit shape, const pel_ripples *ripples, pel_vec kernel)
{
    const pel_match free_form = pel_match_ripples(ripples, pel_ripple_of_kernel(ripples, kernel), 0);
    return is_evident(shape) && shape.match.gain >= SHAPE_HANDICAP * free_form.gain;
}

static pel_blur_answer search_all(const pel_photo *photo, const pel_prior *prior, size_t most)
{
    const pel_ripples ripples = ripples_in(photo);
    const pel_shape_fit disk = pel_shape_by_ripples(&ripples, PEL_BLUR_DISK, most);
    const pel_shape_fit line = pel_shape_by_ripples(&ripples, PEL_BLUR_LINE, most);
    const pel_shape_fit shape = disk.match.gain >= line.match.gain ? disk : line;

    pel_vec kernel = pel_trace_kernel(photo, most);
    if (shape.blur.kind == PEL_BLUR_DISK && beats(shape, &ripples, kernel))
        return with_shape(shape.blur);
    if (pel_spread_of(kernel) < SHARP_SPREAD)
        return without_blur(PEL_BLUR_ABSENT);
    kernel = pel_trim_kernel(pel_polish_kernel(photo, kernel, prior, most));

    const pel_blur_view view =
        pel_blur_view_of(photo, 1, (size_t)JUDGE_SIDE, (size_t)JUDGE_MARGIN, (size_t)JUDGE_MARGIN);
    const pel_judge judge = pel_judge_of(&view);
    const bool clear = pel_clarity(&judge, kernel) >= LEAST_CLARITY;
    if (clear ? beats(shape, &ripples, kernel) : is_evident(shape))
        return with_shape(shape.blur);
    if (!clear)
        return without_blur(PEL_BLUR_ELUSIVE);
    return (pel_blur_answer){PEL_BLUR_FOUND, {PEL_BLUR_KERNEL, .size = PEL_AUTO}, kernel};
}

pel_blur_answer pel_search_blur(const pel_blur_question *question)
{
    const pel_shape shape = question->image.shape;
    if (pel_min(shape.h, shape.w) < PEL_BLUR_LEAST_PICTURE)
        pel_run_blame(question->image.run, "image", PEL_ERR_SHAPE,
                      "a %zux%zu picture is too small to fit a blur to", shape.w, shape.h);
    if (!pel_run_ok(question->image.run))
        return without_blur(PEL_BLUR_ELUSIVE);
    const pel_photo photo =
        pel_photo_of(question->image, question->known, question->sigma, question->light == PEL_LIGHT_LINEAR);
    const size_t most =
        pel_min((size_t)((double)pel_min(shape.h, shape.w) / PICTURE_IN_REACHES), PEL_BLUR_REACH);
    return question->family == PEL_BLUR_AUTO ? search_all(&photo, question->prior, most)
                                             : search_family(&photo, question->family, most);
}
