#include "priors/adapters/turned.h"

typedef struct turned_prior {
    pel_prior base;
    const pel_prior *inner;
    size_t pass;
} turned_prior;

static void turned_denoise(const pel_prior *prior, pel_vec x, pel_vec z, double tau, pel_request request)
{
    const turned_prior *t = (const turned_prior *)prior;
    const pel_mark mark = pel_run_mark(x.run);

    /* The four mirror images first, then the same at each phase of a network's 8-pixel grid. */
    const size_t down = t->pass / 4 % 8, right = 3 * down % 8;
    const pel_vec seen = pel_vec_resized(z, z.shape.h + down, z.shape.w + right), clean = pel_vec_like(seen);

    /* One whole side past its edge, a symmetric extension is the mirror image. */
    const size_t rows = t->pass & 1, columns = t->pass >> 1 & 1;
    pel_vec_window(seen, z, (ptrdiff_t)(rows * z.shape.h) - (ptrdiff_t)down,
                   (ptrdiff_t)(columns * z.shape.w) - (ptrdiff_t)right, PEL_EDGE_SYMMETRIC);
    t->inner->ops->denoise(t->inner, clean, seen, tau, request);
    pel_vec_window(x, clean, (ptrdiff_t)(rows ? seen.shape.h : down),
                   (ptrdiff_t)(columns ? seen.shape.w : right), PEL_EDGE_SYMMETRIC);
    pel_run_release(x.run, mark);
}

const pel_prior *pel_turned_prior(pel_run *run, const pel_prior *inner, size_t pass)
{
    static const pel_prior_ops ops = {.denoise = turned_denoise};
    turned_prior *t = pass ? pel_run_alloc(run, 1, sizeof *t) : NULL;
    if (!t)
        return inner;
    *t = (turned_prior){*inner, inner, pass};
    t->base.ops = &ops;
    return &t->base;
}
