/* Files that appear whole or not at all. */
#ifndef CLI_FILES_OUTPUT_H
#define CLI_FILES_OUTPUT_H

#include "terminal/messages.h"

/* A file being written. All zeros is one that has not been opened. */
typedef struct cli_output {
    int fd;
    char *path;      /* Where it will appear. */
    char *temporary; /* Its name until then, where the file system cannot do without one. */
} cli_output;

/* The messages of these three do not name the file. */
pel_status cli_output_open(cli_output *output, const char *path, pel_error *err);
pel_status cli_output_write(cli_output *output, const void *bytes, size_t size, pel_error *err);
pel_status cli_output_commit(cli_output *output, pel_error *err);

/* Always needed. Unless the file was committed, nothing remains of it. */
void cli_output_close(cli_output *output);

/* All four at once. */
pel_status cli_write_file(const char *path, const void *bytes, size_t size, pel_error *err);

/* With the folders above it. The message names it. */
pel_status cli_make_folder(const char *folder, pel_error *err);
pel_status cli_make_folder_for(const char *file, pel_error *err);

/* Keeps a command from writing over its own inputs, or twice to one file, under whatever names. Tell it all
 * the inputs, then claim each output. */
typedef struct cli_guard cli_guard;

cli_guard *cli_guard_new(void);
void cli_guard_protect(cli_guard *guard, const char *input); /* NULL is ignored. */
pel_status cli_guard_claim(cli_guard *guard, const char *output, pel_error *err);
void cli_guard_free(cli_guard *guard);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(cli_guard, cli_guard_free)

#endif
