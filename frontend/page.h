/* The report: one self-contained web page about a restoration. */
#ifndef FRONTEND_PAGE_H
#define FRONTEND_PAGE_H

#include "pellucid/restore.h"

#include <stdio.h>

typedef struct page_picture {
    pel_image rgb; /* Three channels, from 0 to 255 but neither rounded nor clipped. */
    int quality;   /* What it needs as a JPEG, or 0 if it is to be lossless. */
    bool of_input; /* Its colours are the input's, so the input's profile applies. */
} page_picture;

typedef struct page_content {
    const char *title;
    const pel_image *before;  /* The input, or NULL if that is no picture. */
    size_t stack;             /* How many pages the input's file has. */
    const pel_result *result; /* From page_restore. */
    const pel_result *volume; /* Set by page_make, where those two have become its projections. */
    double level;
    const char *command; /* What repeats the run. */

    /* Writes the picture as a data URL. The library has no codecs. */
    pel_status (*write_url)(void *context, FILE *html, const page_picture *picture, pel_error *err);
    void *context;
} page_content;

/* pel_restore, with what a page shows: the residual, and the bounds if the prior has any. */
pel_status page_restore(pel_result *result, const pel_image *y, const pel_prior *prior,
                        const pel_options *options, pel_error *err);

/* The caller frees *html with free(). It is UTF-8 as far as the content's texts are, and NULL on failure. */
pel_status page_make(char **html, const page_content *content, pel_error *err);

#endif
