/* What each place of a picture says of its focus. */
#ifndef PEL_ESTIMATE_BLUR_FOCUS_H
#define PEL_ESTIMATE_BLUR_FOCUS_H

#include "base/vec.h"

/* The classes of a place: sharp, a defocus of each of some radii, and any wider defocus or a smear. */
enum { PEL_FOCUS_SHARP, PEL_FOCUS_RADII = 17, PEL_FOCUS_OTHER, PEL_FOCUS_CLASSES, PEL_FOCUS_WINDOW = 32 };

/* The radius of a class from 1 to PEL_FOCUS_RADII, or of a place between two. */
double pel_focus_radius(double place);

/* A new host vector with a plane for each class, and a value for each square of `cell` pixels: the logarithm
 * of how much less likely the class is than the likeliest. `grey` is on [0, 1], and no smaller than a window.
 */
pel_vec pel_read_focus(pel_vec grey, size_t cell);

#endif
