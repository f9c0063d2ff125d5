#include "operators/linop.h"

void pel_linop_forward(const pel_linop *a, pel_vec y, pel_vec x)
{
    if (pel_run_ok(y.run))
        a->ops->forward(a, y, x);
}

void pel_linop_adjoint(const pel_linop *a, pel_vec x, pel_vec y)
{
    if (pel_run_ok(x.run))
        a->ops->adjoint(a, x, y);
}

void pel_linop_analyse(const pel_linop *a, pel_vec m, pel_vec x)
{
    if (pel_run_ok(m.run) && a->ops->analyse)
        a->ops->analyse(a, m, x);
    else
        pel_vec_copy(m, x);
}

void pel_linop_synthesise(const pel_linop *a, pel_vec x, pel_vec m)
{
    if (pel_run_ok(x.run) && a->ops->synthesise)
        a->ops->synthesise(a, x, m);
    else
        pel_vec_copy(x, m);
}

void pel_linop_compose(pel_vec out, pel_linop_fn *second, const pel_linop *a, pel_shape between,
                       pel_linop_fn *first, const pel_linop *b, pel_vec in)
{
    /* A plane at a time takes less memory, and stays in the cache. A GPU would rather have them all. */
    const bool by_plane = a->planewise && b->planewise && out.backend == &pel_cpu_backend;
    const pel_mark mark = pel_run_mark(out.run);
    const pel_vec middle =
        pel_linop_vec(a->planewise ? b : a, between, by_plane ? pel_vec_plane(out, 0) : out);
    for (size_t i = 0; i < (by_plane ? pel_vec_planes(out) : 1); i++) {
        first(b, middle, by_plane ? pel_vec_plane(in, i) : in);
        second(a, by_plane ? pel_vec_plane(out, i) : out, middle);
    }
    pel_run_release(out.run, mark);
}

void pel_linop_forward_modes(const pel_linop *a, pel_vec y, pel_vec m)
{
    if (!pel_run_ok(y.run))
        return;
    if (a->ops->forward_modes)
        a->ops->forward_modes(a, y, m);
    else if (a->ops->synthesise)
        pel_linop_compose(y, pel_linop_forward, a, a->domain, pel_linop_synthesise, a, m);
    else
        a->ops->forward(a, y, m);
}

void pel_linop_adjoint_modes(const pel_linop *a, pel_vec m, pel_vec y)
{
    if (!pel_run_ok(m.run))
        return;
    if (a->ops->adjoint_modes)
        a->ops->adjoint_modes(a, m, y);
    else if (a->ops->analyse)
        pel_linop_compose(m, pel_linop_analyse, a, a->domain, pel_linop_adjoint, a, y);
    else
        a->ops->adjoint(a, m, y);
}

pel_vec pel_linop_vec(const pel_linop *a, pel_shape space, pel_vec batch)
{
    space.n = batch.shape.n;
    if (a->planewise)
        space.c = batch.shape.c;
    return pel_vec_shaped(batch, space);
}
