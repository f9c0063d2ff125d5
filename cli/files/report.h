/* The page of frontend/page.h, with its pictures encoded by libvips. */
#ifndef CLI_FILES_REPORT_H
#define CLI_FILES_REPORT_H

#include "files/output.h"
#include "files/reader.h"
#include "pellucid/restore.h"

typedef struct cli_report {
    const char *input;
    const cli_picture *before;
    const pel_result *result;
    double level;
    const char *command;
} cli_report;

pel_status cli_report_write(cli_output *output, const cli_report *report, pel_error *err);

#endif
