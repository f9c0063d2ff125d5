/* Finding the motion of a camera that turned about its axis while it shook. */
#ifndef PEL_ESTIMATE_BLUR_RIGID_H
#define PEL_ESTIMATE_BLUR_RIGID_H

#include "estimate/blur/view.h"

/* A new motion (see operators/turn.h), starting from the best single kernel. No data if that kernel, or no
 * blur, explains the picture as well. */
pel_vec pel_find_turn(const pel_photo *photo, pel_vec single);

#endif
