/* Requests to a model hub, on libcurl. Passing faults are retried, and the token never leaves the
 * hub's host. */
#ifndef CLI_HUB_HTTP_H
#define CLI_HUB_HTTP_H

#include "pellucid/types.h"

#include <glib.h>

typedef struct cli_http_reply {
    long status;
    GHashTable *headers; /* By lower-case name. */
} cli_http_reply;

void cli_http_reply_clear(cli_http_reply *reply);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cli_http_reply, cli_http_reply_clear)

/* Succeeds on any lasting answer, such as 404. It follows only redirects that name no host, since the hub's
 * facts about a file come with the redirect to its storage. `token` may be NULL. */
pel_status cli_http_head(cli_http_reply *reply, const char *url, const char *token, pel_error *err);

/* Writes the bytes at this address to their places in `file`, from `start` up to `size`. */
pel_status cli_http_download(int file, gint64 start, gint64 size, const char *url, const char *token,
                             pel_error *err);

#endif
