#include "restore/volume/blocks.h"

#include "base/memory.h"
#include "operators/convolution.h"

/* A face spoils the result about as far as the PSF's bright part reaches. The fade takes the inner half of
 * the overlap, so the outer half is never seen. */
enum { LEAST_OVERLAP = 12, MOST_OVERLAP = 32 };

static size_t widest_along(const pel_blocks *b, int axis)
{
    const size_t count = b->counts[axis];
    return pel_min(pel_ceil_div(b->sides[axis], count) + pel_min(count - 1, 2) * b->overlaps[axis],
                   b->sides[axis]);
}

pel_shape pel_largest_block(const pel_blocks *b)
{
    return (pel_shape){1, 1, widest_along(b, 1), widest_along(b, 2), widest_along(b, 0)};
}

pel_blocks pel_blocks_for(pel_shape frame, pel_shape kernel, double voxels)
{
    pel_blocks b = {
        {frame.slices, frame.h, frame.w}, {1, 1, 1}, {kernel.slices / 2, kernel.h / 2, kernel.w / 2}};
    for (int axis = 0; axis < 3; axis++)
        b.overlaps[axis] = pel_min(pel_max(b.overlaps[axis], LEAST_OVERLAP), MOST_OVERLAP);
    while ((double)pel_shape_size(pel_blur_scene(pel_largest_block(&b), kernel)) > voxels) {
        int longest = -1;
        for (int axis = 0; axis < 3; axis++) {
            const bool can_split = b.sides[axis] / (b.counts[axis] + 1) >= 2 * b.overlaps[axis];
            if (can_split && (longest < 0 || widest_along(&b, axis) > widest_along(&b, longest)))
                longest = axis;
        }
        if (longest < 0)
            break;
        b.counts[longest]++;
    }
    return b;
}

size_t pel_block_count(const pel_blocks *b)
{
    return b->counts[0] * b->counts[1] * b->counts[2];
}

/* Where the share of block `index` begins. */
static size_t seam(const pel_blocks *b, int axis, size_t index)
{
    return b->sides[axis] * index / b->counts[axis];
}

pel_block_place pel_block_at(const pel_blocks *b, size_t number)
{
    pel_block_place place = {
        {number / b->counts[2] / b->counts[1], number / b->counts[2] % b->counts[1], number % b->counts[2]}};
    size_t first[3], length[3];
    for (int axis = 0; axis < 3; axis++) {
        const size_t index = place.index[axis];
        first[axis] = index ? seam(b, axis, index) - b->overlaps[axis] : 0;
        length[axis] = pel_min(seam(b, axis, index + 1) + b->overlaps[axis], b->sides[axis]) - first[axis];
    }
    place.corner = (pel_corner){(ptrdiff_t)first[0], (ptrdiff_t)first[1], (ptrdiff_t)first[2]};
    place.shape = (pel_shape){1, 1, length[1], length[2], length[0]};
    return place;
}

/* Rises from 0 to 1 across the seam before block `index`. */
static float past_seam(const pel_blocks *b, int axis, size_t index, size_t at)
{
    if (index == 0 || index == b->counts[axis])
        return index == 0;
    const float distance = (float)at + 0.5F - (float)seam(b, axis, index);
    const float t = pel_clampf(0.5F + distance / (float)b->overlaps[axis], 0, 1);
    return t * t * (3 - 2 * t);
}

static float weight_at(const pel_blocks *b, const pel_block_place *place, int axis, size_t at)
{
    return past_seam(b, axis, place->index[axis], at) - past_seam(b, axis, place->index[axis] + 1, at);
}

void pel_block_add(pel_image *whole, const pel_blocks *b, const pel_block_place *place, pel_vec values)
{
    const pel_shape s = place->shape;
    const size_t left = (size_t)place->corner.left;
    for (size_t row = 0; row < s.slices * s.h && pel_run_ok(values.run); row++) {
        const size_t z = (size_t)place->corner.front + row / s.h, y = (size_t)place->corner.top + row % s.h;
        const float weight = weight_at(b, place, 0, z) * weight_at(b, place, 1, y);
        float *out = whole->data + (z * whole->height + y) * whole->width + left;
        for (size_t x = 0; x < s.w && weight > 0; x++)
            out[x] += weight * weight_at(b, place, 2, left + x) * values.data[row * s.w + x];
    }
}
