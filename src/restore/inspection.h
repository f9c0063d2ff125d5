/* Looking at a result, region by region, for the two ways in which a restoration harms a picture. */
#ifndef PEL_RESTORE_INSPECTION_H
#define PEL_RESTORE_INSPECTION_H

#include "restore/restoration.h"

typedef struct pel_inspection {
    bool checked; /* There was noise to check against, and enough of a picture. */

    /* What the result leaves unexplained, over what the noise accounts for: in all, and in the worst region,
     * whose centre lies at those shares of the height and the width. Far above 1, detail was erased. */
    double unexplained, erased, row, column;

    bool detail_returned; /* Some had been erased, and was put back. */

    double amplified; /* The noise that the result shows, over the input's. */
    double ghosts;    /* The detail that it shows where the input is empty, on that same scale. */
    double
        leftover; /* Above 1, the input has detail that the blur would have erased. NaN if not looked for. */
} pel_inspection;

/* From the scene x and the weighted residual y - A x. */
pel_inspection pel_inspect(pel_restoration *r, pel_vec x, pel_vec residual);

/* Above these, harm was done. */
#define PEL_ERASED_FROM 2.0
#define PEL_AMPLIFIED_FROM 2.0

/* For denoising: gives x back as much of the residual as exceeds the noise, wherever it does by far. */
void pel_return_erased_detail(pel_restoration *r, pel_vec x, pel_vec residual);

#endif
