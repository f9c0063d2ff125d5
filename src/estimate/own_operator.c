/* A problem with the caller's operator. Its measurement is no picture: the operator's gain, the scene's range
 * and so the noise can be of any size, and are brought to the scale that the samplers expect. */
#include "estimate/own_operator.h"

#include "operators/operators.h"

/* The largest singular value by power iteration, to the nearest power of two so that dividing by it
 * is exact. */
static double gain_of(const pel_linop *a, pel_run *run)
{
    const pel_mark mark = pel_run_mark(run);
    const uint64_t draws = run->draws;
    const pel_vec x = pel_vec_new(run, a->domain), y = pel_vec_new(run, a->range);
    pel_vec_fill(x, 1); /* Most instruments respond most to a flat scene. */
    pel_vec_add_noise(x, 1);
    double gain = 1;
    for (int i = 0; i < 4 && gain > 0; i++) {
        pel_vec_scale(x, 1 / pel_vec_norm(x), x);
        pel_linop_forward(a, y, x);
        gain = pel_vec_norm(y);
        pel_vec_scale(y, gain > 0 ? 1 / gain : 0, y);
        pel_linop_adjoint(a, x, y);
    }
    run->draws = draws;
    pel_run_release(run, mark);
    if (!(gain > 0 && isfinite(gain)))
        pel_run_blame(run, "operator", PEL_ERR_ARGUMENT,
                      "the operator gives only zeros, or values that are not finite");
    return exp2(round(log2(gain)));
}

/* From a rough least-squares scene, which starts from the flat one that fits best. `flat` is A 1. */
static void find_range(pel_job *job, pel_vec flat, double sigma)
{
    const double ridge = 1e-3; /* Modes that A shrinks more than 30 times are left out. */
    const pel_plan *plan = &job->plan;
    const pel_mark mark = pel_run_mark(&job->run);
    const pel_vec x = pel_vec_new(&job->run, plan->custom_scene), y = pel_vec_like(plan->y);
    const double count = (double)pel_vec_size(x), size = pel_vec_norm(plan->y) / sqrt(count);
    if (size > 0) {
        pel_vec_scale(y, 1 / size, plan->y);
        const double mean = pel_vec_dot(flat, y) / (pel_vec_dot(flat, flat) + ridge * count);
        const double spread = fmax(fabs(mean), 1) / 2;
        pel_solver solver = pel_solver_begin(plan->custom, y, fmax(sigma / size / spread, sqrt(ridge)));
        solver.tolerance = 1e-2;
        solver.max_iterations = 15;
        pel_vec_fill(x, mean);
        pel_solve(&solver, x, x, 1);
        pel_vec_scale(x, size, x);
        const pel_vec rough = pel_vec_on_host(x);
        if (pel_run_ok(&job->run))
            pel_job_take_range(job, &(pel_image){rough.data, pel_vec_size(rough), 1, .channels = 1});
    }
    pel_run_release(&job->run, mark);
}

void pel_assess_own_operator(pel_job *job)
{
    pel_plan *plan = &job->plan;
    pel_run *run = &job->run;
    pel_problem *p = job->problem;
    const size_t count = job->input->height * job->input->width * job->input->channels;
    const pel_linop *given = pel_custom_operator(run, &p->custom, count);
    const double gain = given ? gain_of(given, run) : 1;
    plan->custom = pel_custom_scaled(run, given, 1 / gain);
    if (!pel_run_ok(run))
        return;

    plan->y = pel_vec_new(run, plan->custom->range);
    pel_vec_copy(plan->y, pel_vec_wrap(run, job->input->data, plan->custom->range));
    PEL_MAP(plan->y, RESCALE, .a = plan->y, .p = pel_known_photons(p).offset, .q = 1 / gain);

    const pel_mark mark = pel_run_mark(run);
    const pel_vec ones = pel_vec_new(run, plan->custom_scene), flat = pel_vec_like(plan->y);
    pel_vec_fill(ones, 1);
    pel_linop_forward(plan->custom, flat, ones);
    if (isnan(job->options->problem.black))
        find_range(job, flat, p->noise / gain);

    /* x = middle + half * (a scene on [-1, 1]), whose measurement is then (y - middle A 1) / half. */
    const double middle = (p->white + p->black) / 2, half = (p->white - p->black) / 2;
    pel_vec_combine(plan->y, 1 / half, plan->y, -middle / half, flat);
    pel_run_release(run, mark);

    const double rounding = job->input->depth == PEL_DEPTH_FLOAT ? 0 : 1 / sqrt(12);
    plan->unit = gain * half;
    plan->sigma = fmax(fmax(p->noise, rounding) / plan->unit, 2 * PEL_LEAST_NOISE);
    p->noise = plan->sigma * plan->unit;
    if (plan->variance.data) {
        pel_vec_scale(plan->variance, pow(plan->unit, -2), plan->variance);
        plan->variance = pel_vec_on_device(plan->variance);
        plan->photons =
            (pel_photons){plan->photons.gain / plan->unit, 0, plan->photons.read_noise / plan->unit};
    }
}
