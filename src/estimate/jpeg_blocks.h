/* Pictures as JPEG sees them: cosine transforms of 8x8 blocks. */
#ifndef PEL_ESTIMATE_JPEG_BLOCKS_H
#define PEL_ESTIMATE_JPEG_BLOCKS_H

#include "base/vec.h"

enum { PEL_BLOCK_SIDE = 8 };

typedef struct pel_square {
    float at[PEL_BLOCK_SIDE][PEL_BLOCK_SIDE];
} pel_square;

/* The orthonormal 2-D DCT, in place, and the basis that it takes. */
void pel_dct(pel_square *block, const pel_square *basis);
pel_square pel_dct_basis(void);

/* Whether a host image has been through JPEG, even if it was cropped, turned or saved otherwise since. */
bool pel_shows_jpeg_grid(pel_vec image);

#endif
