#include "likelihood/likelihood.h"

const pel_likelihood_model *pel_model_of(pel_likelihood_kind kind)
{
#define ROW(kind, name) &pel_##name##_likelihood,
    static const pel_likelihood_model *const models[] = {PEL_LIKELIHOODS(ROW)};
    return models[kind];
}

pel_likelihood_kind pel_kind_for_light(const pel_plan *plan)
{
    return plan->light == PEL_LIGHT_LINEAR ? PEL_LIKELIHOOD_SRGB : PEL_LIKELIHOOD_GAUSSIAN;
}

pel_likelihood *pel_likelihood_of(pel_run *run, const pel_plan *plan)
{
    pel_likelihood *l = pel_run_alloc(run, 1, sizeof *l);
    if (!l)
        return NULL;
    *l = (pel_likelihood){*plan, pel_vec_on_device(plan->y), .frame = pel_plan_frame(plan)};
    if (plan->known.data && plan->weights.data) {
        l->plan.weights = pel_vec_like(plan->weights);
        pel_vec_multiply(l->plan.weights, plan->weights, plan->known);
    }
    if (plan->known.data || plan->weights.data)
        l->weights = pel_vec_on_device(plan->weights.data ? l->plan.weights : plan->known);
    pel_model_of(plan->kind)->pose(l, run);
    return pel_run_ok(run) ? l : NULL;
}

/* The system grows stiffer as the noise falls below the usual 0.05 on [-1, 1]. */
size_t pel_likelihood_iterations(const pel_likelihood *l, const pel_solver *solver, double contrast)
{
    const double stiffness = fmax(0.05 * contrast / l->plan.sigma, 1);
    return l->iterations ? l->iterations(l, stiffness) : pel_few_iterations(solver, stiffness);
}

pel_solver pel_likelihood_solver(const pel_likelihood *l, bool fast)
{
    const pel_vec y = l->linearise || l->plan.weights.data ? pel_vec_clone(l->y) : l->y;
    if (l->plan.weights.data)
        pel_vec_multiply(y, y, l->weights);
    pel_solver solver = pel_solver_begin(l->a, y, l->plan.sigma);
    solver.tolerance = 1e-3;
    solver.least_lambda = fast ? fmax(l->least_lambda, 1e-4) : 1e-3;
    solver.max_iterations = fast ? pel_likelihood_iterations(l, &solver, 1) : 100;
    return solver;
}

pel_vec pel_likelihood_frame(const pel_likelihood *l, pel_vec x)
{
    const pel_vec frame = pel_vec_resized(x, l->frame.h, l->frame.w);
    pel_vec_window(frame, x, (ptrdiff_t)l->top, (ptrdiff_t)l->left, PEL_EDGE_ZERO);
    return frame;
}

pel_vec pel_simulate(const pel_plan *plan, pel_vec x)
{
    const pel_vec y = pel_model_of(plan->kind)->simulate(plan, x);
    pel_vec_add_noise(y, plan->sigma);
    if (plan->known.data) { /* Missing pixels are black. */
        const pel_vec black = pel_vec_like(plan->known);
        pel_vec_fill(black, -1);
        PEL_MAP(y, SELECT, .a = plan->known, .p = 0, .b = y, .c = black);
    }
    return y;
}
