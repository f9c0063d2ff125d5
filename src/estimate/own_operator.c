/* A problem with the caller's operator. Its measurement is no picture: the operator's gain, the scene's range
 * and so the noise can be of any size, and are brought to the scale that the samplers expect. */
#include "operators/operators.h"
#include "restore/restoration.h"

#include <stdio.h>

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
static void find_range(pel_restoration *r, pel_vec flat, double sigma)
{
    const double ridge = 1e-3; /* Modes that A shrinks more than 30 times are left out. */
    pel_job *job = &r->job;
    const pel_mark mark = pel_run_mark(&job->run);
    const pel_vec x = pel_vec_new(&job->run, r->frame), y = pel_vec_like(r->y);
    const double count = (double)pel_vec_size(x), size = pel_vec_norm(r->y) / sqrt(count);
    if (size > 0) {
        pel_vec_scale(y, 1 / size, r->y);
        const double mean = pel_vec_dot(flat, y) / (pel_vec_dot(flat, flat) + ridge * count);
        const double spread = fmax(fabs(mean), 1) / 2;
        pel_solver solver = pel_solver_begin(r->a, y, fmax(sigma / size / spread, sqrt(ridge)));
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

void pel_pose_own_operator(pel_restoration *r)
{
    pel_job *job = &r->job;
    pel_run *run = &job->run;
    pel_problem *p = job->problem;
    const size_t count = job->input->height * job->input->width * job->input->channels;
    const pel_linop *given = pel_custom_operator(run, &p->custom, count);
    const double gain = given ? gain_of(given, run) : 1;
    r->a = r->optics = pel_custom_scaled(run, given, 1 / gain);
    if (!pel_run_ok(run))
        return;
    r->frame = r->a->domain;
    r->y = pel_vec_new(run, r->a->range);
    pel_vec_copy(r->y, pel_vec_wrap(run, job->input->data, r->a->range));
    pel_vec_scale(r->y, 1 / gain, r->y);

    const pel_mark mark = pel_run_mark(run);
    const pel_vec ones = pel_vec_new(run, r->frame), flat = pel_vec_like(r->y);
    pel_vec_fill(ones, 1);
    pel_linop_forward(r->a, flat, ones);
    if (isnan(job->options->problem.black))
        find_range(r, flat, p->noise / gain);

    /* x = middle + half * (a scene on [-1, 1]), whose measurement is then (y - middle A 1) / half. */
    const double middle = (p->white + p->black) / 2, half = (p->white - p->black) / 2;
    pel_vec_combine(r->y, 1 / half, r->y, -middle / half, flat);
    pel_run_release(run, mark);

    const double rounding = job->input->depth == PEL_DEPTH_FLOAT ? 0 : 1 / sqrt(12);
    r->unit = gain * half;
    r->sigma = fmax(fmax(p->noise, rounding) / r->unit, 2 * PEL_LEAST_NOISE);
    p->noise = r->sigma * r->unit;
}

/* The residual has no spectrum to look at, only a size. A sampler fits part of the noise, so one that is too
 * small means nothing. */
void pel_judge_own_operator(pel_restoration *r, pel_vec residual)
{
    pel_result *result = r->job.result;
    const double count = (double)pel_vec_size(residual), seen = pel_vec_norm(residual) / sqrt(count);

    const bool too_large = seen > hypot(r->sigma * (1.15 + 3 / sqrt(count)), PEL_PRIOR_SMOOTHING);
    result->verdict = too_large ? PEL_VERDICT_NOISIER : PEL_VERDICT_OK;
    snprintf(result->advice, sizeof result->advice,
             "The result leaves %.2g unexplained, for a noise of %.2g.%s", seen * r->unit, r->sigma * r->unit,
             too_large
                 ? " The measurement is noisier than stated, or the operator is not the one that made it."
                 : "");
}
