/* The settings behind a result, as text. */
#ifndef CLI_FILES_RECORD_H
#define CLI_FILES_RECORD_H

#include "batch/batch.h"

/* For the result's own metadata: printable ASCII. It names files without their folders, which are private,
 * and leaves out whatever does not decide the values, so that equal results are equal files. `sample` counts
 * from 1, and is 0 for the other files. */
char *cli_record(const cli_batch *batch, const pel_result *result, size_t sample);

/* Whether the file has the record of a sample. */
bool cli_is_sample(const char *path);

/* The part of that which identifies the kernel and mask files. */
char *cli_record_checksums(const cli_arguments *args);

/* A shell command that repeats the work on one input. `paths` are its files, by kind. */
char *cli_record_command(const cli_batch *batch, const char *input, const GPtrArray *paths);

/* SHA-256 in hexadecimal, or NULL if the file cannot be read. */
char *cli_file_checksum(const char *path);

#endif
