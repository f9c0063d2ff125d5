/* A large volume is solved in blocks that overlap. Each has the unknown margin of any frame, so it needs
 * nothing from its neighbours, and where two meet, one fades into the other. */
#ifndef PEL_RESTORE_VOLUME_BLOCKS_H
#define PEL_RESTORE_VOLUME_BLOCKS_H

#include "base/vec.h"

/* Along z, y and x. */
typedef struct pel_blocks {
    size_t sides[3], counts[3];
    size_t overlaps[3]; /* How far a block reaches past its share, on each side. */
} pel_blocks;

typedef struct pel_block_place {
    size_t index[3];
    pel_corner corner;
    pel_shape shape;
} pel_block_place;

/* The fewest whose scenes have at most `voxels`, as far as the kernel's size allows that. */
pel_blocks pel_blocks_for(pel_shape frame, pel_shape kernel, double voxels);
size_t pel_block_count(const pel_blocks *blocks);
pel_shape pel_largest_block(const pel_blocks *blocks);
pel_block_place pel_block_at(const pel_blocks *blocks, size_t number);

/* Adds a block's values, on the host, to an image of the whole frame. The weights of each voxel add up to 1.
 */
void pel_block_add(pel_image *whole, const pel_blocks *blocks, const pel_block_place *place, pel_vec values);

#endif
