#include "samplers/classical.h"

#include "operators/richardson_lucy.h"

enum { USUAL_ITERATIONS = 30 };

/* The mean light is scaled to this. */
static const double MEAN_LIGHT = 1e6 * PEL_LEAST_LIGHT;

static void check_problem(pel_posterior *p, const pel_sampling *settings)
{
    const pel_plan *plan = &p->likelihood->plan;
    if (!plan->kernel.data || plan->scale > 1) /* Bicubic taps go below 0, and so may a caller's operator. */
        pel_run_blame(p->run, "method", PEL_ERR_UNSUPPORTED,
                      "the method richardson-lucy needs a blur, and takes no scale or operator of your own");
    if (settings->calls)
        pel_run_blame(p->run, "calls", PEL_ERR_ARGUMENT,
                      "the method richardson-lucy has no setting calls; it has iterations");
}

static double lowest_known(pel_vec y, pel_vec known)
{
    const pel_vec values = pel_vec_on_host(y);
    float lowest = INFINITY;
    for (size_t i = 0; i < pel_vec_size(values) && pel_run_ok(y.run); i++)
        if (!known.data || known.data[i % pel_vec_size(known)] > 0)
            lowest = fminf(lowest, values.data[i]);
    return lowest;
}

/* Values below a stated offset are noise, and count as no light. Without one they are a sky from which too
 * much was taken, and the light is counted from the lowest. */
void pel_richardson_lucy(pel_vec x, pel_posterior *p, const pel_sampling *settings)
{
    check_problem(p, settings);
    const pel_likelihood *l = p->likelihood;
    const bool roots = l->plan.kind == PEL_LIKELIHOOD_PHOTON;
    const pel_vec light = pel_vec_clone(l->y);
    if (roots)
        PEL_MAP(light, ROOT_TO_COUNT, .a = light, .p = l->plan.counts.dark);
    const double zero =
        roots ? l->plan.counts.dark : fmin(l->plan.photons.offset, lowest_known(light, l->plan.known));
    const pel_vec known = l->plan.known.data ? pel_vec_on_device(l->plan.known) : l->plan.known;
    PEL_MAP(light, RESCALE, .a = light, .p = zero, .q = 1);
    if (known.data)
        pel_vec_multiply(light, light, known);
    const double unit = pel_vec_mean(light) / MEAN_LIGHT;
    pel_vec_scale(light, unit > 0 ? 1 / unit : 0, light);

    pel_vec_fill(x, MEAN_LIGHT);
    pel_lucy_iterate(x, &(pel_lucy){l->optics, settings->iterations ? settings->iterations : USUAL_ITERATIONS,
                                    light, known});
    PEL_MAP(x, AFFINE, .a = x, .p = unit, .q = zero);
    if (roots)
        PEL_MAP(x, COUNT_TO_ROOT, .a = x, .p = 1);
}
