/* One input of a batch: read it, restore or degrade each page, and save. */
#ifndef CLI_JOB_H
#define CLI_JOB_H

#include "batch.h"

/* `paths` has the file of each kind, or NULL. None of them appears until all are written. */
pel_status cli_job_run(cli_batch *batch, const char *input, const GPtrArray *paths, pel_error *err);

#endif
