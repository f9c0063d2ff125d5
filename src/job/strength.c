#include "job/strength.h"

#include "base/filter.h"
#include "job/field.h"
#include "likelihood/fill.h"
#include "operators/operators.h"

/* The input as it came, on the frame's grid. Where it has no number, it is filled smoothly. */
static pel_vec input_of(pel_job *job, size_t channels)
{
    pel_vec input = pel_job_read_input(job);
    input.shape.c = channels;
    const pel_vec known = pel_vec_like(pel_vec_plane(input, 0));
    pel_vec_fill(known, 1);
    if (job->blank.data)
        pel_vec_combine(known, 1, known, -1, job->blank);
    for (size_t i = 0; i < pel_vec_size(input) && pel_run_ok(&job->run); i++)
        known.data[i % pel_vec_size(known)] *= isfinite(input.data[i]) != 0;
    PEL_MAP(input, SELECT, .a = known, .p = 0, .b = input, .c = known);
    pel_fill_holes(input, known);
    return pel_enlarged(input, job->plan.scale);
}

/* What the optics make of the frame, without noise, on its own grid. */
static pel_vec softened(const pel_plan *plan, pel_vec frame)
{
    pel_plan optics = *plan;
    optics.boundary = PEL_BOUNDARY_MIRROR;
    return pel_enlarged(pel_gaussian_likelihood.simulate(&optics, pel_vec_clone(pel_vec_on_host(frame))),
                        plan->scale);
}

void pel_apply_strength(pel_job *job, pel_vec frame)
{
    const double s = job->options->strength;
    const pel_mark mark = pel_run_mark(&job->run);
    const pel_vec soft = s <= 1 ? input_of(job, frame.shape.c) : softened(&job->plan, frame);
    pel_vec_combine(frame, s, frame, 1 - s, frame.backend == soft.backend ? soft : pel_vec_on_device(soft));
    if (pel_job_spares_a_part(job))
        pel_job_spare(job, frame, s <= 1 ? soft : input_of(job, frame.shape.c));
    pel_run_release(&job->run, mark);
}
