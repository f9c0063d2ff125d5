/* A volume's report is that of its projections: along z, with that along x to its right and that along y
 * below. */
#ifndef FRONTEND_PAGE_VOLUME_H
#define FRONTEND_PAGE_VOLUME_H

#include "page.h"

typedef struct page_projections {
    pel_image before;
    pel_result result;
} page_projections;

/* Of content whose result has slices. They need page_projections_free, even after a failure. */
pel_status page_project(page_projections *p, const page_content *content, pel_error *err);
void page_projections_free(page_projections *p);

#endif
