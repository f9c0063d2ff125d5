/* An evaluation folder, as docs/evaluation.md lays it out. Every file in it appears whole or not at all, and
 * a trial's row appears last. So a killed process loses only its trial, and processes need no lock. */
#ifndef CLI_EVALUATE_FOLDER_H
#define CLI_EVALUATE_FOLDER_H

#include "evaluate/plan.h"

enum { CLI_EVALUATION_FORMAT = 1 };

/* Raise it whenever a release gives other numbers for the same settings. Folders without one have 1. */
enum { CLI_RESULTS_REVISION = 2 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Whether the folder's results were made by other methods than this release's. If so, and the built-in prior
 * is meant, the settings get the identity that this had then. */
bool cli_evaluation_is_outdated(const char *folder, json_t *settings, bool builtin);

/* Fails if the folder holds results of other settings, or of a newer format. Writes nothing. */
pel_status cli_evaluation_check(const char *folder, json_t *settings, pel_error *err);

/* The same, and then makes the folder and records the settings, unless that has been done. */
pel_status cli_evaluation_open(const char *folder, json_t *settings, pel_error *err);

/* Fails if the folder holds results for another file of this name than that at `path`. One that cannot be
 * read passes. */
pel_status cli_evaluation_check_source(const char *folder, const char *name, const char *path,
                                       pel_error *err);
pel_status cli_evaluation_add_source(const char *folder, const char *name, const char *path, pel_error *err);

bool cli_evaluation_has_row(const char *folder, const cli_case *c, const char *name);
pel_status cli_evaluation_add_row(const char *folder, const cli_case *c, const char *name, json_t *row,
                                  pel_error *err);

/* An array of all rows, in no order. */
json_t *cli_evaluation_rows(const char *folder);

#endif
