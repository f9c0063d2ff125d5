/* An evaluation folder's tables, all made from its rows. */
#ifndef CLI_EVALUATE_TABLES_H
#define CLI_EVALUATE_TABLES_H

#include "evaluate/folder.h"

/* Writes results.csv, summary.csv, summary.md and summary.tex. `protocol` is a paragraph of plain text. */
pel_status cli_write_tables(const char *folder, const char *protocol, pel_error *err);

#endif
