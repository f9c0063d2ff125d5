/* One input of a batch: read it, restore or degrade each page, and save. */
#ifndef CLI_BATCH_ONE_INPUT_H
#define CLI_BATCH_ONE_INPUT_H

#include "batch/batch.h"

/* `paths` has the file of each kind, or NULL. None of them appears until all are written. */
pel_status cli_process_input(cli_batch *batch, const char *input, const GPtrArray *paths, pel_error *err);

#endif
