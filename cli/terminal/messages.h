/* What the program tells its user. Messages go to stderr, one line each; results go to stdout. */
#ifndef CLI_TERMINAL_MESSAGES_H
#define CLI_TERMINAL_MESSAGES_H

#include "pellucid/types.h"

#include <glib.h>
#include <jansson.h>

enum { CLI_DONE, CLI_FAILED, CLI_USAGE }; /* Exit statuses. */

/* Control characters, which a file name may hold, are shown as escapes. */
void cli_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Says each line of `lines`, after "SUBJECT: " unless `subject` is NULL. */
void cli_say_lines(const char *subject, const char *lines);

/* Says the error and returns CLI_FAILED. */
int cli_complain(const pel_error *err);

/* Says what is wrong with the command line, and exits with CLI_USAGE. */
G_GNUC_NORETURN void cli_misuse(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* If `status` is a failure, puts "SUBJECT: " before its message. Returns `status`. */
pel_status cli_blame(pel_error *err, pel_status status, const char *subject);

/* JSON holds only UTF-8 and finite numbers: other bytes become U+FFFD, and other numbers null. */
json_t *cli_json_text(const char *text);
json_t *cli_json_number(double number);

/* Prints `object` as one line on stdout, and releases it. */
void cli_json_print(json_t *object);

#endif
