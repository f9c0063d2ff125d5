/* Covering an image with tiles of one size, so that one plan of the network serves them all.
 *
 * Each tile has a weight at each of its pixels, and the weights at a pixel of the image sum to 1. A local
 * network's tiles have weight 1 in their core and 0 in their halo, which gives the whole image's result
 * exactly. Any other network's tiles have its training size, and fade into one another. Tiles may reach past
 * the image. */
#ifndef PEL_PRIORS_TILES_H
#define PEL_PRIORS_TILES_H

#include "base/vec.h"
#include "priors/geometry.h"

/* The tiles along one side of the image. */
typedef struct pel_tile_axis {
    size_t length; /* Of the image, rounded up to the network's multiple if tiles have halos. */
    size_t side, count;
    size_t overlap; /* Of neighbours, at least. */
} pel_tile_axis;

typedef struct pel_tiling {
    pel_tile_axis rows, columns;
    bool fades;
} pel_tiling;

/* Of at most `pixels` each, unless the halo would then be most of a tile, and with the least work in all. */
pel_tiling pel_tiling_with_halo(size_t h, size_t w, const pel_geometry *geometry, double pixels);

pel_tiling pel_tiling_with_fades(size_t h, size_t w, size_t tile_h, size_t tile_w);

static inline size_t pel_tiling_count(const pel_tiling *tiling)
{
    return tiling->rows.count * tiling->columns.count;
}

/* One tile. Its vectors are scratch memory of the run. */
typedef struct pel_tile {
    ptrdiff_t top, left;           /* In the image. */
    ptrdiff_t core_top, core_left; /* In the tile. */
    pel_vec core;                  /* Room for one plane of the part where its weight is not 0. */
    pel_vec weights;               /* Over the core. No data: all are 1. */
} pel_tile;

pel_tile pel_tiling_tile(const pel_tiling *tiling, size_t index, pel_run *run);

/* These work on single planes. The first mirrors the image past its edges; the second adds its adjoint. */
void pel_tile_cut(const pel_tile *tile, pel_vec piece, pel_vec image);
void pel_tile_cut_adjoint(const pel_tile *tile, pel_vec image, pel_vec piece);

/* image += gain * weights * piece, and its adjoint, which overwrites the piece. */
void pel_tile_paste(const pel_tile *tile, pel_vec image, double gain, pel_vec piece);
void pel_tile_paste_adjoint(const pel_tile *tile, pel_vec piece, double gain, pel_vec image);

#endif
