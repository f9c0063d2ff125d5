/* Doing the trials of an experiment, or telling how long they would take. */
#ifndef CLI_EVALUATE_TRIALS_H
#define CLI_EVALUATE_TRIALS_H

#include "batch/ranks.h"
#include "commands/arguments.h"
#include "commands/lpips.h"

typedef struct cli_evaluation {
    cli_arguments args;
    const char *out, *dry_run, *quiet;
    size_t size, limit; /* 0: not given. */
    double blur_scale;
    cli_lpips_files lpips_files;
    pel_lpips *lpips;
    cli_rank rank;
    GPtrArray *cases, *names;
    char *protocol;
    size_t trials, started; /* Those that this process has to do. */
    int64_t tables_due;
    bool incomplete;
} cli_evaluation;

/* Sets `trials`. Fails if an image is not the one for which the folder has results. */
pel_status cli_count_trials(cli_evaluation *e, pel_error *err);

/* Trials that fail are reported, and set `incomplete`. Only a failure to save is returned. */
pel_status cli_run_trials(cli_evaluation *e, pel_error *err);

/* Prints one line of JSON. */
void cli_estimate_trials(const cli_evaluation *e);

#endif
