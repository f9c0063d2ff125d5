/* Streaks as evidence of a kernel are the idea of Hu et al. (2014). */
#include "estimate/blur/streaks.h"

#include "base/filter.h"
#include "estimate/blur/marks.h"
#include "estimate/blur/support.h"

enum {
    MOST_SHAPES = 160,
    LEAST_LENGTH = 7,  /* A shorter blur is left to the edges. */
    FEWEST_OTHERS = 2, /* So many other shapes must be like a streak. */
    SLACK = 2,         /* How far clipping may move a shape's centre. */
};

/* A thin thing is at most twice this radius thick: so many pixels, or this share of the shorter side. */
static const double LEAST_RADIUS = 4, RADIUS_SHARE = 0.004;

/* In light above the ground: where a shape ends, and what its peak must reach. */
static const double OUTLINE = 0.06, BRIGHT = 0.2;

/* The correlation from which two shapes are alike. */
static const double ALIKE = 0.85;

/* The picture less its opening (the white top-hat). */
static pel_vec thin_things(pel_vec light)
{
    const size_t radius =
        (size_t)fmax(LEAST_RADIUS, RADIUS_SHARE * (double)pel_min(light.shape.h, light.shape.w));
    const pel_vec thin = pel_vec_clone(light);
    pel_vec_spread_extreme(thin, radius, -1);
    pel_vec_spread_extreme(thin, radius, 1);
    pel_vec_combine(thin, 1, light, -1, thin);
    return thin;
}

/* An island's pixels as a kernel. No data if it is too faint, short or long, or if the frame cuts it. */
static pel_vec shape_of(pel_vec thin, const size_t *places, size_t count, size_t most)
{
    const size_t w = thin.shape.w;
    size_t top = SIZE_MAX, left = SIZE_MAX, bottom = 0, right = 0;
    float peak = 0;
    for (const size_t *p = places; p < places + count; p++) {
        top = pel_min(top, *p / w), bottom = pel_max(bottom, *p / w + 1);
        left = pel_min(left, *p % w), right = pel_max(right, *p % w + 1);
        peak = fmaxf(peak, thin.data[*p]);
    }
    const size_t length = pel_max(bottom - top, right - left);
    if (peak < BRIGHT || length < LEAST_LENGTH || length > 2 * most || top == 0 || left == 0 ||
        bottom == thin.shape.h || right == w)
        return (pel_vec){0};
    const pel_vec shape = pel_vec_resized(thin, (bottom - top) | 1, (right - left) | 1);
    pel_vec_fill(shape, 0);
    for (const size_t *p = places; p < places + count && shape.data; p++)
        shape.data[(*p / w - top) * shape.shape.w + *p % w - left] = thin.data[*p];
    return pel_trim_kernel(shape);
}

static size_t gather_shapes(pel_vec shapes[MOST_SHAPES], pel_vec thin, pel_vec marks, size_t most)
{
    const pel_vec rest = pel_vec_clone(marks);
    size_t *places = pel_run_alloc_on(thin.run, &pel_host_allocator, (size_t)pel_vec_dot(marks, marks) + 1,
                                      sizeof *places);
    size_t count = 0;
    for (size_t i = 0; i < pel_vec_size(rest) && count < MOST_SHAPES && pel_run_ok(thin.run); i++) {
        if (rest.data[i] > 0) {
            shapes[count] = shape_of(thin, places, pel_take_island(places, rest, i, 1), most);
            count += shapes[count].data != NULL;
        }
    }
    return pel_run_ok(thin.run) ? count : 0;
}

/* Their correlation, at the best shift near their centres. */
static double likeness(pel_vec a, pel_vec b)
{
    if (pel_vec_size(a) > 3 * pel_vec_size(b) || pel_vec_size(b) > 3 * pel_vec_size(a))
        return 0;
    const pel_mark mark = pel_run_mark(a.run);
    const pel_vec moved = pel_vec_like(a);
    const ptrdiff_t top = ((ptrdiff_t)b.shape.h - (ptrdiff_t)a.shape.h) / 2,
                    left = ((ptrdiff_t)b.shape.w - (ptrdiff_t)a.shape.w) / 2;
    double best = 0;
    for (ptrdiff_t y = -SLACK; y <= SLACK; y++) {
        for (ptrdiff_t x = -SLACK; x <= SLACK; x++) {
            pel_vec_window(moved, b, top + y, left + x, PEL_EDGE_ZERO);
            best = fmax(best, pel_vec_dot(a, moved));
        }
    }
    pel_run_release(a.run, mark);
    return best / (pel_vec_norm(a) * pel_vec_norm(b));
}

/* Small blobs are all much alike, so a shape's copies count by its spread. Returns `count` if none recurs. */
static size_t most_telling(const pel_vec *shapes, size_t count)
{
    size_t others[MOST_SHAPES] = {0}, best = count;
    double most = 0;
    for (size_t i = 0; i < count && pel_run_poll(shapes[i].run); i++) {
        for (size_t j = i + 1; j < count; j++) {
            const bool alike = likeness(shapes[i], shapes[j]) >= ALIKE;
            others[i] += alike, others[j] += alike;
        }
        const double weight = others[i] >= FEWEST_OTHERS ? (double)others[i] * pel_spread_of(shapes[i]) : 0;
        best = weight > most ? i : best;
        most = fmax(most, weight);
    }
    return best;
}

pel_streaks pel_find_streaks(pel_vec light, size_t most)
{
    const pel_vec thin = thin_things(light);
    pel_streaks found = {.marks = pel_vec_like(light)};
    PEL_MAP(found.marks, ABOVE, .a = thin, .p = OUTLINE);
    pel_vec shapes[MOST_SHAPES];
    const size_t count = gather_shapes(shapes, thin, found.marks, most), best = most_telling(shapes, count);
    for (size_t i = 0; i < count && best < count && found.count < PEL_MOST_STREAKS; i++)
        if (likeness(shapes[best], shapes[i]) >= ALIKE)
            found.kernels[found.count++] = shapes[i];
    pel_widen(found.marks, 3);
    return found;
}
