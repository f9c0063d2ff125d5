/* The CPU back end's stencils. Each task is a band of rows in one slice. */
#include "base/cpu.h"
#include "base/memory.h"

enum { BAND = 32 };

typedef struct stencil_work {
    pel_stencil stencil;
    pel_stencil_args args;
    ptrdiff_t sides[3];
} stencil_work;

/* Between the ends of a row all voxels have the same steps to their neighbours, so that loop vectorises. */
#define DEFINE_ROW(NAME, name)                                                                \
    PEL_VECTORISED static void name##_row(const stencil_work *work, ptrdiff_t y, ptrdiff_t z) \
    {                                                                                         \
        const pel_stencil_args args = work->args;                                             \
        const ptrdiff_t w = work->sides[0], first = (z * work->sides[1] + y) * w;             \
        pel_neighbours n = pel_neighbours_of((ptrdiff_t[]){0, y, z}, work->sides);            \
        pel_stencil_##name(args, first, n);                                                   \
        n.back[0] = -1;                                                                       \
        n.on[0] = 1;                                                                          \
        PEL_INDEPENDENT for (ptrdiff_t i = first + 1; i < first + w - 1; i++)                 \
            pel_stencil_##name(args, i, n);                                                   \
        n.on[0] = 1 - w;                                                                      \
        if (w > 1)                                                                            \
            pel_stencil_##name(args, first + w - 1, n);                                       \
    }
PEL_STENCILS(DEFINE_ROW)

static void run_band(void *context, size_t index, __attribute__((unused)) size_t worker)
{
#define ROW(NAME, name) name##_row,
    static void (*const rows[])(const stencil_work *, ptrdiff_t, ptrdiff_t) = {PEL_STENCILS(ROW)};
    const stencil_work *work = context;
    const size_t h = (size_t)work->sides[1], bands = pel_ceil_div(h, BAND), first = index % bands * BAND;
    for (size_t y = first; y < pel_min(first + BAND, h); y++)
        rows[work->stencil](work, (ptrdiff_t)y, (ptrdiff_t)(index / bands));
}

void pel_cpu_stencil(pel_vec out, pel_stencil stencil, const pel_stencil_args *args)
{
    const size_t slices = pel_shape_slices(out.shape);
    stencil_work work = {stencil, *args, {(ptrdiff_t)out.shape.w, (ptrdiff_t)out.shape.h, (ptrdiff_t)slices}};
    pel_run_parallel(out.run, slices * pel_ceil_div(out.shape.h, BAND), 128, run_band, &work);
}
