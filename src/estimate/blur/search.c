/* Which kinds of blur are tried, and which is believed. */
#include "estimate/blur/search.h"

#include "base/memory.h"
#include "estimate/blur/balance.h"
#include "estimate/blur/clarity.h"
#include "estimate/blur/marks.h"
#include "estimate/blur/polish.h"
#include "estimate/blur/pyramid.h"
#include "estimate/blur/rigid.h"
#include "estimate/blur/shapes.h"
#include "estimate/blur/streaks.h"
#include "estimate/blur/support.h"
#include "job/kernel.h"
#include "likelihood/fill.h"

/* A kernel needs a picture of this many times its reach. */
static const double PICTURE_IN_REACHES = 6;

/* The sides of the windows in which ripples are measured and kernels are judged. */
enum { RIPPLE_SIDE = 720, JUDGE_SIDE = 400, JUDGE_MARGIN = 24 };

/* A shape is evident if its ripples are this deep and gain this much. Now and then a sharp picture
 * has both by chance, but not the gain that is certain. */
static const double EVIDENT_DEPTH = 0.35;
static const double EVIDENT_GAIN = 60;
static const double CERTAIN_GAIN = 200;

/* A free-form kernel can mimic some of the scene's own ripples, so a disk need only gain this share as much.
 */
static const double DISK_HANDICAP = 0.8;

/* A shorter line has one or two zeros, and so has any shake of that length. */
static const double LEAST_LINE = 8;

/* The edges of sharp photographs are about this wide, as the spread of the kernel that is traced on them. */
static const double SHARP_SPREAD = 0.95;

/* A kernel's merit is its clarity plus the gain of its ripples over this. With less than the least, it has
 * scattered more edges than it gathered. */
static const double GAIN_PER_NAT = 30000;
static const double LEAST_MERIT = -0.002;

/* Ripples that gain less are too faint to improve a kernel by. */
static const double BALANCE_GAIN = 100;

/* A scene at night has a mean below this, and yet this share of it is clipped. */
static const double NIGHT_BELOW = 0.25;
static const double LAMPS_FROM = 0.003;

/* A kernel with less spread is a point. */
static const double POINT_SPREAD = 0.3;

/* A lamp's streak overrules a kernel with less than this share of its spread, if it has so much merit or
 * gain. The windows and letters of sharp scenes stay below both (bench/blind.py night). */
static const double OUTGROWN = 0.5;
static const double STREAK_MERIT = 0.002;
static const double STREAK_GAIN = 45;

/* Ripples that gain less are not there at all. */
static const double TRACE_OF_GAIN = 15;

enum { STORED, DECODED, LIGHTS };

/* The picture in both lights, and what judges kernels in those from `first` to `last`, which are possible. */
typedef struct court {
    size_t first, last, most;
    pel_photo photos[LIGHTS];
    pel_ripples ripples[LIGHTS];
    pel_judge judges[LIGHTS];
} court;

typedef struct candidate {
    pel_vec kernel;
    double merit, gain;
    size_t light; /* The one in which its zeros are deeper. */
} candidate;

static pel_blur_answer without_blur(pel_blur_outcome outcome)
{
    return (pel_blur_answer){.outcome = outcome, .blur = {PEL_BLUR_NONE, .size = PEL_AUTO}};
}

static pel_blur_answer with_shape(pel_blur shape)
{
    return (pel_blur_answer){.outcome = PEL_BLUR_FOUND, .blur = shape};
}

static pel_blur_answer with_kernel(pel_vec kernel)
{
    return (pel_blur_answer){PEL_BLUR_FOUND, {PEL_BLUR_KERNEL, .size = PEL_AUTO}, kernel};
}

static court convene(const pel_blur_question *q)
{
    const size_t side = pel_min(q->image.shape.h, q->image.shape.w);
    court c = {q->light == PEL_LIGHT_LINEAR ? DECODED : STORED,
               q->light == PEL_LIGHT_STORED ? STORED : DECODED,
               pel_min((size_t)((double)side / PICTURE_IN_REACHES), PEL_BLUR_REACH)};
    for (size_t light = STORED; light <= c.last; light++)
        c.photos[light] = pel_photo_of(q->image, q->known, q->sigma, light == DECODED);
    for (size_t light = c.first; light <= c.last; light++) {
        const pel_blur_view wide = pel_blur_view_of(&c.photos[light], 1, RIPPLE_SIDE, 1, 1);
        const pel_blur_view close =
            pel_blur_view_of(&c.photos[light], 1, JUDGE_SIDE, JUDGE_MARGIN, JUDGE_MARGIN);
        c.ripples[light] = pel_ripples_of(&wide);
        c.judges[light] = pel_judge_of(&close);
    }
    return c;
}

/* ---- Shapes. ---- */

static pel_shape_fit best_shape(const court *c, pel_blur_kind kind)
{
    pel_shape_fit best = {.blur.kind = kind};
    for (size_t light = c->first; light <= c->last; light++) {
        const pel_shape_fit fit = pel_shape_by_ripples(&c->ripples[light], kind, c->most);
        best = fit.match.gain > best.match.gain ? fit : best;
    }
    return best;
}

static bool is_evident(pel_shape_fit fit)
{
    return fit.match.depth >= EVIDENT_DEPTH && fit.match.gain >= EVIDENT_GAIN;
}

static pel_blur_answer search_family(const court *c, pel_blur_kind family)
{
    const pel_shape_fit fit =
        family == PEL_BLUR_GAUSSIAN ? (pel_shape_fit){.blur.kind = family} : best_shape(c, family);
    if (is_evident(fit))
        return with_shape(fit.blur);
    const pel_blur slight = pel_shape_by_decay(&c->photos[c->first], fit.blur);
    return slight.size > 0 ? with_shape(slight) : without_blur(PEL_BLUR_ELUSIVE);
}

/* ---- Free-form kernels. ---- */

static candidate hear(const court *c, pel_vec kernel)
{
    const pel_mark mark = pel_run_mark(kernel.run);
    candidate heard = {kernel, .light = c->first};
    double clarity = -INFINITY;
    for (size_t light = c->first; light <= c->last; light++) {
        const pel_ripples *ripples = &c->ripples[light];
        const double gain = pel_match_ripples(ripples, pel_ripple_of_kernel(ripples, kernel), 0).gain;
        heard.light = gain > heard.gain ? light : heard.light;
        heard.gain = fmax(heard.gain, gain);
        clarity = fmax(clarity, pel_clarity(&c->judges[light], kernel));
    }
    heard.merit = clarity + heard.gain / GAIN_PER_NAT;
    pel_run_release(kernel.run, mark);
    return heard;
}

static candidate better(candidate a, candidate b)
{
    return b.merit > a.merit ? b : a;
}

/* A search in the wrong light often fails, and no test tells the light without a kernel. */
static candidate trace(const court *c)
{
    candidate best = hear(c, pel_trace_kernel(&c->photos[c->first], c->most));
    return c->last == c->first ? best : better(best, hear(c, pel_trace_kernel(&c->photos[c->last], c->most)));
}

static candidate polish(const court *c, candidate rough, const pel_prior *prior)
{
    pel_photo photo = c->photos[STORED];
    photo.linear = rough.light == DECODED;
    candidate fine = hear(c, pel_polish_kernel(&photo, rough.kernel, prior, c->most));
    fine = fine.merit < LEAST_MERIT ? better(fine, rough) : fine;
    if (fine.merit >= LEAST_MERIT && fine.gain >= BALANCE_GAIN)
        fine.kernel = pel_balance_kernel(&c->ripples[fine.light], pel_trim_kernel(fine.kernel));
    fine.kernel = pel_trim_kernel(fine.kernel);
    return fine;
}

static bool is_night(const court *c)
{
    return pel_vec_mean(c->photos[STORED].grey) < NIGHT_BELOW;
}

static pel_blur_answer as_sharp(const court *c)
{
    const bool lamps = is_night(c) && pel_vec_mean(c->photos[STORED].clipped) > LAMPS_FROM;
    return without_blur(lamps ? PEL_BLUR_OUTSHONE : PEL_BLUR_ABSENT);
}

/* A camera that turned takes the place of any answer, if it explains the picture better. */
static pel_blur_answer unless_turned(pel_blur_answer answer, const court *c, candidate single,
                                     const pel_blur_question *q)
{
    if (!q->may_turn)
        return answer;
    pel_photo photo = c->photos[STORED];
    photo.linear = single.light == DECODED;
    const pel_vec motion = pel_find_turn(&photo, single.kernel);
    return motion.data
               ? (pel_blur_answer){PEL_BLUR_FOUND, {PEL_BLUR_KERNEL, .size = PEL_AUTO}, .motion = motion}
               : answer;
}

static pel_blur_answer search_all(const court *c, const pel_blur_question *q)
{
    const pel_shape_fit disk = best_shape(c, PEL_BLUR_DISK);
    const candidate rough = trace(c);
    if (pel_spread_of(rough.kernel) < SHARP_SPREAD && disk.match.gain < CERTAIN_GAIN)
        return unless_turned(as_sharp(c), c, rough, q);
    if (is_evident(disk) && (disk.match.gain >= DISK_HANDICAP * rough.gain || rough.merit < LEAST_MERIT))
        return with_shape(disk.blur);

    const candidate fine = polish(c, rough, q->prior);
    const pel_shape_fit line = best_shape(c, PEL_BLUR_LINE);
    if (is_evident(line) && line.blur.size >= LEAST_LINE &&
        hear(c, pel_shaped_kernel(fine.kernel.run, &line.blur)).merit > fmax(fine.merit, LEAST_MERIT))
        return unless_turned(with_shape(line.blur), c, fine, q);
    if (fine.merit < LEAST_MERIT)
        return unless_turned(without_blur(PEL_BLUR_ELUSIVE), c, fine, q);
    return unless_turned(pel_spread_of(fine.kernel) < POINT_SPREAD ? as_sharp(c) : with_kernel(fine.kernel),
                         c, fine, q);
}

/* ---- The streaks of lamps. ---- */

/* Any shape that recurs would gather its own copies, so kernels are judged on the rest of the picture. */
static court convene_without(pel_vec marks, const court *c, pel_blur_question q)
{
    PEL_MAP(marks, MAXIMUM, .a = marks, .b = c->photos[STORED].clipped);
    pel_invert(marks);
    if (q.known.data)
        pel_vec_multiply(marks, marks, q.known);
    q.known = marks;
    q.image = pel_vec_like(marks);
    PEL_MAP(q.image, AFFINE, .a = c->photos[STORED].grey, .p = 2, .q = -1);
    pel_fill_holes(q.image, q.known);
    return convene(&q);
}

/* No data if none shows in the rest of the picture. A clipped one has the right path but not the right
 * weights, so its ripples may be all that does. */
static pel_vec credible_streak(const court *rest, const pel_streaks *streaks)
{
    candidate best = {.merit = -INFINITY};
    double gain = 0;
    for (size_t i = 0; i < streaks->count; i++) {
        const candidate heard = hear(rest, streaks->kernels[i]);
        best = better(best, heard);
        gain = fmax(gain, heard.gain);
    }
    return best.merit >= STREAK_MERIT || gain >= STREAK_GAIN ? best.kernel : (pel_vec){0};
}

/* At night, lights outvote everything else. Streaks look like sharp lines, and lead the search to too small a
 * kernel. Rows of lit windows have ripples of their own, and pass for a smear. */
static pel_blur_answer review_at_night(pel_blur_answer answer, const court *c, const pel_blur_question *q)
{
    if (answer.motion.data || !q->may_have_lamps || c->last != DECODED || !is_night(c))
        return answer;
    const pel_streaks streaks = pel_find_streaks(c->photos[DECODED].grey, c->most);
    if (streaks.count == 0)
        return answer;
    const court rest = convene_without(streaks.marks, c, *q);
    const pel_vec found = answer.blur.kind == PEL_BLUR_NONE ? pel_point_kernel(q->image.run)
                          : answer.kernel.data              ? answer.kernel
                                                            : pel_shaped_kernel(q->image.run, &answer.blur);
    const pel_vec streak = credible_streak(&rest, &streaks);
    if (streak.data && pel_spread_of(found) < OUTGROWN * pel_spread_of(streak))
        return (pel_blur_answer){PEL_BLUR_FOUND, {PEL_BLUR_KERNEL, .size = PEL_AUTO}, streak, .streak = true};
    const candidate heard = hear(&rest, found);
    return heard.merit < LEAST_MERIT && heard.gain < TRACE_OF_GAIN ? as_sharp(c) : answer;
}

pel_blur_answer pel_search_blur(const pel_blur_question *question)
{
    const pel_shape shape = question->image.shape;
    if (pel_min(shape.h, shape.w) < PEL_BLUR_LEAST_PICTURE)
        pel_run_blame(question->image.run, "image", PEL_ERR_SHAPE,
                      "a %zux%zu picture is too small to fit a blur to", shape.w, shape.h);
    if (!pel_run_ok(question->image.run))
        return without_blur(PEL_BLUR_ELUSIVE);
    const court c = convene(question);
    if (question->family != PEL_BLUR_AUTO)
        return search_family(&c, question->family);
    return review_at_night(search_all(&c, question), &c, question);
}
