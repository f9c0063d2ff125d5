/* One repository in the hub's cache, laid out as huggingface_hub lays it out:
 *
 *     models--OWNER--NAME/blobs/ETAG               the bytes; ETAG.incomplete while they arrive
 *                         snapshots/COMMIT/FILE    a link to them
 *                         .no_exist/COMMIT/FILE    says that the commit has no such file
 *                         refs/main                the commit */
#ifndef CLI_HUB_CACHE_H
#define CLI_HUB_CACHE_H

#include "pellucid/types.h"

#include <glib.h>

typedef struct cli_repository {
    const char *id;
    char *endpoint, *token, *folder, *locks;
    char *commit; /* All its files come from one. NULL until the hub or the cache has named it. */
    bool online;
} cli_repository;

/* Reads the HF_ variables. It starts out looking only in the cache. */
cli_repository cli_repository_open(const char *id);
void cli_repository_close(cli_repository *repository);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cli_repository, cli_repository_close)

/* From now on asks the hub, for its latest commit. Fails if HF_HUB_OFFLINE forbids that. */
pel_status cli_repository_connect(cli_repository *repository, pel_error *err);

/* Sets *path to the file in the cache, or to NULL if the repository has no such file. Fails if that cannot be
 * found out. */
pel_status cli_repository_get(char **path, cli_repository *repository, const char *file, pel_error *err);

#endif
