#include "samplers/modes.h"

#include "operators/operators.h"
#include "priors/mixture.h"
#include "support/check.h"

const modes four_modes = {{1, 0.3, 0.06, 0}, {0.4, -0.1, 0.05, 0.02}, 0.05, 0.1, 0.09};

static pel_vec rows_of(pel_run *run, const double *values, size_t columns)
{
    const pel_vec v = pel_vec_new(run, (pel_shape){1, 1, MODES, columns});
    for (size_t i = 0; i < MODES * columns; i++)
        v.data[i] = (float)values[i / columns];
    return v;
}

static void guess_the_data(__attribute__((unused)) const pel_likelihood *l, pel_solver *solver, pel_vec x)
{
    pel_vec_copy(x, solver->y);
}

static pel_likelihood from_the_data = {.guess = guess_the_data};

pel_posterior modes_problem(pel_run *run, const modes *m, size_t columns)
{
    const pel_vec y = rows_of(run, m->y, columns), mean = pel_vec_like(y);
    pel_vec_fill(mean, m->mean);
    return (pel_posterior){
        run, pel_mixture_prior(mean, m->variance),
        pel_solver_begin(pel_weighting(run, y.shape, rows_of(run, m->s, columns)), y, m->sigma),
        &pel_tunings[PEL_TASK_BLUR], &from_the_data};
}

static void add_impulse(pel_vec v, double scale, __attribute__((unused)) uint64_t seed, uint64_t draw)
{
    assert_true(draw + 1 < v.shape.w);
    for (size_t mode = 0; mode < MODES; mode++)
        v.data[mode * v.shape.w + draw + 1] += (float)scale;
}

pel_posterior modes_exact_problem(pel_run *run, const modes *m, size_t draws)
{
    static pel_backend impulses;
    impulses = pel_cpu_backend;
    impulses.add_noise = add_impulse;
    run->backend = &impulses;
    run->draws = 0;
    return modes_problem(run, m, draws + 1);
}

law modes_law(pel_vec x, size_t mode)
{
    assert_true(pel_run_ok(x.run));
    const float *row = x.data + mode * x.shape.w;
    law l = {row[0], 0};
    for (size_t i = 1; i < x.shape.w; i++)
        l.variance += pow(row[i] - l.mean, 2);
    return l;
}

law modes_posterior(const modes *m, size_t mode)
{
    const double noise = m->sigma * m->sigma, precision = 1 / m->variance + pow(m->s[mode], 2) / noise;
    return (law){(m->mean / m->variance + m->s[mode] * m->y[mode] / noise) / precision, 1 / precision};
}
