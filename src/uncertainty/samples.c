#include "uncertainty/samples.h"

#include "base/memory.h"
#include "samplers/imex.h"

/* The paper's sampler as annealed Langevin dynamics: the plain probability flow between levels, and many
 * corrector steps at each, whose size keeps pace with the level. With a Gaussian prior every step is affine,
 * and these are the fewest calls found that keep each mode's standard deviation within 5% of the posterior's.
 * Larger steps would take fewer, but leave the state noisier than the prior is told, which a network turns
 * into grain. */
enum { LEVELS = 31, CORRECTORS = 5, CALLS = LEVELS + (LEVELS - 1) * CORRECTORS };
static const double TAU_FIRST = 1.5, TAU_LAST = 0.003, STEP = 0.22;

/* A batch is faster than its images one by one until it fills the machine. */
enum { BATCH_PIXELS = 1 << 19 };

/* Draws of their own make the samples independent of whatever else was asked for. */
static const uint64_t FIRST_DRAW = 1ULL << 42;

size_t pel_sample_batch(pel_shape scene)
{
    return pel_max(1, BATCH_PIXELS / pel_max(scene.h * scene.w, 1));
}

void pel_draw_samples(pel_vec samples, pel_posterior *p, pel_vec estimate)
{
    const pel_mark mark = pel_run_mark(p->run);
    const double contrast = exp(p->log_contrast);
    const double first = fmin(contrast * TAU_FIRST, p->prior->tau_max),
                 last = fmax(contrast * TAU_LAST, p->prior->tau_min);
    /* Full continuation leaves noise in the measured pixels too, as a network expects; without it holes fill
     * with grain. But what is left of it at the last level must be small beside the measurement's
     * own noise. */
    const double tau_c = 3 * last < p->solver.sigma ? 0 : 0.03 * contrast;
    const pel_imex imex = {pel_imex_levels(p->run, LEVELS, first, last), LEVELS, .zeta = 0, .tau_c = tau_c};
    for (size_t k = 1; imex.levels && k < LEVELS; k++) {
        imex.levels[k].correctors = CORRECTORS;
        imex.levels[k].eta = STEP * pow(imex.levels[k].tau, 2);
    }
    const pel_vec z = pel_vec_like(samples);
    pel_vec_scale(z, 1, estimate); /* Into every image. */
    pel_vec_add_noise(z, first);
    pel_imex_descend(samples, z, p, &imex);
    pel_run_release(p->run, mark);
}

static void draw_batch(pel_job *job, pel_posterior *p, pel_vec x, size_t count)
{
    const pel_solver single = p->solver;
    const pel_mark mark = pel_run_mark(x.run);
    const pel_vec batch = pel_vec_shaped(x, (pel_shape){count, x.shape.c, x.shape.h, x.shape.w});
    const pel_vec y = pel_linop_vec(single.a, single.a->range, batch);
    pel_vec_scale(y, 1, single.y);

    /* The fast preset's few iterations would leave out part of each step's noise. */
    p->solver = pel_solver_begin(single.a, y, single.sigma);
    p->solver.tolerance = 1e-2;
    p->solver.least_lambda = single.least_lambda;
    p->solver.max_iterations = pel_max(single.max_iterations, 30);
    p->planned_calls -= CALLS; /* The sampler adds them again. */
    pel_draw_samples(batch, p, x);
    p->solver = single;

    pel_result *result = job->result;
    for (size_t i = 0; i < count; i++)
        pel_job_export_estimate(job, &result->samples[result->sample_count++], p->likelihood,
                                pel_vec_item(batch, i));
    pel_run_release(x.run, mark);
}

void pel_samples_make(pel_job *job, pel_posterior *p, pel_vec x)
{
    pel_result *result = job->result;
    const size_t count = job->options->extras.samples;
    if (count == 0 || !pel_run_ok(x.run))
        return;
    if (!(result->samples = pel_alloc_zeroed(count, sizeof *result->samples))) {
        pel_run_fail(x.run, PEL_ERR_MEMORY, "out of memory for the samples");
        return;
    }

    const size_t batch = p->likelihood->one_estimate ? 1 : pel_sample_batch(x.shape);
    p->planned_calls += pel_ceil_div(count, batch) * CALLS;
    x.run->draws = FIRST_DRAW;
    while (result->sample_count < count && pel_run_ok(x.run))
        draw_batch(job, p, x, pel_min(batch, count - result->sample_count));
}
