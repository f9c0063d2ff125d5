#include "likelihood/plan.h"

#include "operators/convolution.h"

pel_shape pel_plan_frame(const pel_plan *plan)
{
    pel_shape frame = plan->y.shape;
    frame.h *= plan->scale;
    frame.w *= plan->scale;
    return plan->kind == PEL_LIKELIHOOD_CUSTOM ? plan->custom_scene : frame;
}

pel_shape pel_plan_scene(const pel_plan *plan)
{
    const pel_shape frame = pel_plan_frame(plan);
    const bool wider = pel_vec_size(plan->kernel) && plan->boundary == PEL_BOUNDARY_UNKNOWN;
    return wider ? pel_blur_scene(frame, plan->kernel.shape) : frame;
}

bool pel_plan_is_denoising(const pel_plan *plan)
{
    return plan->kind != PEL_LIKELIHOOD_CUSTOM && plan->scale == 1 && !pel_vec_size(plan->kernel) &&
           !pel_vec_size(plan->known) && !pel_vec_size(plan->weights);
}
