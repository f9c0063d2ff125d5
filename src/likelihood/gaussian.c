/* y = weights (scale (blur x)) + white noise */
#include "base/filter.h"
#include "likelihood/fill.h"
#include "likelihood/likelihood.h"
#include "operators/operators.h"
#include "operators/varying.h"

/* y with its holes filled smoothly, enlarged, and reflected into the margin. */
static void guess(const pel_likelihood *l, __attribute__((unused)) pel_solver *solver, pel_vec x)
{
    const pel_plan *plan = &l->plan;
    const pel_mark mark = pel_run_mark(x.run);
    pel_vec rough = l->y;
    if (plan->known.data) {
        rough = pel_without_holes(l->y, pel_vec_on_device(plan->known));
        pel_run_trim(x.run); /* Nothing later has the sizes of its pyramid. */
    }
    rough = pel_enlarged(rough, plan->scale);
    for (size_t i = 0; i < x.shape.n; i++)
        pel_vec_window(pel_vec_item(x, i), rough, -(ptrdiff_t)l->top, -(ptrdiff_t)l->left,
                       PEL_EDGE_SYMMETRIC);
    pel_run_release(x.run, mark);
}

void pel_pose_optics(pel_likelihood *l, pel_run *run)
{
    const pel_plan *plan = &l->plan;
    if (plan->kernel.data && plan->boundary == PEL_BOUNDARY_UNKNOWN) {
        l->top = pel_blur_margin(plan->kernel.shape.h);
        l->left = pel_blur_margin(plan->kernel.shape.w);
    }
    l->a = l->optics =
        pel_field_varies(&plan->field)
            ? pel_reduced(run, pel_varying_blur(run, l->frame, &plan->field, plan->boundary), l->y.shape,
                          plan->scale)
            : pel_imaging(run, l->y.shape, plan->kernel, plan->boundary, plan->scale, (pel_vec){0});
    l->guess = guess;
}

void pel_linear_residual(const pel_likelihood *l, pel_vec out, pel_vec x)
{
    pel_linop_forward(l->optics, out, x);
    pel_vec_combine(out, 1, l->y, -1, out);
}

static void pose(pel_likelihood *l, pel_run *run)
{
    const pel_plan *plan = &l->plan;
    const pel_vec weights = plan->weights.data ? plan->weights : plan->known;
    pel_pose_optics(l, run);
    if (weights.data)
        l->a = plan->kernel.data || plan->scale > 1 ? pel_weighted(run, l->optics, weights)
                                                    : pel_weighting(run, l->y.shape, weights);
    l->residual = pel_linear_residual;
}

static pel_vec simulate(const pel_plan *plan, pel_vec x)
{
    const pel_vec y = plan->scale > 1 ? pel_vec_shaped(x, plan->y.shape) : x;
    if (pel_field_varies(&plan->field))
        pel_vary(x, x, &plan->field, plan->boundary);
    else if (plan->kernel.data)
        pel_convolve(x, x, plan->kernel, plan->boundary);
    if (plan->scale > 1)
        pel_vec_filter(y, x, pel_bicubic_taps(x.run, plan->scale), plan->scale);
    return y;
}

const pel_likelihood_model pel_gaussian_likelihood = {pose, simulate, .planes = 0};
