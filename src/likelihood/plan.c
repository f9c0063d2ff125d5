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

pel_plan pel_plan_part(const pel_plan *plan, pel_rect window)
{
    const pel_rect frame = pel_rect_scaled(window, plan->scale);
    pel_plan part = *plan;
    part.y = pel_vec_part(plan->y, window);
    part.known = pel_vec_part(plan->known, window);
    part.weights = pel_vec_part(plan->weights, window);
    part.points = pel_vec_part(plan->points, frame);
    part.points_error = pel_vec_part(plan->points_error, frame);
    part.lights = pel_vec_part(plan->lights, frame);
    part.field = pel_field_part(&plan->field, frame);
    if (pel_vec_size(part.y) < pel_vec_size(plan->y))
        part.boundary = PEL_BOUNDARY_UNKNOWN;
    return part;
}

bool pel_plan_is_denoising(const pel_plan *plan)
{
    return plan->kind != PEL_LIKELIHOOD_CUSTOM && plan->scale == 1 && !pel_vec_size(plan->kernel) &&
           !pel_vec_size(plan->known) && !pel_vec_size(plan->weights);
}
