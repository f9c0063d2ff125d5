#include "estimate/blur/settle.h"

#include "estimate/blur/support.h"
#include "job/field.h"
#include "job/kernel.h"
#include "job/setting_text.h"
#include "likelihood/fill.h"

bool pel_blur_is_open(const pel_blur *blur)
{
    const bool shaped = PEL_BLUR_GAUSSIAN <= blur->kind && blur->kind <= PEL_BLUR_LINE;
    return blur->kind == PEL_BLUR_AUTO || (shaped && isnan(blur->size));
}

/* The search sees the measurement's pixels, and the blur acts on the scene's. A free-form kernel goes to the
 * result, so that it outlives the search's scratch memory. */
static pel_blur_outcome search(pel_job *job, const pel_prior *prior, double sigma)
{
    pel_problem *p = job->problem;
    const pel_mark mark = pel_run_mark(&job->run);
    const pel_blur_question question = {pel_without_holes(job->plan.y, job->plan.known),
                                        job->plan.known,
                                        sigma,
                                        p->light,
                                        p->blur.kind,
                                        prior};
    const pel_blur_answer answer = pel_search_blur(&question);
    p->blur = answer.blur;
    p->blur.size *= (double)p->scale;
    if (answer.kernel.data) {
        const pel_vec kernel = p->scale == 1 ? answer.kernel
                                             : pel_resize_kernel(answer.kernel, (double)p->scale, p->scale,
                                                                 PEL_MAX_KERNEL_SIDE / 2);
        pel_job_export_floats(job, &job->result->kernel, kernel);
        p->blur.kernel = job->result->kernel;
    }
    pel_run_release(&job->run, mark);
    pel_run_trim(&job->run);
    return answer.outcome;
}

pel_blur_outcome pel_settle_blur(pel_job *job, const pel_prior *prior, double sigma)
{
    pel_problem *p = job->problem;
    if (!pel_blur_is_open(&p->blur)) {
        pel_job_take_field(job, p->scale);
        return PEL_BLUR_FOUND;
    }
    const pel_blur_outcome outcome = search(job, prior, sigma);
    if (!pel_run_ok(&job->run))
        return outcome;
    if (p->blur.kind == PEL_BLUR_KERNEL) {
        const pel_image *found = &p->blur.kernel;
        job->plan.kernel =
            pel_vec_host(&job->run, (pel_shape){.n = 1, .c = 1, .h = found->height, .w = found->width});
        pel_vec_from_pixels(job->plan.kernel, found->data, 1);
        pel_note(job, "blur: found a kernel of %zux%zu pixels", found->width, found->height);
    } else if (outcome == PEL_BLUR_FOUND) {
        pel_job_take_kernel(job);
        pel_note(job, "blur: fitted as %s", pel_blur_format(&p->blur).text);
    }
    pel_job_take_only(job, p->scale);
    return outcome;
}
