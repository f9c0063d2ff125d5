#include "samplers/tuning.h"

/* With the paper's zeta of 0.1, what A does not see would never leave the guess. But a shake leaves few modes
 * unseen, and there fresh noise only does harm. Few steps cannot afford a long way down, and a smooth fill of
 * holes is too good a start to drown.
 *
 * The baselines' settings are their authors' for FFHQ, except DiffPIR's zeta for a hole, which is the one
 * that gives the paper's Table 3. */
/* clang-format off */
const pel_tuning pel_tunings[] = {
    /*                    descent    DPS  DiffPIR  DAPS */
    [PEL_TASK_OTHER]   = {16,  0.1,  0.3, 7, 0.3,  1e-4},
    [PEL_TASK_BLUR]    = {2,   0.1,  0.3, 7, 0.3,  1e-4},
    [PEL_TASK_SHAKE]   = {0.1, 0.1,  0.3, 7, 0.4,  5e-5},
    [PEL_TASK_ENLARGE] = {16,  0.1,  0.3, 8, 0.2,  1e-4},
    [PEL_TASK_INPAINT] = {16,  0.02, 0.5, 6, 1,    5e-5, .holes = true},
};
/* clang-format on */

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

const pel_tuning *pel_tuning_for(const pel_plan *plan)
{
    if (plan->scale > 1)
        return &pel_tunings[PEL_TASK_ENLARGE];
    if (plan->kernel.data)
        return &pel_tunings[is_round(plan->kernel) ? PEL_TASK_BLUR : PEL_TASK_SHAKE];
    return &pel_tunings[plan->known.data ? PEL_TASK_INPAINT : PEL_TASK_OTHER];
}
