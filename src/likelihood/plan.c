#include "likelihood/plan.h"

#include "operators/operators.h"

pel_shape pel_plan_frame(const pel_plan *plan)
{
    pel_shape frame = plan->y.shape;
    frame.h *= plan->scale;
    frame.w *= plan->scale;
    return plan->kind == PEL_LIKELIHOOD_CUSTOM ? plan->custom_scene : frame;
}

pel_shape pel_plan_scene(const pel_plan *plan)
{
    pel_shape scene = pel_plan_frame(plan);
    if (pel_vec_size(plan->kernel) && plan->boundary == PEL_BOUNDARY_UNKNOWN) {
        scene.h = pel_blur_scene_side(scene.h, plan->kernel.shape.h);
        scene.w = pel_blur_scene_side(scene.w, plan->kernel.shape.w);
    }
    return scene;
}

bool pel_plan_is_denoising(const pel_plan *plan)
{
    return plan->kind != PEL_LIKELIHOOD_CUSTOM && plan->scale == 1 && !pel_vec_size(plan->kernel) &&
           !pel_vec_size(plan->known) && !pel_vec_size(plan->weights);
}
