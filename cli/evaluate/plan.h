/* The cases of an experiment: every task with every method, at every point of the sweeps. */
#ifndef CLI_EVALUATE_PLAN_H
#define CLI_EVALUATE_PLAN_H

#include "pellucid/pellucid.h"
#include "terminal/messages.h"

typedef struct cli_case {
    char *task;
    pel_options options;
    json_t *swept; /* The swept settings' values, as text, by name. */
    /* Names for folders. Cases of one `problem` share their measurements. */
    char *problem, *variant; /* Such as "gaussian,noise=0.05" and "imex,zeta=4". */
} cli_case;

/* `tasks` and `methods` are lists between commas, and each sweep is NAME=LIST. Exits on wrong usage. */
GPtrArray *cli_plan_cases(const pel_options *base, const char *tasks, const char *methods,
                          const GPtrArray *sweeps);

#endif
