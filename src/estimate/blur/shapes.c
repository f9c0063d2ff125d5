#include "estimate/blur/shapes.h"

#include "estimate/spectrum.h"
#include "job/kernel.h"

/* For each family: the least size that can be told from a sharp picture, and the least that leaves ripples.
 */
static const struct {
    double least, rippling;
} sizes[] = {[PEL_BLUR_GAUSSIAN] = {0.5, INFINITY}, [PEL_BLUR_DISK] = {1, 2}, [PEL_BLUR_LINE] = {3, 4}};

/* In the logarithm of the size. The first moves the tenth zero by less than half the way to the next. */
static const double RIPPLE_STEP = 0.04;
static const double DECAY_STEP = 0.2;

/* In cycles a pixel. Above it, JPEG has shaped the spectrum more than the blur. */
static const double HIGHEST = 0.3;

typedef double merit_fn(pel_run *run, const void *evidence, const pel_blur *blur);

/* Compass search, in the logarithm of the size and in radians. */
static pel_blur climb(pel_run *run, merit_fn *merit, const void *evidence, pel_blur best, double step)
{
    enum { MAX_MOVES = 30 };
    double highest = merit(run, evidence, &best);
    for (int move = 0; move < MAX_MOVES && step > 0.002 && pel_run_poll(run); move++) {
        const pel_blur from = best;
        const double before = highest;
        for (int direction = 0; direction < (best.kind == PEL_BLUR_LINE ? 4 : 2); direction++) {
            pel_blur next = from;
            const double change = direction % 2 ? -step : step;
            if (direction < 2)
                next.size *= exp(change);
            else
                next.angle = fmod(next.angle + change * 180 / M_PI + 180, 180);
            const double value = merit(run, evidence, &next);
            best = value > highest ? next : best;
            highest = fmax(highest, value);
        }
        step /= highest > before ? 1 : 2;
    }
    /* As printed, so that giving those numbers repeats the result. */
    return (pel_blur){best.kind, round(best.size * 100) / 100, .angle = round(best.angle * 10) / 10};
}

/* ---- By ripples. ---- */

static pel_shape_fit best_turn(const pel_ripples *ripples, pel_blur blur, size_t turns)
{
    const pel_mark mark = pel_run_mark(ripples->seen.run);
    const pel_vec expected = pel_ripple_of_shape(ripples, &blur);
    pel_shape_fit best = {blur, pel_match_ripples(ripples, expected, 0)};
    for (size_t turn = 1; turn < turns; turn++) {
        const pel_match match = pel_match_ripples(ripples, expected, turn);
        if (match.gain > best.match.gain) {
            best.blur.angle = blur.angle + 180. * (double)turn / PEL_RAYS;
            best.match = match;
        }
    }
    pel_run_release(expected.run, mark);
    return best;
}

static double ripple_merit(__attribute__((unused)) pel_run *run, const void *ripples, const pel_blur *blur)
{
    return blur->size < sizes[blur->kind].rippling ? -1 : best_turn(ripples, *blur, 1).match.gain;
}

pel_shape_fit pel_shape_by_ripples(const pel_ripples *ripples, pel_blur_kind kind, size_t most)
{
    pel_run *run = ripples->seen.run;
    const bool line = kind == PEL_BLUR_LINE;
    const double least = sizes[kind].rippling, range = log((double)most * (line ? 2 : 1) / least);
    pel_shape_fit best = {.blur = {kind, .size = least}};
    for (int i = 0; i * RIPPLE_STEP <= range && pel_run_poll(run); i++) {
        const pel_blur blur = {kind, .size = least * exp(i * RIPPLE_STEP)};
        const pel_shape_fit fit = best_turn(ripples, blur, line ? PEL_RAYS : 1);
        best = fit.match.gain > best.match.gain ? fit : best;
    }
    return best_turn(ripples, climb(run, ripple_merit, ripples, best.blur, RIPPLE_STEP / 2), 1);
}

/* ---- By decay: maximum likelihood under the model of spectrum.h. ---- */

static double decay_merit(pel_run *run, const void *observed, const pel_blur *blur)
{
    const pel_mark mark = pel_run_mark(run);
    const double misfit = pel_fit_spectrum(observed, pel_shaped_kernel(run, blur)).misfit;
    pel_run_release(run, mark);
    return -misfit;
}

pel_blur pel_shape_by_decay(const pel_photo *photo, pel_blur guess)
{
    const pel_blur_kind kind = guess.kind;
    enum { TILE = 256, ANGLES = 8, TILE_IN_DEVIATIONS = 12 };
    pel_run *run = photo->grey.run;
    const pel_mark mark = pel_run_mark(run);
    const size_t side = pel_tile_side(photo->grey.shape, TILE), angles = kind == PEL_BLUR_LINE ? ANGLES : 1;
    const pel_observed_spectrum observed = pel_observe_spectrum(photo->grey, side, HIGHEST);
    const double least = sizes[kind].least;
    const double range = log(fmin(2 * sizes[kind].rippling, (double)side / TILE_IN_DEVIATIONS) / least);
    pel_blur best = guess.size > 0 ? guess : (pel_blur){kind, .size = least};
    double highest = decay_merit(run, &observed, &best);
    for (int i = 0; i * DECAY_STEP <= range; i++) {
        for (size_t j = 0; j < angles && pel_run_poll(run); j++) {
            const pel_blur blur = {kind, least * exp(i * DECAY_STEP), .angle = 180. * (double)j / ANGLES};
            const double value = decay_merit(run, &observed, &blur);
            best = value > highest ? blur : best;
            highest = fmax(highest, value);
        }
    }
    best = climb(run, decay_merit, &observed, best, DECAY_STEP / 2);
    best.size = best.size < least ? 0 : best.size;
    pel_run_release(run, mark);
    return best;
}
