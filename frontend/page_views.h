/* The pictures of a report. However large the image, they stay small: the whole is reduced, and a few parts
 * are shown at full resolution. */
#ifndef FRONTEND_PAGE_VIEWS_H
#define FRONTEND_PAGE_VIEWS_H

#include "page.h"

enum { PAGE_MAX_VIEWS = 4 };

typedef struct page_view {
    pel_rect area; /* In the result's pixels. */
    size_t step;   /* So many of them, across and down, are averaged into one. */
} page_view;

/* Returns how many there are. The first is the whole. */
size_t page_choose_views(page_view views[PAGE_MAX_VIEWS], const page_content *content);

typedef enum page_layer {
    PAGE_BEFORE,
    PAGE_AFTER,
    PAGE_ERROR_MAP,
    PAGE_RESIDUAL_MAP,
    PAGE_KERNEL_MAP,
    PAGE_BLUR_MAP
} page_layer;

/* Writes a picture as a data URL. For a map, *limit receives the value at the end of its colour scale. */
pel_status page_add_layer(FILE *html, double *limit, const page_content *content, const page_view *view,
                          page_layer layer, pel_error *err);

/* Writes a map's colour scale as a CSS gradient. */
void page_add_scale(FILE *html, page_layer layer);

#endif
