/* One operator after another. */
#include "operators/operators.h"

typedef struct chain {
    pel_linop base;
    const pel_linop *outer, *inner;
} chain;

static void chain_forward(const pel_linop *a, pel_vec y, pel_vec x)
{
    const chain *op = (const chain *)a;
    pel_linop_compose(y, pel_linop_forward, op->outer, op->inner->range, pel_linop_forward, op->inner, x);
}

static void chain_adjoint(const pel_linop *a, pel_vec x, pel_vec y)
{
    const chain *op = (const chain *)a;
    pel_linop_compose(x, pel_linop_adjoint, op->inner, op->inner->range, pel_linop_adjoint, op->outer, y);
}

static void chain_analyse(const pel_linop *a, pel_vec m, pel_vec x)
{
    pel_linop_analyse(((const chain *)a)->inner, m, x);
}

static void chain_synthesise(const pel_linop *a, pel_vec x, pel_vec m)
{
    pel_linop_synthesise(((const chain *)a)->inner, x, m);
}

static void chain_forward_modes(const pel_linop *a, pel_vec y, pel_vec m)
{
    const chain *op = (const chain *)a;
    pel_linop_compose(y, pel_linop_forward, op->outer, op->inner->range, pel_linop_forward_modes, op->inner,
                      m);
}

static void chain_adjoint_modes(const pel_linop *a, pel_vec m, pel_vec y)
{
    const chain *op = (const chain *)a;
    pel_linop_compose(m, pel_linop_adjoint_modes, op->inner, op->inner->range, pel_linop_adjoint, op->outer,
                      y);
}

static const pel_linop_ops plain_ops = {.forward = chain_forward, .adjoint = chain_adjoint};
static const pel_linop_ops modal_ops = {chain_forward,       chain_adjoint,
                                        chain_analyse,       chain_synthesise,
                                        chain_forward_modes, .adjoint_modes = chain_adjoint_modes};

pel_linop *pel_chain(pel_run *run, const pel_linop *outer, const pel_linop *inner, pel_vec gain)
{
    chain *op = pel_run_alloc(run, 1, sizeof *op);
    if (!op)
        return NULL;
    op->outer = outer;
    op->inner = inner;
    op->base = (pel_linop){gain.data ? &modal_ops : &plain_ops,
                           inner->domain,
                           outer->range,
                           gain.data ? inner->modes : inner->domain,
                           gain,
                           .complete = gain.data != NULL,
                           .planewise = outer->planewise && inner->planewise,
                           .local = inner->local};
    return &op->base;
}

/* ---- diag(after) inner diag(before) ---- */

typedef struct rescaled {
    chain link; /* Without an outer operator. */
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

static void rescaled_forward(const pel_linop *a, pel_vec y, pel_vec x)
{
    const rescaled *op = (const rescaled *)a;
    apply_between(y, op->after, pel_linop_forward, op->link.inner, op->before, x);
}

static void rescaled_adjoint(const pel_linop *a, pel_vec x, pel_vec y)
{
    const rescaled *op = (const rescaled *)a;
    apply_between(x, op->before, pel_linop_adjoint, op->link.inner, op->after, y);
}

const pel_linop *pel_rescaled(pel_run *run, pel_vec after, const pel_linop *a, pel_vec before)
{
    static const pel_linop_ops plain = {rescaled_forward, rescaled_adjoint};
    static const pel_linop_ops modal = {rescaled_forward, rescaled_adjoint, chain_analyse, chain_synthesise};
    rescaled *op = pel_run_alloc(run, 1, sizeof *op);
    if (!op)
        return NULL;
    *op = (rescaled){
        {{&plain, a->domain, a->range, .modes = a->domain, .local = a->local}, .inner = a}, before, after};
    if (a->complete)
        op->link.base = (pel_linop){&modal, a->domain, a->range, a->modes, .gain = a->gain};
    return &op->link.base;
}
