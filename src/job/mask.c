/* Masks as people have them: white on black, strokes on a clear layer, or the picture with parts erased. */
#include "job/mask.h"

/* A soft edge covers partly damaged pixels, so it counts as missing from this level up. JPEG's ripples stay
 * below. */
static const float MISSING_FROM = 0.25F;

typedef struct survey {
    float brightest, most_opaque, least_opaque;
    bool one_colour, two_tone; /* Among the visible pixels. */
    size_t visible;
} survey;

static float brightness(const pel_image *mask, size_t pixel)
{
    float value = 0;
    for (size_t c = 0; c < mask->channels - mask->alpha; c++)
        value = fmaxf(value, mask->data[pixel * mask->channels + c]);
    return value;
}

static float opacity(const pel_image *mask, size_t pixel)
{
    return mask->alpha ? mask->data[(pixel + 1) * mask->channels - 1] : 1;
}

static survey survey_of(const pel_image *mask)
{
    const size_t pixels = mask->height * mask->width;
    survey s = {.least_opaque = INFINITY, .one_colour = true};
    for (size_t i = 0; i < pixels; i++) {
        s.most_opaque = fmaxf(s.most_opaque, opacity(mask, i));
        s.least_opaque = fminf(s.least_opaque, opacity(mask, i));
        s.brightest = opacity(mask, i) > 0 ? fmaxf(s.brightest, brightness(mask, i)) : s.brightest;
    }
    size_t mid_tones = 0;
    for (size_t i = 0; i < pixels && s.least_opaque < s.most_opaque; i++) {
        if (opacity(mask, i) < MISSING_FROM * s.most_opaque)
            continue;
        s.visible++;
        s.one_colour &= brightness(mask, i) >= 0.9F * s.brightest;
        mid_tones += brightness(mask, i) > 0.1F * s.brightest && brightness(mask, i) < 0.9F * s.brightest;
    }
    s.two_tone = mid_tones <= s.visible / 4;
    return s;
}

typedef enum marking { BY_WHITE, BY_OPAQUE, BY_CLEAR } marking;

static marking marking_of(const survey *s, size_t pixels)
{
    if (s->least_opaque == s->most_opaque)
        return BY_WHITE;
    if (s->brightest == 0) /* Black strokes, or a black sheet with holes: the marks are the smaller part. */
        return 2 * s->visible <= pixels ? BY_OPAQUE : BY_CLEAR;
    return s->one_colour ? BY_OPAQUE : s->two_tone ? BY_WHITE : BY_CLEAR;
}

static bool is_missing(const pel_image *mask, size_t pixel, const survey *s, marking how)
{
    const float cover = opacity(mask, pixel) / s->most_opaque;
    const float mark = how == BY_WHITE    ? cover * brightness(mask, pixel) / s->brightest
                       : how == BY_OPAQUE ? cover
                                          : 1 - cover;
    return mark >= MISSING_FROM; /* An all-black mask gives NaN, and marks nothing. */
}

void pel_job_take_mask(pel_job *job, size_t width, size_t height, pel_rect part)
{
    const pel_image *mask = &job->problem->mask;
    if (!mask->data)
        return;
    if (mask->width != width || mask->height != height || mask->channels <= mask->alpha)
        pel_run_blame(&job->run, "mask", PEL_ERR_SHAPE, "the mask is %zux%zu but the measurement is %zux%zu",
                      mask->width, mask->height, width, height);
    const pel_shape all = {1, mask->channels, height, width};
    if (!isfinite(pel_vec_norm(pel_vec_wrap(&job->run, mask->data, all))))
        pel_run_blame(&job->run, "mask", PEL_ERR_ARGUMENT, "the mask has values that are NaN or infinite");
    job->plan.known = pel_vec_host(&job->run, (pel_shape){1, 1, part.height, part.width});
    if (!job->plan.known.data)
        return;

    const survey s = survey_of(mask);
    const marking how = marking_of(&s, width * height);
    for (size_t y = 0; y < part.height; y++)
        for (size_t x = 0; x < part.width; x++)
            job->plan.known.data[y * part.width + x] =
                !is_missing(mask, (part.y + y) * width + part.x + x, &s, how);

    const double missing = 1 - pel_vec_mean(job->plan.known);
    static const char *const marks[] = {"white", "painted", "transparent"};
    pel_note(job, "mask: %.3g%% of the pixels are missing (the %s ones)", 100 * missing, marks[how]);
    if (missing == 1)
        pel_run_blame(&job->run, "mask", PEL_ERR_ARGUMENT,
                      "the mask hides every pixel; white marks those that are missing");
}
