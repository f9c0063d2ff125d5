/* Files from the Hugging Face hub, kept in its standard cache, which other programs share. A file that is in
 * the cache costs no request. */
#ifndef CLI_HUB_HUB_H
#define CLI_HUB_HUB_H

#include "pellucid/prior.h"

/* The path of one file of a repository, which the caller frees with g_free. On failure the message says where
 * to get the file by hand, and to pass it to `option`. */
pel_status cli_hub_file(char **path, const pel_hub_file *wanted, const char *option, pel_error *err);

/* "builtin, ffhq, ...", to be freed likewise. */
char *cli_prior_names(void);

/* The path that a value of --prior stands for, after any download: NULL for the built-in prior. */
pel_status cli_hub_prior(char **path, const char *name, pel_error *err);

#endif
