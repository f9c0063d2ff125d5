/* Marks are gathered on a grid of cells. That is cut at its wide gaps, again and again, and what is then
 * still too large is cut evenly. */
#include "base/regions.h"

enum {
    CELL = 16,
    PHASES = 8, /* Windows start at multiples of this, so a network's and a JPEG's grids stay in place. */
    MARKED_PIXELS = 1 << 20, /* The most in a core around marks. */
    LEAST_SIDE_IN_HALOS = 8, /* Of a core that was cut for its size. */
};

/* ---- Even cuts. ---- */

typedef struct grid {
    size_t rows, columns;
} grid;

/* Each cut goes across the longer side, so that the halos stay short. */
static grid grid_for(pel_rect r, size_t halo, size_t pixels)
{
    for (grid g = {1, 1};;) {
        const size_t h = r.height / g.rows, w = r.width / g.columns;
        size_t *count = h > w ? &g.rows : &g.columns;
        if (h * w <= pixels || (h > w ? r.height : r.width) / (*count + 1) < LEAST_SIDE_IN_HALOS * halo)
            return g;
        ++*count;
    }
}

static pel_rect widened(pel_rect r, size_t by, pel_shape picture)
{
    const size_t x = (r.x - pel_min(r.x, by)) / PHASES * PHASES,
                 y = (r.y - pel_min(r.y, by)) / PHASES * PHASES;
    return (pel_rect){x, y, pel_min(r.x + r.width + by, picture.w) - x,
                      pel_min(r.y + r.height + by, picture.h) - y};
}

typedef struct list {
    pel_regions regions; /* Without room for them, they are only counted. */
    pel_shape picture;
    size_t halo, pixels;
} list;

static void add_evenly(list *l, pel_rect r)
{
    const grid g = grid_for(r, l->halo, l->pixels);
    for (size_t i = 0; i < g.rows * g.columns && l->regions.at; i++) {
        const size_t row = i / g.columns, column = i % g.columns;
        const size_t left = column * r.width / g.columns, top = row * r.height / g.rows;
        const pel_rect core = {r.x + left, r.y + top, (column + 1) * r.width / g.columns - left,
                               (row + 1) * r.height / g.rows - top};
        l->regions.at[l->regions.count + i] = (pel_region){core, widened(core, l->halo, l->picture)};
    }
    l->regions.count += g.rows * g.columns;
}

static void make_room(list *l, pel_run *run)
{
    l->regions = (pel_regions){0, pel_run_alloc(run, l->regions.count, sizeof(pel_region))};
}

pel_regions pel_regions_covering(pel_run *run, pel_shape picture, size_t halo, size_t pixels)
{
    const pel_rect all = {0, 0, picture.w, picture.h};
    list l = {{0}, picture, halo, pixels};
    add_evenly(&l, all);
    make_room(&l, run);
    add_evenly(&l, all);
    return pel_run_ok(run) ? l.regions : (pel_regions){0};
}

pel_rect pel_largest_window(pel_shape picture, size_t halo, size_t pixels)
{
    const grid g = grid_for((pel_rect){0, 0, picture.w, picture.h}, halo, pixels);
    return (pel_rect){.width =
                          pel_ceil_div(picture.w, g.columns) + pel_min(g.columns - 1, 2) * (halo + PHASES),
                      .height = pel_ceil_div(picture.h, g.rows) + pel_min(g.rows - 1, 2) * (halo + PHASES)};
}

/* ---- Cuts at gaps. ---- */

typedef struct search {
    list found;
    const bool *marked; /* For each cell. */
    size_t pitch, reach;
    size_t gap; /* So many empty cells keep two windows apart. */
} search;

/* Cells from `from` up to `to`, along the rows (axis 0) and the columns. */
typedef struct box {
    size_t from[2], to[2];
} box;

static bool line_is_marked(const search *s, box b, int axis, size_t line)
{
    for (size_t i = b.from[!axis]; i < b.to[!axis]; i++)
        if (s->marked[axis ? i * s->pitch + line : line * s->pitch + i])
            return true;
    return false;
}

/* The first run of marked lines in the box that has no wide gap. It is empty if there is none. */
static box first_run(const search *s, box b, int axis)
{
    box run = b;
    while (run.from[axis] < b.to[axis] && !line_is_marked(s, b, axis, run.from[axis]))
        run.from[axis]++;
    run.to[axis] = run.from[axis];
    for (size_t line = run.from[axis]; line < pel_min(b.to[axis], run.to[axis] + s->gap); line++)
        run.to[axis] = line_is_marked(s, b, axis, line) ? line + 1 : run.to[axis];
    return run;
}

/* `settled` says that the box cannot be cut or shrunk along the other axis. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void cut_at_gaps(search *s, box b, int axis, bool settled)
{
    for (box rest = b, run; (run = first_run(s, rest, axis)).from[axis] < b.to[axis];
         rest.from[axis] = run.to[axis]) {
        const bool unchanged = run.from[axis] == b.from[axis] && run.to[axis] == b.to[axis];
        const pel_rect r = {CELL * run.from[1], CELL * run.from[0], CELL * (run.to[1] - run.from[1]),
                            CELL * (run.to[0] - run.from[0])};
        if (unchanged && settled)
            add_evenly(&s->found, widened(r, s->reach, s->found.picture));
        else
            cut_at_gaps(s, run, !axis, true);
    }
}

static const bool *marked_cells(pel_vec marks, size_t rows, size_t columns)
{
    bool *marked = pel_run_alloc(marks.run, rows * columns, sizeof *marked);
    for (size_t y = 0; y < marks.shape.h && marked; y++) {
        for (size_t left = 0; left < marks.shape.w; left += CELL) {
            int count = 0;
            for (size_t x = left; x < pel_min(left + CELL, marks.shape.w); x++)
                count += marks.data[y * marks.shape.w + x] > 0;
            marked[y / CELL * columns + left / CELL] |= count > 0;
        }
    }
    return marked;
}

static pel_regions regions_around(pel_vec marks, size_t reach, size_t halo, size_t pixels)
{
    const box all = {{0, 0}, {pel_ceil_div(marks.shape.h, CELL), pel_ceil_div(marks.shape.w, CELL)}};
    search s = {{{0}, marks.shape, halo, pixels},
                marked_cells(marks, all.to[0], all.to[1]),
                all.to[1],
                reach,
                pel_ceil_div(2 * (reach + halo + PHASES), CELL)};
    if (!s.marked)
        return (pel_regions){0};
    cut_at_gaps(&s, all, 0, false);
    make_room(&s.found, marks.run);
    cut_at_gaps(&s, all, 0, false);
    return pel_run_ok(marks.run) ? s.found.regions : (pel_regions){0};
}

pel_regions pel_regions_around(pel_vec marks, size_t reach, size_t halo)
{
    return regions_around(marks, reach, halo, MARKED_PIXELS);
}

pel_regions pel_whole_regions_around(pel_vec marks, size_t halo)
{
    return regions_around(marks, 0, halo, SIZE_MAX);
}

/* ---- Cutting and pasting. ---- */

pel_vec pel_vec_part(pel_vec v, pel_rect part)
{
    if (!v.data)
        return v;
    const pel_vec copy = pel_vec_resized(v, part.height, part.width);
    pel_vec_window(copy, v, (ptrdiff_t)part.y, (ptrdiff_t)part.x, PEL_EDGE_ZERO);
    return copy;
}

void pel_region_put(pel_vec whole, pel_vec window, pel_region region)
{
    const pel_rect core = region.core;
    const size_t top = core.y - region.window.y, left = core.x - region.window.x;
    for (size_t i = 0; i < pel_vec_planes(whole) && pel_run_ok(whole.run); i++)
        for (size_t y = 0; y < core.height; y++)
            memcpy(pel_vec_plane(whole, i).data + (core.y + y) * whole.shape.w + core.x,
                   pel_vec_plane(window, i).data + (top + y) * window.shape.w + left,
                   core.width * sizeof(float));
}

pel_rect pel_rect_scaled(pel_rect r, size_t scale)
{
    return (pel_rect){scale * r.x, scale * r.y, scale * r.width, scale * r.height};
}
