/* Whether a restoration worked. */
#ifndef PEL_RESTORE_VERDICT_H
#define PEL_RESTORE_VERDICT_H

#include "restore/inspection.h"

/* Sets the result's verdict and advice. */
void pel_restoration_judge(pel_restoration *r, const pel_inspection *seen);

#endif
