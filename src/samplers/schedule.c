#include "samplers/schedule.h"

#include <jansson.h>
#include <math.h>

static double feature(double value, double least, double typical, double most)
{
    return log(fmin(fmax(value, least), most) / typical) / 2;
}

/* train/schedule.py has the same numbers. */
pel_features pel_features_of(pel_difficulty problem)
{
    return (pel_features){feature(problem.sigma, 0.002, 0.05, 0.25), feature(problem.strength, 1e-4, 0.02, 1),
                          tanh(problem.misfit), problem.correlation};
}

/* c0 + c1 f1 + c2 f2 + ... NaN unless the step holds three numbers under this name, or five. */
static double coefficient(json_t *step, const char *name, pel_features f)
{
    double c[5] = {0};
    if (json_unpack(step, "{s:[FFF!]}", name, c, c + 1, c + 2) &&
        json_unpack(step, "{s:[FFFFF!]}", name, c, c + 1, c + 2, c + 3, c + 4))
        return NAN;
    return c[0] + c[1] * f.noise + c[2] * f.strength + c[3] * f.misfit + c[4] * f.correlation;
}

static bool read_step(pel_schedule_step *s, json_t *step, pel_features features)
{
    *s = (pel_schedule_step){.tau = exp(coefficient(step, "log_tau", features)),
                             .omega = exp(coefficient(step, "log_omega", features)),
                             .keep = coefficient(step, "keep", features),
                             .momentum = coefficient(step, "momentum", features),
                             .noise = coefficient(step, "noise", features),
                             .draft = json_is_true(json_object_get(step, "draft"))};
    return isnormal(s->tau) && isnormal(s->omega) && isfinite(s->keep + s->momentum + s->noise);
}

/* The usual schedule comes first. */
static json_t *choose(json_t *schedules, size_t calls)
{
    if (calls == 0)
        return json_array_get(schedules, 0);
    json_t *longest = NULL;
    for (size_t i = 0; i < json_array_size(schedules); i++) {
        json_t *steps = json_array_get(schedules, i);
        if (json_array_size(steps) <= calls && json_array_size(steps) > json_array_size(longest))
            longest = steps;
    }
    return longest;
}

pel_schedule pel_schedule_read(pel_run *run, const char *text, pel_difficulty problem, size_t calls)
{
    const char *kind = problem.mask ? "mask" : "blur";
    const pel_features features = pel_features_of(problem);
    json_t *root = json_loads(text, 0, NULL);
    json_t *steps = choose(json_object_get(root, kind), calls);

    pel_schedule schedule = {.count = json_array_size(steps)};
    bool valid = schedule.count > 0 && schedule.count <= PEL_SCHEDULE_MAX_STEPS;
    for (size_t k = 0; valid && k < schedule.count; k++)
        valid = read_step(&schedule.steps[k], json_array_get(steps, k), features);
    json_decref(root);

    if (!valid) {
        pel_run_blame(run, "prior", PEL_ERR_FORMAT,
                      "the prior's %s schedule is damaged: fit it again with train.py --refit", kind);
        schedule.count = 0;
    }
    return schedule;
}
