#include "priors/tiles.h"

#include "base/memory.h"

enum {
    MAX_SIDE = 1 << 14,
    LEAST_SIDE_IN_OVERLAPS = 3, /* Keeps the halos' extra work under 2.25 times, whatever the memory. */
};

static pel_tile_axis cover(size_t length, size_t side, size_t overlap)
{
    return (pel_tile_axis){length, side, length <= side ? 1 : pel_ceil_div(length - overlap, side - overlap),
                           overlap};
}

/* As few tiles as sides of up to `limit` allow, and as small as that many can be. */
static pel_tile_axis cover_tightly(size_t length, size_t limit, size_t overlap, size_t multiple)
{
    const size_t count = cover(length, limit / multiple * multiple, overlap).count;
    return cover(length, pel_round_up(pel_ceil_div(length + (count - 1) * overlap, count), multiple),
                 overlap);
}

static double work(const pel_tiling *t)
{
    return (double)pel_tiling_count(t) * (double)(t->rows.side * t->columns.side);
}

pel_tiling pel_tiling_with_halo(size_t h, size_t w, const pel_geometry *geometry, double pixels)
{
    const size_t multiple = geometry->multiple, overlap = pel_round_up(2 * geometry->halo, multiple);
    const size_t least = overlap + multiple, most = pel_max(MAX_SIDE, least);
    pixels = fmax(pixels, pow((double)pel_max(LEAST_SIDE_IN_OVERLAPS * overlap, least), 2));
    h = pel_round_up(h, multiple);
    w = pel_round_up(w, multiple);

    pel_tiling best = {0};
    for (size_t limit = least; limit <= pel_min(most, h + least); limit += multiple) {
        pel_tiling t = {.rows = cover_tightly(h, limit, overlap, multiple)};
        const size_t widest = (size_t)fmin(pixels / (double)t.rows.side, (double)most);
        if (widest < pel_min(least, w))
            break;
        t.columns = cover_tightly(w, widest, overlap, multiple);
        if (!best.rows.count || work(&t) < work(&best))
            best = t;
    }
    return best;
}

pel_tiling pel_tiling_with_fades(size_t h, size_t w, size_t tile_h, size_t tile_w)
{
    return (pel_tiling){cover(h, tile_h, tile_h / 4), cover(w, tile_w, tile_w / 4), .fades = true};
}

/* A tile's place along one axis, and its core's place within it. */
typedef struct stretch {
    ptrdiff_t start;
    size_t core_start, core_length;
} stretch;

/* Neighbours meet in the middle of their overlap. The last tile moves back to end with the image, because the
 * network must see its edge there. */
static stretch halo_stretch(const pel_tile_axis *a, size_t i)
{
    const size_t step = a->side - a->overlap, start = pel_min(i * step, a->length - a->side);
    const size_t from = i == 0 ? 0 : i * step + a->overlap / 2;
    const size_t to = i + 1 == a->count ? a->length : (i + 1) * step + a->overlap / 2;
    return (stretch){(ptrdiff_t)start, from - start, to - from};
}

/* Evenly spread, or centred on an image that is smaller than a tile. */
static stretch fading_stretch(const pel_tile_axis *a, size_t i)
{
    const ptrdiff_t spare = (ptrdiff_t)a->length - (ptrdiff_t)a->side;
    return (stretch){a->count == 1 ? spare / 2 : (ptrdiff_t)i * spare / (ptrdiff_t)(a->count - 1), 0,
                     a->side};
}

/* A Hann window over tile i, at a position in the image. */
static double bump(const pel_tile_axis *a, size_t i, ptrdiff_t position)
{
    const double u = ((double)(position - fading_stretch(a, i).start) + 0.5) / (double)a->side;
    return 0 < u && u < 1 ? pow(sin(M_PI * u), 2) : 0;
}

/* Tile i's share of all the bumps. Three or more tiles lie over 3/8 of a side apart, so only two on each side
 * can reach it. */
static void fade(float *weights, const pel_tile_axis *a, size_t i)
{
    for (size_t k = 0; k < a->side; k++) {
        const ptrdiff_t position = fading_stretch(a, i).start + (ptrdiff_t)k;
        double sum = 0;
        for (size_t j = i - pel_min(i, 2); j < pel_min(i + 3, a->count); j++)
            sum += bump(a, j, position);
        weights[k] = (float)(bump(a, i, position) / sum);
    }
}

static pel_vec fading_weights(const pel_tiling *t, size_t row, size_t column, pel_run *run)
{
    const size_t h = t->rows.side, w = t->columns.side;
    const pel_vec weights = pel_vec_host(run, (pel_shape){1, 1, h, w});
    float *down = pel_run_alloc(run, h + w, sizeof *down);
    if (!down)
        return weights;
    float *across = down + h;
    fade(down, &t->rows, row);
    fade(across, &t->columns, column);
    for (size_t y = 0; y < h; y++)
        for (size_t x = 0; x < w; x++)
            weights.data[y * w + x] = down[y] * across[x];
    return pel_vec_on_device(weights);
}

pel_tile pel_tiling_tile(const pel_tiling *t, size_t index, pel_run *run)
{
    const size_t row = index / t->columns.count, column = index % t->columns.count;
    const stretch down = (t->fades ? fading_stretch : halo_stretch)(&t->rows, row);
    const stretch across = (t->fades ? fading_stretch : halo_stretch)(&t->columns, column);
    pel_tile tile = {.top = down.start,
                     .left = across.start,
                     .core_top = (ptrdiff_t)down.core_start,
                     .core_left = (ptrdiff_t)across.core_start};
    /* Cores differ in size. Asking for a whole tile's lets one block of scratch serve them all. */
    tile.core = pel_vec_new(run, (pel_shape){1, 1, t->rows.side, t->columns.side});
    tile.core.shape = (pel_shape){1, 1, down.core_length, across.core_length};
    if (t->fades && pel_tiling_count(t) > 1)
        tile.weights = fading_weights(t, row, column, run);
    return tile;
}

void pel_tile_cut(const pel_tile *tile, pel_vec piece, pel_vec image)
{
    pel_vec_window(piece, image, tile->top, tile->left, PEL_EDGE_MIRROR);
}

void pel_tile_cut_adjoint(const pel_tile *tile, pel_vec image, pel_vec piece)
{
    pel_vec_fold(image, piece, tile->top, tile->left, PEL_EDGE_MIRROR);
}

static void weigh_core(const pel_tile *tile, double gain)
{
    pel_vec_scale(tile->core, gain, tile->core);
    if (tile->weights.data)
        pel_vec_multiply(tile->core, tile->core, tile->weights);
}

void pel_tile_paste(const pel_tile *tile, pel_vec image, double gain, pel_vec piece)
{
    pel_vec_window(tile->core, piece, tile->core_top, tile->core_left, PEL_EDGE_ZERO);
    weigh_core(tile, gain);
    pel_vec_fold(image, tile->core, tile->top + tile->core_top, tile->left + tile->core_left, PEL_EDGE_ZERO);
}

void pel_tile_paste_adjoint(const pel_tile *tile, pel_vec piece, double gain, pel_vec image)
{
    pel_vec_window(tile->core, image, tile->top + tile->core_top, tile->left + tile->core_left,
                   PEL_EDGE_ZERO);
    weigh_core(tile, gain);
    pel_vec_window(piece, tile->core, -tile->core_top, -tile->core_left, PEL_EDGE_ZERO);
}
