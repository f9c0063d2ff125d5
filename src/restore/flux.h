/* Keeping a measurement's flux where it was measured. */
#ifndef PEL_RESTORE_FLUX_H
#define PEL_RESTORE_FLUX_H

#include "restore/restoration.h"

/* If the job deblurs a measurement, adds to the scene x the light that it clearly lacks, and takes away what
 * it clearly has too much. */
void pel_return_flux(pel_restoration *r, pel_vec x);

#endif
