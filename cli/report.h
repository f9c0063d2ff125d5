/* One self-contained web page about a restoration. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include "output.h"
#include "pellucid/restore.h"
#include "picture.h"

typedef struct cli_report {
    const char *input;
    const cli_picture *before;
    const pel_result *result; /* With a residual, and with bounds if the prior has any. */
    double level;
    const char *command;
} cli_report;

pel_status cli_report_write(cli_output *output, const cli_report *report, pel_error *err);

#endif
