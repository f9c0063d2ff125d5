/* diag(after) A diag(before) */
#include "operators/operators.h"

typedef struct rescaled {
    pel_linop base;
    const pel_linop *inner;
    pel_vec before, after;
} rescaled;

/* out = last * apply(inner, first * in) */
static void apply_between(pel_vec out, pel_vec last, pel_linop_fn *apply, const pel_linop *inner,
                          pel_vec first, pel_vec in)
{
    const pel_mark mark = pel_run_mark(out.run);
    const pel_vec weighted = pel_vec_shaped(out, in.shape);
    pel_vec_multiply(weighted, in, first);
    apply(inner, out, weighted);
    pel_vec_multiply(out, out, last);
    pel_run_release(out.run, mark);
}

static void forward(const pel_linop *a, pel_vec y, pel_vec x)
{
    const rescaled *op = (const rescaled *)a;
    apply_between(y, op->after, pel_linop_forward, op->inner, op->before, x);
}

static void adjoint(const pel_linop *a, pel_vec x, pel_vec y)
{
    const rescaled *op = (const rescaled *)a;
    apply_between(x, op->before, pel_linop_adjoint, op->inner, op->after, y);
}

static void analyse(const pel_linop *a, pel_vec m, pel_vec x)
{
    pel_linop_analyse(((const rescaled *)a)->inner, m, x);
}

static void synthesise(const pel_linop *a, pel_vec x, pel_vec m)
{
    pel_linop_synthesise(((const rescaled *)a)->inner, x, m);
}

const pel_linop *pel_rescaled(pel_run *run, pel_vec after, const pel_linop *a, pel_vec before)
{
    static const pel_linop_ops plain = {forward, adjoint}, modal = {forward, adjoint, analyse, synthesise};
    rescaled *op = pel_run_alloc(run, 1, sizeof *op);
    if (!op)
        return NULL;
    *op = (rescaled){{&plain, a->domain, a->range, .modes = a->domain}, a, before, after};
    if (a->complete)
        op->base = (pel_linop){&modal, a->domain, a->range, a->modes, .gain = a->gain};
    return &op->base;
}
