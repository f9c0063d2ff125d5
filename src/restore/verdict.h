/* Whether a result explains its measurement. */
#ifndef PEL_RESTORE_VERDICT_H
#define PEL_RESTORE_VERDICT_H

#include "restore/restoration.h"

/* Sets the result's verdict and advice from the weighted residual y - A x. */
void pel_restoration_judge(pel_restoration *r, pel_vec residual);

#endif
