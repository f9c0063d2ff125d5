/* Edges tell where a shake went, but overrate the places where it lingered. The depth of the spectrum's zeros
 * tells how its light is shared out, and so sets that right. */
#ifndef PEL_ESTIMATE_BLUR_BALANCE_H
#define PEL_ESTIMATE_BLUR_BALANCE_H

#include "estimate/blur/ripples.h"

/* A new kernel, on the same path or next to it, that fits the picture's power spectrum better. */
pel_vec pel_balance_kernel(const pel_ripples *ripples, pel_vec kernel);

#endif
