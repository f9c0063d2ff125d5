/* Masks as people have them: white on black, strokes on a clear layer, or the picture with parts erased. */
#include "job/mask.h"

/* A soft edge covers partly damaged pixels, and damage shows from a hundredth up. But where a mask has
 * ripples, as from JPEG or a scanner, only marks from a quarter up can be trusted. */
static const float FAINTEST_MARK = 0.01F, MISSING_FROM = 0.25F;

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

typedef struct marks {
    const pel_image *mask;
    survey survey;
    marking how;
} marks;

/* From 0 to 1. */
static float mark_at(const marks *m, size_t pixel)
{
    const float cover = opacity(m->mask, pixel) / m->survey.most_opaque;
    const float mark = m->how == BY_WHITE    ? cover * brightness(m->mask, pixel) / m->survey.brightest
                       : m->how == BY_OPAQUE ? cover
                                             : 1 - cover;
    return mark > 0 ? mark : 0; /* An all-black mask gives NaN, and marks nothing. */
}

/* The median of the faint marks, since a mask's black may be a dark grey. */
static float unmarked_level(const marks *m)
{
    enum { STEPS = 256 };
    size_t counts[STEPS] = {0}, total = 0, step = 0;
    for (size_t i = 0; i < m->mask->height * m->mask->width; i++) {
        const float mark = mark_at(m, i);
        if (mark < MISSING_FROM) {
            counts[(size_t)(STEPS * mark / MISSING_FROM)]++;
            total++;
        }
    }
    for (size_t below = counts[0]; 2 * below < total; below += counts[step])
        step++;
    return (float)step * MISSING_FROM / STEPS;
}

/* A soft edge rises steadily to its stroke, while about one pixel in four of a ripple is a little summit. */
static float least_missing_mark(const marks *m)
{
    const size_t width = m->mask->width, height = m->mask->height;
    const float faintest = unmarked_level(m) + FAINTEST_MARK;
    size_t faint = 0, summits = 0;
    for (size_t y = 1; y + 1 < height; y++) {
        for (size_t i = y * width + 1; i + 1 < (y + 1) * width; i++) {
            const float mark = mark_at(m, i);
            if (mark < faintest || mark >= MISSING_FROM)
                continue;
            faint++;
            summits += mark > fmaxf(fmaxf(mark_at(m, i - 1), mark_at(m, i + 1)),
                                    fmaxf(mark_at(m, i - width), mark_at(m, i + width)));
        }
    }
    return 20 * summits < faint ? faintest : MISSING_FROM;
}

/* Whether the known pixels are few and lie together, as marks do, rather than being a scattered sample. */
static bool looks_inverted(pel_vec known, double missing)
{
    const size_t width = known.shape.w;
    if (missing < 2. / 3)
        return false;
    size_t count = 0, joined = 0;
    for (size_t y = 1; y + 1 < known.shape.h; y++) {
        for (const float *pixel = known.data + y * width + 1; pixel + 1 < known.data + (y + 1) * width;
             pixel++) {
            float around = -*pixel;
            for (const float *row = pixel - width; row <= pixel + width; row += width)
                around += row[-1] + row[0] + row[1];
            count += *pixel > 0;
            joined += *pixel > 0 && around >= 2;
        }
    }
    const double by_chance =
        1 - pow(missing, 8) - 8 * (1 - missing) * pow(missing, 7); /* Two or more of eight. */
    return (double)joined > (double)count * (1 + by_chance) / 2;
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
    const marks m = {mask, s, marking_of(&s, width * height)};
    const float least = least_missing_mark(&m);
    for (size_t y = 0; y < part.height; y++)
        for (size_t x = 0; x < part.width; x++)
            job->plan.known.data[y * part.width + x] = mark_at(&m, (part.y + y) * width + part.x + x) < least;

    const double missing = 1 - pel_vec_mean(job->plan.known);
    static const char *const names[] = {"white", "painted", "transparent"};
    pel_note(job, "mask: %.3g%% of the pixels are missing (the %s ones)", 100 * missing, names[m.how]);
    if (looks_inverted(job->plan.known, missing))
        pel_note(job,
                 "warning: the mask may be inverted: it keeps little, and that in solid strokes or patches");
    if (missing == 1)
        pel_run_blame(&job->run, "mask", PEL_ERR_ARGUMENT,
                      "the mask hides every pixel; white marks those that are missing");
}

/* Along one line, raises each missing pixel's opacity to that of the last known one. */
static void carry_opacity(float *alpha, const float *known, size_t count, ptrdiff_t step)
{
    float carried = NAN;
    for (ptrdiff_t i = 0; count > 0; count--, i += step) {
        if (known[i] > 0)
            carried = alpha[i];
        else
            alpha[i] = fmaxf(alpha[i], carried);
    }
}

void pel_job_cover_holes(pel_job *job)
{
    float *alpha = job->alpha.data, opaque = 0;
    float *known = alpha && job->plan.known.data ? pel_vec_clone(job->plan.known).data : NULL;
    if (!known)
        return;
    const size_t h = job->alpha.shape.h, w = job->alpha.shape.w;
    for (size_t i = 0; i < h * w; i++) {
        known[i] += job->blank.data && job->blank.data[i] > 0 && isfinite(alpha[i]); /* It stays as it is. */
        alpha[i] = known[i] > 0 ? alpha[i] : NAN;
        opaque = fmaxf(opaque, alpha[i]);
    }
    for (size_t first = 0, last = w - 1; first < h * w; first += w, last += w) {
        carry_opacity(alpha + first, known + first, w, 1);
        carry_opacity(alpha + last, known + last, w, -1);
    }
    for (size_t first = 0, last = (h - 1) * w; first < w; first++, last++) {
        carry_opacity(alpha + first, known + first, h, (ptrdiff_t)w);
        carry_opacity(alpha + last, known + last, h, -(ptrdiff_t)w);
    }
    /* The soft rim of an erased part is not quite opaque, and some holes have no known pixel in line. */
    for (size_t i = 0; i < h * w; i++)
        if (known[i] == 0 && !(alpha[i] < (1 - MISSING_FROM) * opaque))
            alpha[i] = opaque;
}
