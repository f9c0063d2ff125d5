#include "priors/adapters/mirror.h"

#include "operators/operators.h"

typedef struct mirrored_prior {
    pel_prior base;
    const pel_prior *inner;
    pel_shape seen;      /* The part of the scene that reaches the measurement. */
    ptrdiff_t top, left; /* Where the frame starts in it. */
    pel_vec copies;      /* How often each pixel of the frame appears there. */
} mirrored_prior;

/* Denoises the mean of each pixel's copies, and reflects the result. */
static void mirrored_denoise(const pel_prior *prior, pel_vec x, pel_vec z, double tau, pel_request request)
{
    const mirrored_prior *m = (const mirrored_prior *)prior;
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec mean = pel_vec_resized(z, m->copies.shape.h, m->copies.shape.w);
    const pel_vec seen = pel_vec_resized(z, m->seen.h, m->seen.w);
    pel_vec_window(seen, z, 0, 0, PEL_EDGE_ZERO);
    pel_vec_fill(mean, 0);
    pel_vec_fold(mean, seen, -m->top, -m->left, PEL_EDGE_MIRROR);
    PEL_MAP(mean, QUOTIENT, .a = mean, .b = m->copies, .p = 1);

    pel_vec clean = seen;
    clean.shape = mean.shape;
    m->inner->ops->denoise(m->inner, clean, mean, tau, request);
    pel_vec_window(x, clean, -m->top, -m->left, PEL_EDGE_MIRROR);
    pel_run_release(x.run, mark);
}

const pel_prior *pel_mirrored_prior(pel_run *run, const pel_prior *inner, pel_shape frame, pel_shape kernel)
{
    static const pel_prior_ops ops = {.denoise = mirrored_denoise};
    mirrored_prior *m = pel_run_alloc(run, 1, sizeof *m);
    if (!m)
        return NULL;
    *m = (mirrored_prior){*inner,
                          inner,
                          {1, 1, frame.h + kernel.h - 1, frame.w + kernel.w - 1},
                          (ptrdiff_t)pel_blur_margin(kernel.h),
                          (ptrdiff_t)pel_blur_margin(kernel.w),
                          pel_vec_new(run, (pel_shape){1, 1, frame.h, frame.w})};
    m->base.ops = &ops;
    const pel_mark mark = pel_run_mark(run);
    const pel_vec ones = pel_vec_new(run, m->seen);
    pel_vec_fill(ones, 1);
    pel_vec_fill(m->copies, 0);
    pel_vec_fold(m->copies, ones, -m->top, -m->left, PEL_EDGE_MIRROR);
    pel_run_release(run, mark);
    return pel_run_ok(run) ? &m->base : NULL;
}
