/* A progress bar with the time left, on stderr if that is a terminal. */
#ifndef CLI_TERMINAL_PROGRESS_H
#define CLI_TERMINAL_PROGRESS_H

#include "pellucid/options.h"

typedef struct cli_progress {
    int64_t started, sampling_started, called, drawn; /* Microseconds; 0 for never. */
    size_t calls;                                     /* As of `called`. */
    size_t part, parts;                               /* Which of the job's equal parts is under way. */
    const char *unit;                                 /* What is counted. */
    size_t head_start;                                /* How many were done before the bar began. */
} cli_progress;

cli_progress cli_progress_start(size_t part, size_t parts);

/* For pel_options.progress, with a cli_progress as the context. */
pel_progress_fn cli_progress_update;

/* Wipes the bar. */
void cli_progress_end(cli_progress *bar);

#endif
