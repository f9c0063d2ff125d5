/* The pictures of a report. However large the image, they stay small: the whole is reduced, and a few parts
 * are shown at full resolution. */
#ifndef CLI_REPORT_VIEWS_H
#define CLI_REPORT_VIEWS_H

#include "report.h"

enum { CLI_MAX_VIEWS = 4 };

typedef struct cli_view {
    pel_rect area; /* In the result's pixels. */
    size_t step;   /* So many of them, across and down, are averaged into one. */
} cli_view;

/* Returns how many there are. The first is the whole. */
size_t cli_choose_views(cli_view views[CLI_MAX_VIEWS], const cli_report *report);

typedef enum cli_layer { CLI_BEFORE, CLI_AFTER, CLI_ERROR_MAP, CLI_RESIDUAL_MAP, CLI_KERNEL_MAP } cli_layer;

/* Appends a picture as a data URL. For a map, *limit receives the value at the end of its colour scale. */
pel_status cli_append_layer(GString *html, double *limit, const cli_report *report, const cli_view *view,
                            cli_layer layer, pel_error *err);

/* Appends a map's colour scale as a CSS gradient. */
void cli_append_scale(GString *html, cli_layer layer);

#endif
