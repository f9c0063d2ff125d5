/* Maximum likelihood under the model of spectrum.h. The likelihood has a peak wherever some of the kernel's
 * zeros line up with the picture's, so a grid over coarse spectra comes first, and a climb on finer ones
 * after it. */
#include "estimate/blur_fit.h"

#include "base/memory.h"

#include "estimate/spectrum.h"
#include "job/kernel.h"

#include <stdlib.h>

static const double HIGHEST =
    0.3; /* In cycles a pixel. Above it, JPEG has shaped the spectrum more than the blur. */

enum { MAX_CANDIDATES = 4096, FINALISTS = 3 };

typedef struct candidate {
    pel_blur blur;
    double misfit;
} candidate;

static double misfit_of(pel_run *run, const pel_observed_spectrum *observed, const pel_blur *blur)
{
    const pel_mark mark = pel_run_mark(run);
    const double misfit = pel_fit_spectrum(observed, pel_shaped_kernel(run, blur)).misfit;
    pel_run_release(run, mark);
    return misfit;
}

double pel_least_blur(pel_blur_kind kind)
{
    return kind == PEL_BLUR_LINE ? 3 : kind == PEL_BLUR_DISK ? 1 : 0.5;
}

/* Sizes in steps that move a zero by well under the gap to the next, and angles that move a line's ends by a
 * pixel. */
static size_t lay_grid(candidate *grid, pel_blur_kind kind, size_t side)
{
    const bool line = kind == PEL_BLUR_LINE;
    const double least = pel_least_blur(kind), ratio = line ? 1.12 : 1.04;
    const double most = (double)side / (line ? 2.5 : kind == PEL_BLUR_DISK ? 5 : 12);
    size_t count = 0;
    for (int step = 0; least * pow(ratio, step) <= most; step++) {
        const double size = least * pow(ratio, step);
        const size_t angles = line ? pel_min(2 * (size_t)(0.7 * size + 2), 90) : 1;
        for (size_t i = 0; i < angles && count < MAX_CANDIDATES; i++)
            grid[count++].blur = (pel_blur){kind, size, .angle = 180 * (double)i / (double)angles};
    }
    return count;
}

typedef struct search {
    const pel_observed_spectrum *observed;
    candidate *grid;
    pel_run *runs; /* One for each worker. */
} search;

static void score_candidate(void *context, size_t index, size_t worker)
{
    const search *s = context;
    s->grid[index].misfit = misfit_of(&s->runs[worker], s->observed, &s->grid[index].blur);
}

static void score_grid(pel_run *run, const pel_observed_spectrum *observed, candidate *grid, size_t count)
{
    pel_run *runs = pel_run_alloc(run, run->threads, sizeof *runs);
    if (!runs)
        return;
    for (size_t i = 0; i < run->threads; i++)
        runs[i] = pel_run_begin(1);
    pel_run_parallel(run, count, 16, score_candidate, &(search){observed, grid, runs});
    for (size_t i = 0; i < run->threads; i++)
        pel_run_end(&runs[i], pel_run_ok(run) ? &run->error : NULL);
}

/* Compass search, in the logarithm of the size and in the sideways travel of a line's ends. */
static candidate climb(pel_run *run, const pel_observed_spectrum *observed, pel_blur start)
{
    enum { MAX_MOVES = 40 };
    candidate best = {start, misfit_of(run, observed, &start)};
    double step = 0.04;
    for (int move = 0; move < MAX_MOVES && step > 0.002; move++) {
        const candidate before = best;
        for (int direction = 0; direction < (start.kind == PEL_BLUR_LINE ? 4 : 2); direction++) {
            pel_blur next = before.blur;
            const double change = direction % 2 ? -step : step;
            if (direction < 2)
                next.size *= exp(change);
            else
                next.angle = fmod(next.angle + change * 180 / M_PI + 180, 180);
            const double misfit = misfit_of(run, observed, &next);
            best = misfit < best.misfit ? (candidate){next, misfit} : best;
        }
        step /= best.misfit < before.misfit ? 1 : 2;
    }
    return best;
}

static int by_misfit(const void *a, const void *b)
{
    const double first = ((const candidate *)a)->misfit, second = ((const candidate *)b)->misfit;
    return (first > second) - (first < second);
}

/* Small tiles give a steadier periodogram, but larger pictures tend to have wider blurs. */
static size_t coarse_side(pel_shape image)
{
    return pel_tile_side(image, pel_min(image.h, image.w) >= 1024 ? 256 : 128);
}

pel_blur pel_find_blur(pel_vec image, pel_blur_kind kind)
{
    pel_run *run = image.run;
    const size_t side = coarse_side(image.shape);
    if (!side)
        pel_run_blame(run, "image", PEL_ERR_SHAPE, "a %zux%zu picture is too small to fit a blur to",
                      image.shape.w, image.shape.h);
    const pel_mark mark = pel_run_mark(run);
    candidate *grid = pel_run_alloc(run, MAX_CANDIDATES, sizeof *grid),
              best = {{.kind = kind, .size = 1}, INFINITY};
    if (!grid)
        return best.blur;
    const pel_observed_spectrum observed = pel_observe_spectrum(image, side, HIGHEST);
    const size_t count = lay_grid(grid, kind, side);
    score_grid(run, &observed, grid, count);
    qsort(grid, count, sizeof *grid, by_misfit);
    for (size_t i = 0; i < FINALISTS && pel_run_ok(run); i++) {
        const candidate summit = climb(run, &observed, grid[i].blur);
        best = summit.misfit < best.misfit ? summit : best;
    }
    pel_run_release(run, mark);
    return best.blur;
}

pel_blur pel_refine_blur(pel_vec image, pel_blur blur)
{
    if (!pel_run_ok(image.run))
        return blur;
    const pel_mark mark = pel_run_mark(image.run);
    const pel_observed_spectrum observed =
        pel_observe_spectrum(image, pel_tile_side(image.shape, 2 * coarse_side(image.shape)), HIGHEST);
    blur = climb(image.run, &observed, blur).blur;
    pel_run_release(image.run, mark);
    /* As printed, so that giving those numbers repeats the result. */
    blur.size = round(blur.size * 100) / 100;
    blur.angle = round(blur.angle * 10) / 10;
    return blur;
}
