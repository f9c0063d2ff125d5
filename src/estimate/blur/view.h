/* What the search looks at: the picture's brightness, at one scale, in the window that says most about the
 * blur. Everything is one plane on the host, on [0, 1]. */
#ifndef PEL_ESTIMATE_BLUR_VIEW_H
#define PEL_ESTIMATE_BLUR_VIEW_H

#include "base/vec.h"

typedef struct pel_photo {
    pel_vec grey;    /* The mean of the channels, as stored or decoded from sRGB. */
    pel_vec clipped; /* 1 where the true value may be higher. */
    pel_vec known;   /* 1 for data. No data: all is. */
    pel_vec edges;   /* Running sums over blocks of gx^2, gx gy and gy^2. */
    bool linear;     /* `grey` is as stored, but the blur is to act on light. False at first. */
    double noise;    /* The standard deviation in `grey`. */
} pel_photo;

/* Its first two planes alone. */
pel_vec pel_grey_of(pel_vec image, bool decoded);
pel_vec pel_clipped_of(pel_vec image);

/* From a picture on [-1, 1] whose holes are filled smoothly, and the noise in each of its channels. */
pel_photo pel_photo_of(pel_vec image, pel_vec known, double sigma, bool decoded);

/* The window lies in the corner of a periodic canvas, whose margin is not data. */
typedef struct pel_blur_view {
    pel_vec seen, known, clipped;
    pel_vec y;         /* `seen`, completed by the best guess so far. */
    pel_vec roughness; /* See pel_gradient_gain. */
    size_t h, w;       /* Of the window. */
    bool linear;
    double noise;
} pel_blur_view;

/* At one pixel for every `step`, with about side^2 pixels at most, and margins of at least so many rows and
 * columns. */
pel_blur_view pel_blur_view_of(const pel_photo *photo, double step, size_t side, size_t margin_h,
                               size_t margin_w);

/* Another such view, whose window has its centre as near as it can to (y, x) of the photo. Those
 * become the place of that centre. */
pel_blur_view pel_blur_view_at(const pel_photo *photo, double step, size_t side, size_t margin_h,
                               size_t margin_w, double *y, double *x);

/* Sets y to what a blur of the stored values would show all over the canvas, if the scene is about x. */
void pel_blur_view_complete(const pel_blur_view *view, pel_vec x, pel_vec transfer);

#endif
