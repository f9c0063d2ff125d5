/* A hidden file beside the output that holds a hyperstack's results until all are there. A TIFF is written
 * page by page and mixes its volumes' pages, which need not all fit in memory. Ranks share one such file. */
#ifndef CLI_BATCH_SPOOL_H
#define CLI_BATCH_SPOOL_H

#include "pellucid/restore.h"

#include <glib.h>

typedef struct cli_spool {
    int fd;
    char *path; /* NULL unless it is shared. */
    size_t count;
    GMappedFile *mapped;
} cli_spool;

/* For `count` results. Processes that give the same `key` share it; NULL keeps it to this one. No message
 * names a file, and cli_spool_close is needed even after a failure. */
pel_status cli_spool_open(cli_spool *spool, const char *output, const char *key, size_t count,
                          pel_error *err);
void cli_spool_close(cli_spool *spool);

/* Whether this process is to make that result: it is not there, and nobody is at it. A claim ends with its
 * process. */
pel_status cli_spool_claim(bool *claimed, const cli_spool *spool, size_t index, pel_error *err);
pel_status cli_spool_put(const cli_spool *spool, size_t index, const pel_result *result, pel_error *err);

/* Once all are there, exactly one process gets `complete`, and may then read them. */
pel_status cli_spool_finish(bool *complete, cli_spool *spool, pel_error *err);

/* Its images are the spool's, and are only to be read. It has no samples. */
pel_result cli_spool_get(const cli_spool *spool, size_t index);

#endif
