#include "priors/adapters/slices.h"

#include "base/memory.h"

/* Slices go to the prior in batches of about so many pixels. */
enum { BATCH_PIXELS = 1 << 18 };

typedef struct sliced_prior {
    pel_prior base;
    const pel_prior *inner;
} sliced_prior;

static void denoise_slices(const pel_prior *inner, pel_vec x, pel_vec z, double tau, pel_request request)
{
    const size_t slices = pel_vec_planes(z), most = 1 + BATCH_PIXELS / (z.shape.h * z.shape.w + 1);
    for (size_t first = 0; first < slices && pel_run_poll(x.run); first += most) {
        pel_vec out = pel_vec_plane(x, first), in = pel_vec_plane(z, first);
        out.shape.n = in.shape.n = pel_min(most, slices - first);
        inner->ops->denoise(inner, out, in, tau, request);
    }
}

/* out[y][x][z] = in[z][y][x], in place. Three turns give the volume back. */
static pel_vec turn(pel_vec v)
{
    const pel_shape s = v.shape;
    const pel_mark mark = pel_run_mark(v.run);
    pel_vec in = pel_vec_on_host(v);
    in.shape = (pel_shape){1, 1, s.slices, s.h * s.w};
    const pel_vec out = pel_vec_resized(in, in.shape.w, in.shape.h);
    pel_vec_transpose(out, in);
    pel_vec_copy(v, out);
    pel_run_release(v.run, mark);
    v.shape = (pel_shape){1, 1, s.w, s.slices, s.h};
    return v;
}

static void sliced_denoise(const pel_prior *prior, pel_vec x, pel_vec z, double tau, pel_request request)
{
    const pel_mark mark = pel_run_mark(x.run);
    pel_vec noisy = pel_vec_clone(z), clean = pel_vec_like(z);
    request.keep = PEL_KEEP_NOTHING;
    pel_vec_fill(x, 0);
    for (int axis = 0; axis < 3; axis++) {
        clean.shape = noisy.shape;
        denoise_slices(((const sliced_prior *)prior)->inner, clean, noisy, tau, request);
        pel_vec_combine(x, 1, x, 1.0 / 3, clean);
        x = turn(x);
        noisy = turn(noisy);
    }
    pel_run_release(x.run, mark);
}

const pel_prior *pel_sliced_prior(pel_run *run, const pel_prior *inner)
{
    static const pel_prior_ops ops = {.denoise = sliced_denoise};
    sliced_prior *s = pel_run_alloc(run, 1, sizeof *s);
    if (!s)
        return inner;
    *s = (sliced_prior){*inner, inner};
    s->base.ops = &ops;
    return &s->base;
}
