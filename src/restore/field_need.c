#include "restore/field_need.h"

#include "base/memory.h"
#include "operators/turn.h"
#include "operators/varying.h"

/* The cover, the levels and the map; and the vectors of conjugate gradients. */
static const double FIELD_PLANES = 5;

/* A drawn turn has about so many cells along each side. */
enum { TURN_CELLS = 12 };

void pel_outline_field(pel_plan *plan, const pel_image *image, const pel_problem *problem)
{
    const bool turn = problem->blur.kind == PEL_BLUR_TURN;
    const pel_grid grid = problem->blur_grid;
    if (!turn && !(grid.columns && grid.rows) && !problem->only.data)
        return;
    const size_t usual = turn ? TURN_CELLS : 1;
    const size_t rows = grid.rows ? grid.rows : usual, columns = grid.columns ? grid.columns : usual;
    pel_shape *kernel = &plan->kernel.shape;
    if (turn || problem->blur.kind == PEL_BLUR_KERNEL) {
        kernel->h =
            turn ? PEL_TURN_SIDE : pel_min(problem->blur.kernel.height / rows | 1, PEL_MAX_KERNEL_SIDE);
        kernel->w =
            turn ? PEL_TURN_SIDE : pel_min(problem->blur.kernel.width / columns | 1, PEL_MAX_KERNEL_SIDE);
    }
    const pel_vec kernels = {
        .shape = {rows * columns, pel_max(problem->blur.kernel.channels, 1), kernel->h, kernel->w}};
    plan->field = pel_field_of_grid(kernels, rows, columns, (double)(plan->scale * image->height),
                                    (double)(plan->scale * image->width));
}

void pel_state_found_field(pel_problem *problem, const pel_job *job)
{
    if (!pel_field_varies(&job->plan.field) || problem->blur_grid.columns)
        return;
    const pel_shape kernel = job->plan.field.kernels.shape;
    const pel_grid found = job->problem->blur_grid;
    problem->blur_grid = found.columns ? found : (pel_grid){kernel.n, 1};
    problem->blur = (pel_blur){PEL_BLUR_KERNEL, .kernel = {NULL, problem->blur_grid.rows * kernel.h,
                                                           problem->blur_grid.columns * kernel.w, kernel.c}};
}

double pel_field_planes(const pel_plan *plan, double channels)
{
    if (!pel_field_varies(&plan->field))
        return 0;
    const pel_shape frame = pel_plan_frame(plan), scene = pel_plan_scene(plan);
    const double area = (double)(scene.h * scene.w), blur = pel_varying_floats(&plan->field, frame) / area;
    if (channels == 0)
        return blur;
    return FIELD_PLANES + channels + blur + pel_local_gain_floats(&plan->field, scene) / area;
}
