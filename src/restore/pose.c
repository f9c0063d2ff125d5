/* From a settled job to the operator, measurement and posterior that a sampler takes. */
#include "base/filter.h"
#include "job/mask.h"
#include "likelihood/srgb.h"
#include "operators/operators.h"
#include "priors/adapters/contrast.h"
#include "priors/adapters/mirror.h"
#include "restore/restoration.h"

/* Whether the kernel is unchanged by a quarter turn. */
static bool is_round(pel_vec kernel)
{
    const size_t side = kernel.shape.w;
    if (kernel.shape.h != side)
        return false;
    double change = 0;
    for (size_t y = 0; y < side; y++)
        for (size_t x = 0; x < side; x++)
            change += fabsf(kernel.data[y * side + x] - kernel.data[x * side + side - 1 - y]);
    return change < 0.1;
}

static pel_task_kind task_of(const pel_job *job)
{
    if (job->problem->custom.height)
        return PEL_TASK_OTHER;
    if (job->problem->scale > 1)
        return PEL_TASK_ENLARGE;
    if (job->kernel.data)
        return is_round(job->kernel) ? PEL_TASK_BLUR : PEL_TASK_SHAKE;
    return job->known.data ? PEL_TASK_INPAINT : PEL_TASK_DENOISE;
}

static void guess_one(const pel_restoration *r, pel_vec x)
{
    const pel_job *job = &r->job;
    const pel_mark mark = pel_run_mark(x.run);
    pel_vec rough = r->y;
    if (job->known.data) {
        rough = pel_vec_clone(r->y);
        pel_fill_holes(rough, pel_vec_on_device(job->known));
        pel_run_trim(x.run); /* Nothing later has the sizes of its pyramid. */
    }
    if (job->problem->scale > 1) {
        const pel_vec small = rough;
        rough = pel_vec_shaped(x, r->frame);
        pel_vec_enlarge(rough, small, pel_vec_on_device(pel_bicubic_taps(x.run, job->problem->scale)),
                        job->problem->scale);
    }
    pel_vec_window(x, rough, -(ptrdiff_t)r->top, -(ptrdiff_t)r->left, PEL_EDGE_SYMMETRIC);
    pel_run_release(x.run, mark);
}

static void guess(pel_posterior *p, pel_vec x)
{
    if (p->task == PEL_TASK_OTHER) { /* The mean under a white prior of about a picture's variance. */
        pel_vec_fill(x, 0);
        pel_solve(&p->solver, x, x, 0.3);
        return;
    }
    guess_one(p->context, pel_vec_item(x, 0));
    for (size_t i = 1; i < x.shape.n; i++)
        pel_vec_copy(pel_vec_item(x, i), pel_vec_item(x, 0));
}

void pel_restoration_residual(const pel_restoration *r, pel_vec residual, pel_vec x)
{
    if (r->counts.span) {
        pel_counts_residual(residual, r->optics, r->y, x, &r->counts);
    } else if (r->damping.data) {
        pel_light_residual(residual, r->optics, r->y, x);
    } else {
        pel_linop_forward(r->optics, residual, x);
        pel_vec_combine(residual, 1, r->y, -1, residual);
    }
}

static void observe(pel_posterior *p, pel_vec x)
{
    pel_restoration *r = p->context;
    if (r->damping.data && p->calls < p->planned_calls)
        pel_light_linearise(&p->solver, r->optics, r->y, x, r->damping, r->weights);
    if (r->counts.span && p->calls < p->planned_calls)
        pel_counts_linearise(&p->solver, r->y, x, &r->counts);
    if (pel_restoration_report(r, &x))
        pel_run_fail(p->run, PEL_CANCELLED, "cancelled");
}

static bool prior_holds_mirror(const pel_job *job)
{
    return job->kernel.data && job->problem->boundary == PEL_BOUNDARY_MIRROR &&
           pel_is_fast(&job->options->sampling);
}

static void pose_imaging(pel_restoration *r)
{
    pel_job *job = &r->job;
    const pel_problem *p = job->problem;
    const pel_shape measured = job->image.shape;
    r->frame = (pel_shape){1, measured.c, p->scale * measured.h, p->scale * measured.w};
    const pel_boundary boundary = prior_holds_mirror(job) ? PEL_BOUNDARY_UNKNOWN : p->boundary;
    if (job->kernel.data && boundary == PEL_BOUNDARY_UNKNOWN) {
        r->top = pel_blur_margin(job->kernel.shape.h);
        r->left = pel_blur_margin(job->kernel.shape.w);
    }
    r->y = pel_vec_on_device(job->image);
    if (p->light == PEL_LIGHT_LINEAR)
        r->damping =
            pel_light_damping(r->y, (job->kernel.shape.h + job->kernel.shape.w) / (4 * p->scale) + 1);
    r->unit = (p->white - p->black) / 2;
    r->a = r->optics = pel_imaging(&job->run, measured, job->kernel, boundary, p->scale, (pel_vec){0});
    const pel_vec weights = job->known.data ? job->known : r->highlights.weights;
    if (weights.data)
        r->weights = pel_vec_on_device(weights);
    if (r->counts.span)
        r->a = pel_counts_operator(&job->run, r->optics, r->weights);
    else if (weights.data && (job->kernel.data || p->scale > 1))
        r->a = pel_weighted(&job->run, r->optics, weights);
    else if (weights.data)
        r->a = pel_weighting(&job->run, measured, weights);
}

/* The fast preset's solves start from the last one's result and need not converge. The counts come within
 * about 0.1 dB of converged solves. They grow as the noise falls below the usual 0.05 on [-1, 1], which makes
 * the system stiffer. */
static size_t iterations_for(const pel_restoration *r)
{
    if (r->counts.span)
        return r->counts.pointed ? 10 : 3;
    const double stiffness = fmax(0.05 * exp(r->posterior.log_contrast) / r->sigma, 1);
    if (r->posterior.solver.by_margin)
        return (size_t)lround(fmin(1.1 * pow(stiffness, 0.22), 6));
    const double growth = pow(stiffness, 0.65);
    return (size_t)lround(r->job.problem->custom.height ? 50 * fmin(growth, 10) : 4 * fmin(growth, 7));
}

void pel_restoration_pose(pel_restoration *r, const pel_prior *prior)
{
    pel_job *job = &r->job;
    if (!pel_run_ok(&job->run))
        return;
    job->run.backend = prior->backend;
    if (job->problem->custom.height)
        pel_pose_own_operator(r);
    else
        pose_imaging(r);
    if (prior_holds_mirror(job))
        prior = pel_mirrored_prior(&job->run, prior, r->frame, job->kernel.shape);
    if (!pel_run_ok(&job->run))
        return;

    const bool fast = pel_is_fast(&job->options->sampling), changing = r->damping.data || r->counts.span;
    const pel_vec y = changing || r->highlights.weights.data ? pel_vec_clone(r->y) : r->y;
    if (r->highlights.weights.data)
        pel_vec_multiply(y, y, r->weights);
    r->posterior = (pel_posterior){&job->run,    prior,          pel_solver_begin(r->a, y, r->sigma),
                                   task_of(job), .guess = guess, .observe = observe,
                                   .context = r};
    /* Only a network is known to expect photographs. The caller's own denoiser is taken at its word. */
    if (fast && !job->problem->custom.height && prior->fingerprint)
        pel_adapt_to_contrast(&r->posterior, r->y, job->known.data ? r->weights : job->known);
    r->posterior.solver.tolerance = 1e-3;
    r->posterior.solver.least_lambda = fast ? 1e-4 : 1e-3;
    r->posterior.solver.max_iterations = fast ? iterations_for(r) : 100;
}
