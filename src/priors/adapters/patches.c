#include "priors/adapters/patches.h"

#include "base/memory.h"
#include "pellucid/options.h"

/* The picture is cut into square cells. A patch is a cell with a hole in it, and a halo. The network reaches
 * further, but a wider halo changes the holes' PSNR by less than 0.1 dB. */
enum { LEAST_CELL = 32, MOST_CELL = 256, HALO = 16 };

typedef struct patched_prior {
    pel_prior base;
    const pel_prior *inner;
    size_t side, count; /* Of the patches. */
    pel_rect *cells;
} patched_prior;

/* At the picture's edge a patch moves inwards, since the network must see that edge. */
static size_t patch_start(size_t cell_start, size_t side, size_t length)
{
    return pel_min(cell_start - pel_min(cell_start, HALO), length - side);
}

static void patched_denoise(const pel_prior *prior, pel_vec x, pel_vec z, double tau, pel_request request)
{
    const patched_prior *p = (const patched_prior *)prior;
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec noisy = pel_vec_shaped(z, (pel_shape){p->count, z.shape.c, p->side, p->side});
    const pel_vec change = pel_vec_like(noisy);
    for (size_t i = 0; i < p->count; i++)
        pel_vec_window(pel_vec_item(noisy, i), z, (ptrdiff_t)patch_start(p->cells[i].y, p->side, z.shape.h),
                       (ptrdiff_t)patch_start(p->cells[i].x, p->side, z.shape.w), PEL_EDGE_ZERO);
    p->inner->ops->denoise(p->inner, change, noisy, tau, request);
    pel_vec_combine(change, 1, change, -1, noisy);

    pel_vec_copy(x, z);
    const pel_mark each = pel_run_mark(x.run);
    for (size_t i = 0; i < p->count; i++) {
        const pel_rect cell = p->cells[i];
        const pel_vec core = pel_vec_resized(z, cell.height, cell.width);
        pel_vec_window(core, pel_vec_item(change, i),
                       (ptrdiff_t)(cell.y - patch_start(cell.y, p->side, z.shape.h)),
                       (ptrdiff_t)(cell.x - patch_start(cell.x, p->side, z.shape.w)), PEL_EDGE_ZERO);
        pel_vec_fold(x, core, (ptrdiff_t)cell.y, (ptrdiff_t)cell.x, PEL_EDGE_ZERO);
        pel_run_release(x.run, each);
    }
    pel_run_release(x.run, mark);
}

static bool has_hole(pel_vec known, pel_rect cell)
{
    int holes = 0;
    for (size_t y = cell.y; y < cell.y + cell.height && !holes; y++)
        for (size_t x = cell.x; x < cell.x + cell.width; x++)
            holes += known.data[y * known.shape.w + x] == 0;
    return holes > 0;
}

static patched_prior lay_patches(pel_vec known, size_t cell_side)
{
    const size_t h = known.shape.h, w = known.shape.w;
    patched_prior p = {.side = cell_side + 2 * HALO,
                       .cells =
                           pel_run_alloc(known.run, pel_ceil_div(h, cell_side) * pel_ceil_div(w, cell_side),
                                         sizeof(pel_rect))};
    for (size_t y = 0; y < h && p.cells; y += cell_side) {
        for (size_t x = 0; x < w; x += cell_side) {
            const pel_rect cell = {x, y, pel_min(cell_side, w - x), pel_min(cell_side, h - y)};
            if (has_hole(known, cell))
                p.cells[p.count++] = cell;
        }
    }
    return p;
}

const pel_prior *pel_patched_prior(const pel_prior *inner, pel_vec known)
{
    static const pel_prior_ops ops = {.denoise = patched_denoise};
    patched_prior *best = pel_run_alloc(known.run, 1, sizeof *best);
    size_t least_work = pel_vec_size(known) / 2; /* Which also bounds the memory of the patches. */
    for (size_t cell = LEAST_CELL;
         best && cell <= MOST_CELL && cell + 2 * HALO <= pel_min(known.shape.h, known.shape.w); cell *= 2) {
        const patched_prior p = lay_patches(known, cell);
        if (p.count > 0 && p.count * p.side * p.side < least_work) {
            least_work = p.count * p.side * p.side;
            *best = (patched_prior){*inner, inner, p.side, p.count, p.cells};
            best->base.ops = &ops;
        }
    }
    return best && best->count ? &best->base : inner;
}
